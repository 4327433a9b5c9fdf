"""TensorFlow's convention, in which one program serves CUDA sources, host sources and links."""

import shlex

import pytest

from support.drivers import Driver, program, value_after
from support.machine import tool
from support.sandbox import Sandbox

HOST_FLAGS_ARRIVE = """\
#include "quoted.h"
#include <system.h>
#if !defined __PIC__ || !defined _FORCE_INLINES || !defined __OPTIMIZE_SIZE__ || !defined _REENTRANT
#error a flag was lost
#endif
#ifndef __CHAR_UNSIGNED__
#error -funsigned-char was lost
#endif
constexpr int pair[] = {PAIR};
static_assert(sizeof pair == 2 * sizeof(int) && sizeof TEXT == 4);
constexpr int twice(int n) { return 2 * n; }
__global__ void kernel(int *out) { *out = twice(*out); }
"""
CALLS_THE_RUNTIME = """\
__global__ void kernel() {}
int main(int count, char **) {
    if (count > 1)
        kernel<<<1, 1>>>();
}
"""


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("", "-Xcompiler=-fPIC -D_FORCE_INLINES -I."),
        ("-nvcc_options=ftz=true", "--ftz=true"),
        ("-nvcc_options ftz=true", "--ftz=true"),
        ("-nvcc_options=relaxed-constexpr", "--expt-relaxed-constexpr"),
        ("--cuda-gpu-arch=sm_80", "-gencode=arch=compute_80,code=sm_80"),
        ("--cuda-include-ptx=sm_80", "-gencode=arch=compute_80,code=compute_80"),
        ("-Xcuda-fatbinary=--compress-all", "--fatbin-options=--compress-all"),
        ("-DA=1 -UB -Iinc -std=c++17 -O2", "-DA=1 -UB -Iinc -std=c++17 -O2"),
        ("-iquote inc", "-Xcompiler=-iquote -Xcompiler=inc"),
        ("--sysroot=/", "-Xcompiler=--sysroot=/"),
        ("-Wall -fno-omit-frame-pointer", "-Xcompiler=-Wall -Xcompiler=-fno-omit-frame-pointer"),
        ("-Wl,--as-needed", "-Xlinker=--as-needed"),
    ],
)
def test_translation(shim: Driver, given: str, expected: str) -> None:
    [command] = shim.commands(f"-x cuda --cuda_log {given} -c k.cu -o k.o")
    assert program(command) == "nvcc"
    assert value_after(command, "-x") == "cu"
    assert set(expected.split()) <= set(command)
    assert "--cuda_log" not in command


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-c k.cu", "nvcc"),
        ("-x cuda -c a.cc", "nvcc"),
        ("-x cu -c a.cc", "nvcc"),
        ("-Xcompiler -fPIC -c a.cc", "nvcc"),
        ("-dlink a.o", "nvcc"),
        ("-c a.c", "gcc"),
        ("--cuda_log -Wall -c a.cc", "g++"),
        ("a.o -Wl,--as-needed -o app", "g++"),
    ],
)
def test_which_compiler_runs(box: Sandbox, shim: Driver, arguments: str, expected: str) -> None:
    box.env |= {"CCSHIM_CC": "gcc", "CCSHIM_CXX": "g++"}
    for name in ("a.c", "a.cc", "a.o"):
        box.write(name, "")
    [command] = shim.commands(arguments)
    assert program(command) == expected
    assert "--cuda_log" not in command


def test_the_cxx_setting_is_the_host_compiler(box: Sandbox, shim: Driver) -> None:
    assert "-ccbin" not in shim.commands("-c k.cu")[0]
    box.env["CCSHIM_CXX"] = tool("clang++")
    assert value_after(shim.commands("-c k.cu")[0], "-ccbin") == tool("clang++")
    [command] = shim.commands("-ccbin g++ -c k.cu")
    assert command.count("-ccbin") == 1 and value_after(command, "-ccbin") == "g++"


@pytest.mark.parametrize(("source", "compiler"), [("a.c", "cc"), ("a.cc", "c++")])
def test_a_host_source_is_cached(box: Sandbox, shim: Driver, source: str, compiler: str) -> None:
    box.write(source, "int answer(void) { return 42; }\n")
    call = [*shim.start, "--cuda_log", "-Wall", "-MD", "-c", source]
    outcomes = [box.outcome(f"{compiler} -Wall -MD -c {source}", call=call) for _ in range(2)]
    assert outcomes == ["miss", "hit"]


@pytest.mark.parametrize("in_file", [False, pytest.param(True, marks=pytest.mark.long)])
def test_host_flags_arrive(box: Sandbox, shim: Driver, in_file: bool) -> None:
    box.write("k.cu.cc", HOST_FLAGS_ARRIVE)
    box.write("quoted dir/quoted.h", "")
    box.write("system/system.h", "")
    arguments = (
        "-x cuda -nvcc_options=relaxed-constexpr -Xcuda-fatbinary=--compress-all -std=gnu++17 -Os "
        "-g -Wall -Werror -pthread -funsigned-char -iquote 'quoted dir' -isystem system "
        "-no-canonical-prefixes -frandom-seed=k.o -DPAIR=1,2 '-DTEXT=\"a b\"' -c k.cu.cc -o k.o"
    )
    box.write("params", "\n".join(map(shlex.quote, shlex.split(arguments))))
    shim.warm("@params" if in_file else arguments, "k.o")
    assert b".debug_info" in box.read("k.o")


@pytest.mark.long
def test_a_plain_link_of_cuda_objects_gets_the_runtime(box: Sandbox, shim: Driver) -> None:
    box.write("main.cu", CALLS_THE_RUNTIME)
    shim.build("-c main.cu")
    for libraries in ("", "-lcudart_static"):
        assert program(shim.commands(f"main.o {libraries} -o app")[0]) == "nvcc"
        shim.build(f"main.o {libraries} -o app")
        box.prepare("./app")


def test_a_missing_nvcc(box: Sandbox, shim: Driver) -> None:
    result = shim.run("-c k.cu", env={"CCSHIM_NVCC": "absent-nvcc"})
    assert result.exit == 127 and "absent-nvcc" in result.stderr
