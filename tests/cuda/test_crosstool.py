"""TensorFlow's convention, in which one program serves CUDA sources, host sources and links."""

import os
import re
import shlex
from pathlib import Path

import pytest

from support.drivers import Driver, program, value_after
from support.machine import tool
from support.sandbox import Sandbox

EM_AARCH64 = b"\xb7\x00"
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
# As rules_ml_toolchain spells them, with a blank inside some words.
EVERY_COMMAND = (
    "--cuda-path=toolkit --target={machine}-unknown-linux-gnu --sysroot / -Qunused-arguments "
    "-Wno-invalid-partial-specialization"
)
EVERY_COMPILE = (
    "-nocudainc '-isystem system dir' '-include injected.h' -Wall -Werror -fcolor-diagnostics "
    "-Wthread-safety -Wno-error=c23-extensions -Wno-gnu-offsetof-extensions -Wprivate-header "
    "-no-canonical-prefixes -Wno-builtin-macro-redefined '-D__DATE__=\"redacted\"' -fPIC "
    "-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=1 -fstack-protector -fmerge-all-constants -O0 -g -g0 -O2 "
    "-std=c++14 -std=c++17 -fmodule-name=//a:b -fmodule-map-file=a.cppmap -MD -frandom-seed=a.o"
)
EVERY_CUDA_SOURCE = (
    "-x cuda --no-cuda-include-ptx=all --cuda-feature=+ptx87 --cuda-gpu-arch=sm_50 "
    "--cuda-include-ptx=sm_80 --cuda-gpu-arch=sm_80 -Xcuda-fatbinary=--compress-all "
    "-nvcc_options=expt-relaxed-constexpr --no-cuda-gpu-arch=sm_50 -fmodules-strict-decluse"
)
TEMPLATE_KERNEL = """\
#include <system.h>
static_assert(INJECTED && _FORTIFY_SOURCE == 1 && sizeof __DATE__ == sizeof "redacted");
template <typename F> __global__ void apply(F function) { function(); }
void unused() { apply<<<1, 1>>>([] __device__ {}); }
template <int N> __global__ void fill(int *out) { *out = N; }
template __global__ void fill<1>(int *);
"""
USES_THE_TEMPLATE = """\
#include <system.h>
template <int N> void fill(int *out);
int main() { void (*volatile kernel)(int *) = fill<1>; return !(kernel && INJECTED); }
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
        ("-fcuda-rdc '-Xcuda-ptxas -v'", "-rdc=true --ptxas-options=-v"),
        ("-nostdinc -nostdlib", "-Xcompiler=-nostdinc -Xcompiler=-nostdlib"),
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


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("+gpu-arch=sm_75 +gpu-arch=sm_80 -gpu-arch=sm_75", "sm_80"),
        ("+include-ptx=sm_75 +gpu-arch=sm_75 +gpu-arch=sm_80 -gpu-arch=sm_75", "sm_80"),
        ("+gpu-arch=sm_75 -gpu-arch=all +gpu-arch=sm_90a +gpu-arch=sm_90a", "sm_90a"),
        ("+include-ptx=sm_75 -include-ptx=all +include-ptx=sm_80", "compute_80"),
        (
            "+include-ptx=all +gpu-arch=sm_75,sm_80 -include-ptx=sm_75",
            "sm_75 sm_80 compute_80",
        ),
    ],
)
def test_a_later_architecture_flag_wins(shim: Driver, given: str, expected: str) -> None:
    flags = [{"+": "--cuda-", "-": "--no-cuda-"}[word[0]] + word[1:] for word in given.split()]
    [command] = shim.commands(f"-x cuda {' '.join(flags)} -c k.cu")
    codes = [word.partition(",code=")[2] for word in command if "-gencode" in word]
    assert codes == expected.split()


@pytest.mark.parametrize("host", ["clang", pytest.param("gcc", marks=pytest.mark.long)])
def test_the_commands_of_rules_ml_toolchain(
    box: Sandbox, shim: Driver, each_toolkit: Path, host: str
) -> None:
    """The host source uses a kernel's stub in a shared library, which CUDA 13 hides by default."""
    box.env |= {"GCC_PATH": tool(host), "NVCC_PATH": str(each_toolkit)}
    box.write("kernel.cu.cc", TEMPLATE_KERNEL)
    box.write("main.cc", USES_THE_TEMPLATE)
    box.write("system dir/system.h", "")
    box.write("injected.h", "#define INJECTED 1\n")
    box.write("a.cppmap", 'module "//a:b" {}\n')
    common = EVERY_COMMAND.format(machine=os.uname().machine)
    dry_run = box.run([each_toolkit, "--dryrun", "k.cu"]).stderr
    folders = " ".join(re.findall(r'"-L[^"]*"', dry_run))
    runtime = f"{folders} '-Wl,-Bstatic -lcudart_static -Wl,-Bdynamic' -lstdc++"
    box.write("link.params", f"{common} main.o ./libkernel.so -o app")
    for arguments in (
        f"{common} {EVERY_COMPILE} {EVERY_CUDA_SOURCE} -c kernel.cu.cc -o kernel.o",
        f"{common} {EVERY_COMPILE} -Wno-unknown-warning-option -c main.cc -o main.o",
        f"{common} -shared kernel.o {runtime} -o libkernel.so",
        "@link.params",
    ):
        shim.build(arguments)
        assert shim.last.stderr == ""
    box.prepare("./app")
    assert b".debug_info" not in box.read("kernel.o")
    assert (b"clang version" in box.read("kernel.o")) == (host == "clang")
    assert (b"clang version" in box.read("main.o")) == (host == "clang")


@pytest.mark.parametrize("source", ["-c a.cc", "-x cuda -c k.cu"])
def test_gcc_refuses_another_target(box: Sandbox, shim: Driver, source: str) -> None:
    box.write("a.cc", "")
    result = shim.run(f"--target=riscv64-linux-gnu {source} -o a.o", env={"CCSHIM_CXX": "g++"})
    assert result.exit == 1 and "--target=riscv64-linux-gnu, but g++ builds only" in result.stderr
    assert not (box.work / "a.o").exists()


@pytest.mark.parametrize(
    ("host", "source"),
    [
        ("clang++", "a.cc"),
        ("aarch64-linux-gnu-g++", "a.cc"),
        pytest.param("clang++", "-x cuda k.cu", marks=pytest.mark.long),
    ],
)
def test_another_target(box: Sandbox, shim: Driver, host: str, source: str) -> None:
    box.write("a.cc", "")
    shim.build(f"--target=aarch64-linux-gnu -c {source} -o a.o", env={"CCSHIM_CXX": tool(host)})
    assert box.read("a.o")[18:20] == EM_AARCH64


def test_where_the_compilers_come_from(box: Sandbox, shim: Driver) -> None:
    def chosen(flags: str = "-x cuda --cuda-path=flag") -> tuple[str, str | None]:
        [command] = shim.commands(f"{flags} -c k.cu")
        host = value_after(command, "-ccbin") if "-ccbin" in command else None
        return Path(command[0]).parent.parent.name, host

    for name in ("flag", "variable", "setting"):
        box.script(f"{name}/bin/nvcc", "exit 1")
    assert chosen() == ("flag", None)
    plain = chosen("")
    box.env |= {"NVCC_PATH": "variable/bin", "GCC_PATH": "/usr/bin"}
    assert chosen() == ("flag", None)
    box.env |= {"NVCC_PATH": "variable/bin/nvcc", "GCC_PATH": "clang"}
    assert chosen() == ("variable", "clang")
    assert chosen("") == plain
    box.env |= {"CCSHIM_NVCC": str(box.work / "setting/bin/nvcc"), "CCSHIM_CXX": "g++"}
    assert chosen() == ("setting", "g++")


def test_a_toolkit_without_nvcc(shim: Driver) -> None:
    result = shim.run("-x cuda --cuda-path=absent -c k.cu")
    assert result.exit == 1 and "--cuda-path=absent has no bin/nvcc" in result.stderr


def test_a_param_file_longer_than_any_command_line(box: Sandbox, shim: Driver) -> None:
    box.write("a.c", "int size = sizeof TEXT;\n")
    box.write("params", f"-nocudainc -DTEXT=1 -DLONG={'x' * 200_000} -fsyntax-only a.c")
    shim.build("@params", env={"CCSHIM_CC": tool("clang")})


def test_clang_keeps_the_toolkit_when_it_offloads(box: Sandbox, shim: Driver) -> None:
    box.write("a.cc", "")
    flags = "--cuda-path=toolkit -fopenmp -fopenmp-targets=nvptx64"
    [command] = shim.commands(f"{flags} -c a.cc", env={"CCSHIM_CXX": tool("clang++")})
    assert set(flags.split()) <= set(command)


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
