"""Toolchains as fixtures. Each for Darwin has main.o ready to link."""

import itertools

import pytest

from mend.darwin import APPLE_CLANG, ARCHITECTURES, LINKERS, MAIN, Darwin
from support.machine import tool
from support.sandbox import Sandbox

# Debian can hold libomp for only one of them at a time.
CLANGS = ("clang", "clang-16")


def _toolchain(box: Sandbox, arch: str, linker: str) -> Darwin:
    toolchain = Darwin(box, arch, linker)
    toolchain.object("main", MAIN)
    return toolchain


@pytest.fixture(
    params=[
        pytest.param(pair, id="-".join(pair), marks=pytest.mark.repeated)
        for pair in itertools.product(ARCHITECTURES, LINKERS)
    ]
)
def darwin(request: pytest.FixtureRequest, box: Sandbox) -> Darwin:
    """Repeat a test for both architectures, with Apple's linker and with LLVM's."""
    return _toolchain(box, *request.param)


@pytest.fixture
def mac(box: Sandbox) -> Darwin:
    """One toolchain, for a test that depends on neither the architecture nor the linker."""
    return _toolchain(box, "arm64", "lld")


@pytest.fixture
def apple_clang(box: Sandbox, mac: Darwin) -> str:
    box.script("xcode/clang", APPLE_CLANG % mac.ld.replace("clang-16", tool("clang-16"), 1))
    return "xcode/clang"


@pytest.fixture
def clang(box: Sandbox) -> str:
    """A clang that has libomp."""
    for name in CLANGS:
        command = box.split(f"{name} -fopenmp -shared -xc - -o {box.root}/reference")
        if not box.run(command, stdin="").exit:
            return name
    pytest.skip("needs libomp for clang")
