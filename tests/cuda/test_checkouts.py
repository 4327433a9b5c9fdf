"""With relocate = on, nvcc's results are shared between checkouts."""

import re
from pathlib import Path

import pytest

from cuda.sources import TWO_GPUS, fat_binary, stages
from support.drivers import TIMEOUT_SECONDS
from support.sandbox import Sandbox

SOURCE = """\
#include <assert.h>
#include "v.h"
namespace { __global__ void kernel(int *out) { assert(out); *out = V; } }
void run(int *out) { kernel<<<1, 1>>>(out); }
"""
TREES = ("one", "the-other")


@pytest.fixture(autouse=True)
def checkouts(box: Sandbox, toolkit: None, seccomp: None) -> None:
    box.env["CCSHIM_RELOCATE"] = "on"
    for tree in TREES:
        box.mkdir(f"{tree}/.git")
        box.mkdir(f"{tree}/build")
        box.write(f"{tree}/src/k.cu", SOURCE)
        box.define(f"{tree}/include/v.h", 1)


def command_in(tree: str, flags: str = "", source: str = "src/k.cu") -> str:
    return f"nvcc --no-compress {flags} -I$WORK/{tree}/include -c $WORK/{tree}/{source} -o k.o"


def build(box: Sandbox, tree: str, flags: str = "", source: str = "src/k.cu") -> bytes:
    box.compile(command_in(tree, flags, source), cwd=f"{tree}/build", timeout=TIMEOUT_SECONDS)
    return box.read(f"{tree}/build/k.o")


def module_id(content: bytes) -> set[bytes]:
    found = set(re.findall(rb"_GLOBAL__N__([0-9a-f]{8})_", content))
    assert len(found) == 1
    return found


@pytest.mark.parametrize(
    "flags",
    [
        "-lineinfo",
        *(pytest.param(f, marks=pytest.mark.long) for f in (TWO_GPUS, "-G -g", "-rdc=true")),
    ],
)
def test_a_second_checkout_hits(box: Sandbox, each_toolkit: Path, flags: str) -> None:
    first, second = (build(box, tree, f"-MD {flags}") for tree in TREES)
    assert box.counts() == {"miss": 1, "hit": 1}, box.why()
    assert first == second
    assert b"./src/k.cu" in second
    assert b"fixed-" not in second
    assert bytes(box.work) not in second
    assert f"{box.work}/the-other/include/v.h".encode() in box.read("the-other/build/k.d")


@pytest.mark.long
def test_stages_hit_in_a_second_checkout(box: Sandbox) -> None:
    build(box, "one")
    command = command_in("the-other", "-DUNUSED")
    assert stages(box, command, cwd="the-other/build") == (3, 1)


@pytest.mark.long
def test_warnings_and_errors_have_real_paths(box: Sandbox) -> None:
    for tree in TREES:
        box.write(f"{tree}/src/k.cu", "__global__ void kernel() { int idle; }\n")
        argv = box.split(command_in(tree))
        options = {"cwd": f"{tree}/build", "timeout": TIMEOUT_SECONDS}
        assert box.ccshim(*argv, **options) == box.run(argv, **options)
    assert box.counts() == {"miss": 1, "hit": 1}
    box.write("one/src/k.cu", "__global__ void kernel() { missing(); }\n")
    box.same_as_bare(command_in("one"), fails=True, cwd="one/build", timeout=TIMEOUT_SECONDS)


@pytest.mark.long
def test_different_files_get_different_ids(box: Sandbox, each_toolkit: Path) -> None:
    """Each has the same first symbol. One differs only by its folder, and one only by a header."""
    box.write("one/other/k.cu", SOURCE)
    box.define("the-other/include/v.h", 2)
    objects = [build(box, "one"), build(box, "one", source="other/k.cu"), build(box, "the-other")]
    assert len(set().union(*map(module_id, objects))) == 3


@pytest.mark.long
@pytest.mark.parametrize(
    ("flags", "space", "is_shared"),
    [("-rdc=true", "", False), ("", "namespace", False), ("", "", True)],
)
def test_copies_of_a_file_with_no_external_symbol(
    box: Sandbox, flags: str, space: str, is_shared: bool
) -> None:
    kernel = "namespace { __global__ void k() {} }" if space else "static __global__ void k() {}"
    box.write("main.cpp", "int main() {}\n")
    for tree in TREES:
        box.write(f"{tree}/src/k.cu", f"{kernel}\nstatic int value = (k<<<1, 1>>>(), 0);\n")
        build(box, tree, flags)
    assert box.counts().get("hit", 0) == is_shared, box.why()
    assert is_shared or "module id" in box.why()
    box.prepare("nvcc main.cpp one/build/k.o the-other/build/k.o", timeout=TIMEOUT_SECONDS)


@pytest.mark.long
def test_cmakes_file_of_options(box: Sandbox) -> None:
    for tree in TREES:
        box.write(f"{tree}/build/includes.rsp", f'-I"{box.work}/{tree}/include"\n')
        command = f"nvcc --options-file includes.rsp -x cu -c $WORK/{tree}/src/k.cu -o k.o"
        box.compile(command, cwd=f"{tree}/build", timeout=TIMEOUT_SECONDS)
    assert box.counts() == {"miss": 1, "hit": 1}, box.why()


@pytest.mark.long
@pytest.mark.parametrize(
    ("flags", "value"), [("-DPLACE='\"$WORK/{}/data\"'", "PLACE"), ("", "__builtin_FILE()")]
)
def test_a_path_that_the_device_uses(box: Sandbox, flags: str, value: str) -> None:
    for tree in TREES:
        box.write(f"{tree}/src/k.cu", f"__global__ void k(const char **p) {{ *p = {value}; }}\n")
        build(box, tree, flags.format(tree))
        assert f"{box.work}/{tree}/".encode() in fat_binary(box, f"{tree}/build/k.o")
