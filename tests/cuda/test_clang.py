"""clang's own CUDA mode, without the toolkit's headers, which are newer than clang can read."""

import shlex

import pytest

from cuda.sources import ONE_SIDED, SIDES, write_project
from support.drivers import Driver
from support.machine import tool
from support.sandbox import Sandbox

FLAGS = "-nocudainc -nocudalib -Wno-unknown-cuda-version -D__device__='__attribute__((device))'"
# CUDA 13's fatbinary has other names for the options that clang passes.
FATBINARY = r"""
words=$(echo "$@" | sed -E 's/--image=profile=sm_/--image3=kind=elf,sm=/g
                            s/--image=profile=compute_/--image3=kind=ptx,sm=/g; s/--cuda //')
exec {} $words"""


@pytest.fixture
def clang(box: Sandbox, toolkit: None) -> Driver:
    write_project(box)
    return Driver(box, tool("clang++-16"), launcher=True)


@pytest.mark.parametrize(
    ("mode", "side"), [("--cuda-host-only -c", "host"), ("--cuda-device-only -S", "sm75")]
)
def test_one_side(box: Sandbox, clang: Driver, mode: str, side: str) -> None:
    command = f"{FLAGS} --cuda-gpu-arch=sm_75 {mode} value.cu -o out"
    clang.warm(command, "out")
    box.define(f"{side}.h", 42)
    assert clang.build(command) == {"miss": 1}


@pytest.mark.parametrize("source", ["value.cu", "-x cuda value.cc"])
def test_all_sides(box: Sandbox, clang: Driver, source: str) -> None:
    box.write("value.cc", ONE_SIDED)
    box.script("tools/fatbinary", FATBINARY.format(shlex.quote(tool("fatbinary"))))
    command = f"{FLAGS} -Btools --cuda-gpu-arch=sm_75 --cuda-gpu-arch=sm_80 -c {source} -o out.o"
    clang.warm(command, "out.o")
    for side in SIDES:
        box.define(f"{side}.h", 42)
        assert clang.build(command) == {"miss": 1}
        assert f"{side}.h" in box.why()
