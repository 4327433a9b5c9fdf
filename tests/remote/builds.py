"""Real projects, checked out and built on a machine."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from projects.building import BUILD_TIMEOUT_SECONDS, forget_calls, products
from remote.team import Machine
from support.machine import TESTS, tool

# These compile without running configure.
PART = """argv concat cp-demint crc32 dwarfnames dyn-string fibheap filename_cmp floatformat hex
lbasename md5 partition safe-ctype sort""".split()
MAKEFILE = f"""\
VPATH = ../libiberty
CPPFLAGS = -MD -I../include -DSTDC_HEADERS
CPPFLAGS += -DHAVE_STDLIB_H -DHAVE_STRING_H -DHAVE_UNISTD_H -DHAVE_LIMITS_H
all: {" ".join(f"{name}.o" for name in PART)}
"""


@dataclass(frozen=True)
class Project:
    """`name` is "part" (of libiberty), "libiberty" or "googletest"."""

    name: str
    sources: Path

    def check_out(self, machine: Machine) -> None:
        shutil.copytree(self.sources, machine.work, dirs_exist_ok=True)

    def configure(self, machine: Machine, flags: str, launcher: bool = True) -> list[str]:
        """Make an empty build folder ready, and return the command that builds in it."""
        shutil.rmtree(machine.work / "build", ignore_errors=True)
        machine.mkdir("build")
        options = {"cwd": "build", "timeout": BUILD_TIMEOUT_SECONDS}
        program = machine.program if launcher else ""
        if self.name == "googletest":
            settings = [f"-DCMAKE_CXX_FLAGS={flags}", f"-DCMAKE_CXX_COMPILER_LAUNCHER={program}"]
            settings.append("-Dgtest_build_samples=ON")
            machine.succeed([tool("cmake"), "-G", "Ninja", *settings, ".."], **options)
            return [tool("ninja")]
        if self.name == "part":
            machine.write("build/Makefile", MAKEFILE)
        else:
            machine.succeed(["../libiberty/configure", "CC=gcc"], **options)
        return [tool("make"), f"CC={program} gcc", f"CFLAGS=-O1 {flags}"]

    def build(
        self, machine: Machine, flags: str, launcher: bool = True, jobs: int = 2
    ) -> dict[str, str]:
        command = self.configure(machine, flags, launcher)
        forget_calls(machine)
        machine.succeed([*command, f"-j{jobs}"], cwd="build", timeout=BUILD_TIMEOUT_SECONDS)
        return self.products(machine)

    def products(self, machine: Machine) -> dict[str, str]:
        return products(machine.work / "build", "*.o")


def unpack_libiberty(folder: Path) -> Path:
    if not list(Path("/usr/src/binutils").glob("binutils-*.tar.xz")):
        pytest.skip("needs binutils-source")
    subprocess.run([TESTS.parent / "tools/lib/unpack-libiberty", folder], check=True)
    return folder
