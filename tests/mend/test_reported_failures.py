"""Failures that users of large projects have reported, run as a script that hides their errors."""

import pytest

from mend.darwin import Darwin
from support.machine import tool
from support.sandbox import Sandbox

DARWIN = "clang-16 --target=arm64-apple-macos11 -isysroot sdk -fuse-ld=lld -shared mac.o -o a.dylib"
COMMANDS = [
    "gcc -Qunused-arguments -O2 -c lib.c",
    "gcc -Wthread-safety -fcolor-diagnostics -c lib.c",
    f"{DARWIN} -latomic",
    f"{DARWIN} -Wl,--fatal-warnings",
    f"{DARWIN} -Wl,--strip-all",
    f"{DARWIN} -Wl,--allow-shlib-undefined",
    "g++ @flags -c lib.cc",
]
CUDA = {
    "-c lib.cc": "lib.o",
    "-x cuda -nocudainc --cuda-gpu-arch=sm_80 -c k.cu.cc": "k.cu.o",
}


@pytest.fixture(autouse=True)
def sources(box: Sandbox) -> None:
    for name in ("lib.c", "lib.cc"):
        box.write(name, "int twice(int n) { return 2 * n; }\n")


def builds_in_silence(box: Sandbox, command: str) -> bool:
    box.write("build.sh", f"{command} 2>/dev/null\nexit\n")
    return not box.run(["sh", "build.sh"]).exit


@pytest.mark.parametrize("command", COMMANDS)
def test_it_builds(box: Sandbox, mac: Darwin, command: str) -> None:
    box.prepare(f"{mac.cc} -c lib.c -o mac.o", "mac.o")
    box.write("flags", "".join(f"-iquote {'folder/' * 12}{i}\n" for i in range(1500)))
    assert not builds_in_silence(box, command)
    assert builds_in_silence(box, f"{box.program} {command}")
    assert box.stats()["mended"] == 1


@pytest.mark.parametrize("flags", CUDA)
def test_clangs_cuda_flags(box: Sandbox, flags: str) -> None:
    box.write("k.cu.cc", "__global__ void twice(int *p) { *p *= 2; }\n")
    box.symlink("ccshim-nvcc", str(box.program))
    toolkit = tool("nvcc").removesuffix("/bin/nvcc")
    assert builds_in_silence(box, f"./ccshim-nvcc --cuda-path={toolkit} {flags}")
    assert "twice" in box.prepare(f"nm {CUDA[flags]}")


def test_the_object_of_a_probe_hears_no(box: Sandbox, mac: Darwin) -> None:
    mac.object("mac", "int f(void) { return 0; }\n")
    assert not builds_in_silence(box, f"{box.program} {DARWIN} -latomic")
