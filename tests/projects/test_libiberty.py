"""libiberty, from Debian's binutils-source: autotools and make."""

import shutil
from pathlib import Path

import pytest

from support.machine import CCSHIM, tool
from support.sandbox import Sandbox
from projects.building import BUILD_TIMEOUT_SECONDS, assert_all_hit, forget_calls, products

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("seccomp")]

PARTS = "libiberty include config install-sh config.guess config.sub move-if-change mkinstalldirs"


def unpack(box: Sandbox) -> None:
    archive = next(Path("/usr/src/binutils").glob("binutils-*.tar.xz"), None)
    if not archive:
        pytest.skip("needs binutils-source")
    top = archive.name.removesuffix(".tar.xz")
    members = " ".join(f"{top}/{part}" for part in PARTS.split())
    box.prepare(f"tar -xf {archive} --strip-components=1 {members}", timeout=BUILD_TIMEOUT_SECONDS)


def configure(box: Sandbox, compiler: str) -> None:
    shutil.rmtree(box.work / "build", ignore_errors=True)
    box.mkdir("build")
    forget_calls(box)
    argv = ["../libiberty/configure", f"CC={compiler}", "CFLAGS=-g -O0"]
    box.succeed(argv, cwd="build", timeout=BUILD_TIMEOUT_SECONDS)


def make(box: Sandbox) -> dict[str, str]:
    forget_calls(box)
    box.prepare("make -j2", cwd="build", timeout=BUILD_TIMEOUT_SECONDS)
    return products(box.work / "build", "*.o", "config.h")


def test_cold_and_warm_builds_equal_a_bare_one(box: Sandbox) -> None:
    unpack(box)
    configure(box, tool("gcc"))
    expected = make(box)
    configure(box, f"{CCSHIM} gcc")
    assert make(box) == expected

    configure(box, f"{CCSHIM} gcc")
    probes = [call for call in box.log() if call["source"]]
    others = [(call["source"], call["why"]) for call in probes if call["outcome"] != "hit"]
    assert len(others) < len(probes) / 20, others
    assert make(box) == expected
    assert_all_hit(box, at_least=len(expected) - 1)
