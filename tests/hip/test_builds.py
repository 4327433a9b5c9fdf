"""CMake, the remote, the governor and crashes."""

from pathlib import Path

import pytest

from hip.sources import KERNEL, WITH_STATIC, compiler, counted, write_checkouts
from remote.team import Team, describe
from support.machine import CCSHIM, tool
from support.sandbox import Sandbox
from support.toolchains import conda_file

long = pytest.mark.long
PROJECT = """\
cmake_minimum_required(VERSION 3.21)
project(p HIP)
add_executable(p k.hip)
"""
PROGRAM = """\
#include <hip/hip_runtime.h>
__global__ void k(int *p) { *p = 1; }
int main() { return 0; }
"""
CRASH_ON_DEVICE = "#ifdef __HIP_DEVICE_COMPILE__\n#pragma clang __debug crash\n#endif\n"


@long
@pytest.mark.parametrize(("relocate", "kind"), [("off", "Release"), ("on", "Debug")])
def test_cmakes_launcher(box: Sandbox, relocate: str, kind: str) -> None:
    cmake = conda_file("cmake", "bin/cmake")
    tool("hipcc")
    box.env |= {"CCSHIM_RELOCATE": relocate, "CMAKE_HIP_COMPILER_LAUNCHER": str(CCSHIM)}
    box.start_log()
    options = [
        f"-DCMAKE_HIP_COMPILER={tool('clang++-15')}",
        "-DCMAKE_HIP_ARCHITECTURES=gfx906",
        "-DCMAKE_HIP_COMPILER_ROCM_ROOT=/usr",
        "-DCMAKE_HIP_FLAGS=--rocm-path=/usr --hip-version=5.2.21153 "
        f"--hip-device-lib-path={next(Path('/usr/lib').glob('*/amdgcn/bitcode'))}",
        f"-DCMAKE_BUILD_TYPE={kind}",
    ]
    for tree, outcome in (("one", "miss"), ("other", "hit")):
        box.write(f"{tree}/CMakeLists.txt", PROJECT)
        box.write(f"{tree}/k.hip", PROGRAM)
        box.succeed([cmake, "-GNinja", "-B", "build", *options], cwd=tree, timeout=300)
        box.succeed([cmake, "--build", "build"], cwd=tree, timeout=300)
        assert box.log()[-1]["outcome"] == outcome, box.log()[-1]["why"]
        box.succeed([box.work / tree / "build/p"])
    made = "build/CMakeFiles/p.dir/k.hip.o"
    assert box.read(f"one/{made}") == box.read(f"other/{made}")


@long
@pytest.mark.parametrize("name", ["hipcc", "clang", "cuda"])
@pytest.mark.parametrize("relocate", ["off", "on"])
def test_another_machine_hits(root: Path, name: str, relocate: str) -> None:
    flags = "-fgpu-rdc" if relocate == "on" else ""
    with Team(root) as team:
        server = team.server()
        machines = [team.machine(server, relocate=relocate) for _ in range(2)]
        for machine in machines:
            write_checkouts(machine, WITH_STATIC)
            counted(machine, f"{compiler(name)} {flags} -c k.hip", "one")
            assert machine.flush().exit == 0
        last = [machine.log()[-1] for machine in machines]
        assert [describe(call) for call in last] == ["miss", "remote hit"], last[1]["why"]
        assert machines[0].read("one/k.o") == machines[1].read("one/k.o")


@long
def test_a_worker_compiles_hip(root: Path) -> None:
    with Team(root) as team:
        machine = team.machine(team.server("bazel"), remote_exec="on")
        write_checkouts(machine)
        command = f"{compiler('clang')} -c k.hip"
        counted(machine, command, "one")
        assert describe(machine.log()[-1]) == "remote run", str(machine.log()[-1])
        machine.prepare(command, cwd="other")
        assert machine.read("one/k.o") == machine.read("other/k.o")


@long
def test_the_peak_is_that_of_the_largest_pass(box: Sandbox) -> None:
    table = "struct T { int v[200000]; }; constexpr T make() { T t{}; for (int &x : t.v) x = 1; "
    table += "return t; }\nconstexpr T t = make();\n"
    command = f"{compiler('hipcc')} -std=c++17 -fconstexpr-steps=100000000 -c k.hip"
    peaks = []
    for text in ("", f"#ifdef __HIP_DEVICE_COMPILE__\n{table}#endif\n"):
        write_checkouts(box, KERNEL + text)
        counted(box, command, "one")
        peaks.append(box.log()[-1]["peak_memory_bytes"])
    assert peaks[1] > peaks[0] + (10 << 20)


@pytest.mark.parametrize("name", ["clang", pytest.param("hipcc", marks=long)])
def test_a_crash_gets_no_other_compiler(box: Sandbox, name: str) -> None:
    """gcc would take k.hip for the linker's input, and succeed with no object."""
    write_checkouts(box, KERNEL + CRASH_ON_DEVICE)
    command = f"{compiler(name)} -fno-crash-diagnostics -c k.hip"
    env = {"CCSHIM_FALLBACK": "g++", "LLVM_DISABLE_SYMBOLIZATION": "1"}
    result = box.run(box.launched(command), cwd="one", env=env)
    assert result.exit != 0
    assert "crashed on k.hip; no other compiler is tried for GPU code" in result.stderr
    assert box.bypass_reasons() == ["crash"]


@long
@pytest.mark.parametrize("name", ["clang", "hipcc"])
def test_a_killed_pass_is_retried(box: Sandbox, name: str) -> None:
    write_checkouts(box)
    mark = box.work / "was-killed"
    box.script("tools/lld", f'[ -e {mark} ] || {{ : >{mark}; kill -9 $$; }}\nexec lld-15 "$@"')
    command = compiler(name).replace(" -B", " -B$WORK/tools -B") + " -c k.hip"
    result = box.run(box.launched(command), cwd="one", env={"CCSHIM_FALLBACK": ""})
    assert result.exit == 0, result.stderr
    assert "a retry succeeded" in result.stderr
