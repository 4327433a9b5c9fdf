"""Small HIP and CUDA sources. They need no toolkit's headers, which take a second to read."""

import shlex
from pathlib import Path

from support.machine import tool
from support.sandbox import Sandbox
from support.toolchains import conda_file

BARE = "-nogpuinc -nogpulib"
PRELUDE = """\
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
"""
KERNEL = f'{PRELUDE}#include "v.h"\n__global__ void NAME(int *p) {{ *p = V; }} // one\n'
# For a device link, clang names `hidden` after the unit's id.
WITH_STATIC = f"""{KERNEL}static __global__ void hidden(int *p) {{ *p = 2; }}
void *NAME() {{ return (void *)hidden; }}
"""


def write_checkouts(box: Sandbox, text: str = KERNEL, name: str = "k.hip") -> None:
    """The same source in `one` and `other`."""
    for tree in ("one", "other"):
        box.mkdir(f"{tree}/.git")
        box.write(f"{tree}/{name}", text)
        box.define(f"{tree}/v.h", 1)


def edit_comment(box: Sandbox, path: str) -> None:
    box.write(path, box.read(path).replace(b"// one", b"// another"))


def compiler(name: str) -> str:
    """The start of a command that builds for one GPU."""
    # On PATH, lld is an older one, which cannot read clang 15's bitcode.
    hip = f"-B/usr/lib/llvm-15/bin --offload-arch=gfx906 {BARE}"
    if name == "hipcc":
        return f"{tool('hipcc')} {hip}"
    if name == "clang":
        return f"{tool('clang++-15')} {hip}"
    if name == "clang21":
        # Its package has no tools for device code. The host's side has the unit's id too.
        return (
            f"{conda_file('clangxx', 'bin/clang++')} --offload-arch=gfx906 --cuda-host-only {BARE}"
        )
    # Only the fatbinary of CUDA 12 takes clang's options.
    tools = Path(conda_file("cuda-nvcc-impl", "bin/ptxas")).parent
    return (
        f"{tool('clang++-16')} -B{shlex.quote(str(tools))} --cuda-gpu-arch=sm_80 {BARE} "
        "-Wno-unknown-cuda-version -x cuda"
    )


def counted(box: Sandbox, command: str, tree: str, **options: object) -> str:
    """Run a command through ccshim in a checkout, for which $TREE stands, and keep its outputs."""
    box.start_log()
    box.compile(command.replace("$TREE", str(box.work / tree)), cwd=tree, **options)
    return str(box.log()[-1]["outcome"])


def checked(box: Sandbox, command: str, tree: str, **options: object) -> str:
    """The same, but compare it with the bare compiler instead."""
    # clang 15 leaves empty folders in TMPDIR, which a hit does not.
    box.mkdir("../scratch")
    env = {"TMPDIR": str(box.root / "scratch"), **options.pop("env", {})}
    command = command.replace("$TREE", str(box.work / tree))
    return box.outcome(command, cwd=tree, env=env, **options)
