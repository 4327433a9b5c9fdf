"""Small CUDA sources, and the flags that build them for two architectures."""

from typing import Any

from support.drivers import TIMEOUT_SECONDS
from support.sandbox import Sandbox

KERNEL = "__global__ void kernel(int *out) { *out = 1; }\n"
TWO_GPUS = "-gencode arch=compute_75,code=sm_75 -gencode=arch=compute_80,code=sm_80"
CROSSTOOL_TWO_GPUS = "-x cuda --cuda-gpu-arch=sm_75 --cuda-gpu-arch=sm_80"

SIDES = ("host", "sm75", "sm80")
ONE_SIDED = """\
#ifndef __CUDA_ARCH__
#include "host.h"
#elif __CUDA_ARCH__ == 750
#include "sm75.h"
#else
#include "sm80.h"
#endif
__device__ int device_value() { return V; }
int host_value() { return V; }
"""
MAIN = """\
#include <stdio.h>
__device__ int device_value();
int host_value();
__global__ void kernel(int *out) { *out = device_value(); }
int main(int count, char **) {
    if (count > 1)
        kernel<<<1, 1>>>(nullptr);
    printf("%d\\n", host_value());
}
"""


def write_project(box: Sandbox) -> None:
    """main.cu calls into value.cu, each of whose passes reads a header of its own."""
    box.write("main.cu", MAIN)
    box.write("value.cu", ONE_SIDED)
    for value, side in enumerate(SIDES, 1):
        box.define(f"{side}.h", value)


def stages(box: Sandbox, command: str, **options: Any) -> tuple[int, int]:
    """Run a call that must miss. Returns how many of its stages hit, and how many missed."""
    before = box.stats()
    box.compile(command, timeout=TIMEOUT_SECONDS, **options)
    after = box.stats()
    assert after["misses"] == before["misses"] + 1, box.why()
    hits, misses = (after[key] - before[key] for key in ("stage_hits", "stage_misses"))
    return hits, misses


def fat_binary(box: Sandbox, path: str) -> bytes:
    """The device code of an object."""
    copy = box.root / "fat_binary"
    box.prepare(f"objcopy -O binary -j .nv_fatbin -j __nv_relfatbin {path} {copy}")
    assert copy.stat().st_size
    return copy.read_bytes()
