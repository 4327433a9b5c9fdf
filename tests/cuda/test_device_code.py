"""A result that is put together from cached stages equals bare nvcc's, with CUDA 12 and 13.

The comparison covers the exit status, the messages, the files written, and in an object each
section that a program loads, the device code among them."""

from typing import Any

import pytest

from cuda.objects import comparable
from cuda.sources import write_project
from support.drivers import TIMEOUT_SECONDS, files_in
from support.sandbox import Argv, Sandbox
from support.workspace import Effects, contrast

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("each_toolkit")]

# Compression would hide the names of temporaries from the comparison.
NVCC = "nvcc --no-compress"
FIRST_GPU = "-gencode=arch=compute_75,code=sm_75"
BOTH_GPUS = f"{FIRST_GPU} -gencode=arch=compute_80,code=[sm_80,compute_80]"
SOURCE = """\
// Has internal symbols, a path and a line number on both sides.
#include <stdio.h>
namespace {
__device__ int calls;
__global__ void hidden(int *out) { *out = ++calls * 3; }
}
static __global__ void local(int *out) { printf("%s:%d %d", __FILE__, __LINE__, *out); }
template <typename T> __global__ void generic(T *out) { *out += 5; }
const char *launch(int *out) {
    hidden<<<1, 32>>>(out);
    local<<<1, 1>>>(out);
    generic<<<1, 1>>>(out);
    return __FILE__;
}
"""
# With no external symbol, nvcc chooses its module id at random.
ONLY_INTERNAL = """\
namespace {
__global__ void kernel(int *out) {
#ifdef __CUDA_ARCH__
    *out = VALUE;
#endif
}
int started = (kernel<<<1, 1>>>(nullptr), 0);
}
"""
HOST_EDIT = "<<<1, 32>>>", "<<<1, 64>>>"
DEVICE_EDIT = "*out += 5", "*out += 6"


def observe(box: Sandbox, argv: Argv, **options: Any) -> Effects:
    """All that can be compared of a call. The files that it made are removed."""
    before = files_in(box)
    result = box.run(argv, timeout=TIMEOUT_SECONDS, **options)
    seen: Effects = {}
    for name, text in result.effects().items():
        seen |= comparable(name, text.encode("latin-1"))
    for name in files_in(box) - before:
        seen |= comparable(name, box.read(name))
        box.remove(name)
    return seen | {"left in TMPDIR": " ".join(path.name for path in box.tmp.iterdir())}


def compare(box: Sandbox, command: str, status: str = "0", **options: Any) -> int:
    """Require ccshim to do what the command does. Returns how many stages hit."""
    expected = observe(box, box.split(command), **options)
    assert expected["exit"] == status, expected["stderr"]
    before = box.stats()["stage_hits"]
    difference = contrast(expected, observe(box, box.launched(command), **options))
    assert not difference, f"`{command}`: {difference}"
    return int(box.stats()["stage_hits"] - before)


def edit(box: Sandbox, old: str, new: str, name: str = "k.cu") -> None:
    text = box.read(name).decode()
    assert old in text
    box.write(name, text.replace(old, new))


def stage_hits(box: Sandbox, command: str) -> int:
    before = box.stats()["stage_hits"]
    box.compile(command, timeout=TIMEOUT_SECONDS)
    return int(box.stats()["stage_hits"] - before)


@pytest.mark.parametrize(
    "flags", ["-c -O2 -MD -Xptxas -v", "-dc -lineinfo", "-c -G -g", "-c --keep --threads 2"]
)
def test_after_each_kind_of_change(box: Sandbox, flags: str) -> None:
    box.write("k.cu", SOURCE)
    assert compare(box, f"{NVCC} {FIRST_GPU} {flags} k.cu") == 0
    command = f"{NVCC} {BOTH_GPUS} {flags} k.cu"
    # The kept files of one architecture have other names than those of two.
    assert compare(box, command) > 0 or "--keep" in flags
    edit(box, *HOST_EDIT)
    # A line table has the source's mtime.
    assert compare(box, command) > 0 or any(flag in flags for flag in ("-lineinfo", "-G"))
    edit(box, *DEVICE_EDIT)
    compare(box, command)


# A toolkit on PATH may lack libnvvm, which links LTO code.
@pytest.mark.parametrize(
    ("each_toolkit", "code"),
    [("cuda13", "sm_75"), ("cuda12", "sm_75"), ("cuda12", "lto_75")],
    indirect=["each_toolkit"],
)
def test_a_device_link_of_objects_from_cached_stages(box: Sandbox, code: str) -> None:
    write_project(box)
    compile_all = f"{NVCC} -gencode=arch=compute_75,code={code} -dc main.cu value.cu"
    link = f"{NVCC} -arch=sm_75 {'-dlto' * (code == 'lto_75')} main.o value.o"
    stage_hits(box, compile_all)
    box.define("host.h", 42)
    box.prepare(compile_all, timeout=TIMEOUT_SECONDS)
    expected = observe(box, box.split(f"{link} -dlink -fatbin -o linked"))
    assert "linked image 0 for 75 symbols" in expected

    assert stage_hits(box, compile_all) > 0
    assert not contrast(expected, observe(box, box.launched(f"{link} -dlink -fatbin -o linked")))
    box.compile(f"{link} -o app", timeout=TIMEOUT_SECONDS)
    assert box.prepare("./app") == "42"


def test_a_comment_that_is_copied_into_ptx(box: Sandbox) -> None:
    box.write("k.cu", "__global__ void kernel(int *out) { *out = 1; } // one\n")
    command = f"{NVCC} -arch=sm_75 -lineinfo -src-in-ptx -ptx k.cu"
    compare(box, command)
    edit(box, "one", "two")
    box.compile(command, timeout=TIMEOUT_SECONDS)
    assert b"// two" in box.read("k.ptx")


def test_an_error_in_one_architecture_after_a_warning(box: Sandbox) -> None:
    box.write(
        "k.cu", "__global__ void k() {\nint unused;\n#if __CUDA_ARCH__ == 800\nx;\n#endif\n}\n"
    )
    for _ in range(2):
        compare(box, f"{NVCC} {BOTH_GPUS} -c k.cu", status="1")


@pytest.mark.parametrize(
    "flags",
    [
        "-DVALUE=1 -odir {n}",
        "-DVALUE=1 --output-file {n}/k.o",
        "-DVALUE=1 -G -o {n}/k.o",
        "-DVALUE={n}",
    ],
)
def test_one_file_in_two_objects(box: Sandbox, flags: str) -> None:
    box.write("k.cu", ONLY_INTERNAL)
    for number in "12":
        box.mkdir(number)
        box.compile(f"nvcc -arch=sm_75 -dc {flags.format(n=number)} k.cu", timeout=TIMEOUT_SECONDS)
        if box.exists("k.o"):
            (box.work / "k.o").rename(box.work / number / "k.o")
    box.prepare("nvcc -arch=sm_75 -dlink 1/k.o 2/k.o", timeout=TIMEOUT_SECONDS)
