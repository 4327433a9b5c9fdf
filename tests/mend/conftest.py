"""The Darwin toolchains as fixtures, each with main.o ready to link."""

import itertools

import pytest

from mend.darwin import ARCHITECTURES, LINKERS, MAIN, Darwin
from support.sandbox import Sandbox


def _toolchain(box: Sandbox, arch: str, linker: str) -> Darwin:
    toolchain = Darwin(box, arch, linker)
    toolchain.object("main", MAIN)
    return toolchain


@pytest.fixture(params=itertools.product(ARCHITECTURES, LINKERS), ids="-".join)
def darwin(request: pytest.FixtureRequest, box: Sandbox) -> Darwin:
    """Repeat a test for both architectures, with Apple's linker and with LLVM's."""
    return _toolchain(box, *request.param)


@pytest.fixture
def mac(box: Sandbox) -> Darwin:
    """One toolchain, for a test that depends on neither the architecture nor the linker."""
    return _toolchain(box, "arm64", "lld")
