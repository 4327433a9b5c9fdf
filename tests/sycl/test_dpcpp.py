"""ccshim-computecpp and `ccshim icpx` with real DPC++."""

import os
from pathlib import Path

import pytest

from support.drivers import Driver, dependencies, files_in, program
from support.machine import tool
from support.rules import NOTE, own_lines, rejected
from support.sandbox import Sandbox
from sycl.sources import CALLS_VALUE, ONE_SIDED, SECOND_KERNEL, SUM_OF_SQUARES, USES_AVX, VECTOR_SUM
from sycl.stand_in import StandIn

pytestmark = pytest.mark.usefixtures("icpx")

STEPS = 5
ARM32 = "arm-linux-gnueabihf-g++"


def run_on_cpu(box: Sandbox, icpx: Path) -> str:
    folder = icpx.parent.parent / "lib"
    env = {"LD_LIBRARY_PATH": str(folder), "OCL_ICD_FILENAMES": str(folder / "libintelocl.so")}
    return box.prepare("./app", env=env)


@pytest.mark.slow
def test_a_kernel_runs_cold_and_from_the_cache(box: Sandbox, shim: Driver, icpx: Path) -> None:
    box.write("sum.cpp", VECTOR_SUM)
    for outcome, runtime in (("miss", "-lComputeCpp"), ("hit", "-fsycl")):
        box.remove("sum.o", "sum.sycl", "app")
        assert shim.build("-std=c++17 -march=native -c sum.cpp -o sum.o") == {outcome: STEPS}
        shim.build(f"sum.o {runtime} -o app")
        assert run_on_cpu(box, icpx) == SUM_OF_SQUARES


@pytest.mark.long
@pytest.mark.slow
def test_kernels_of_two_objects_one_archived(box: Sandbox, shim: Driver, icpx: Path) -> None:
    calls_both = VECTOR_SUM.replace("main() {", "main() { print_seven();")
    box.write("sum.cpp", f"void print_seven();\n{calls_both}")
    box.write("seven.cpp", SECOND_KERNEL)
    shim.build("-O2 -Wall -Wextra -Werror -c sum.cpp")
    shim.build("-g -fPIC -c seven.cpp")
    box.prepare("ar rc libseven.a seven.o")
    shim.build("sum.o libseven.a -lComputeCpp -o app")
    assert run_on_cpu(box, icpx).split() == ["7", SUM_OF_SQUARES]


def test_avx_stays_in_the_host_code(box: Sandbox, shim: Driver, icpx: Path) -> None:
    box.write("avx.cpp", USES_AVX)
    bare = rejected(box, f"{icpx} -fsycl -march=bdver3 -c avx.cpp")
    assert "builtin is not supported on this target" in bare.stderr
    shim.build("-march=bdver3 -c avx.cpp")
    assert "%ymm" in box.prepare("objdump -d avx.o")


def test_one_sided_headers(box: Sandbox, shim: Driver) -> None:
    box.write("a.cpp", ONE_SIDED + CALLS_VALUE)
    before = files_in(box)
    command = "-MD -c a.cpp -o a.o"
    shim.warm(command, "a.o", "a.d", "a.sycl", steps=STEPS)
    assert files_in(box) - before == {"a.o", "a.d", "a.sycl"}
    assert not list(box.tmp.iterdir())
    target, needs = dependencies(box, "a.d")
    assert target == "a.o" and needs >= {"a.cpp", "device.h", "host.h"}
    assert "a.sycl" not in needs
    for header in ("device.h", "host.h"):
        old = box.read("a.o")
        box.define(header, 42)
        assert shim.build(command).get("hit"), "the other pass ran again"
        assert box.read("a.o") != old


def test_computecpps_flags_are_dropped(shim: Driver) -> None:
    flags = "-sycl-driver -no-serial-memop -sycl-compress-name -sycl-target spir64"
    assert shim.commands(f"{flags} -c a.cpp") == shim.commands("-c a.cpp")
    assert len(shim.commands("-c a.cpp")) == STEPS


def test_the_back_end_is_the_compiler_found(box: Sandbox, shim: Driver, icpx: Path) -> None:
    del box.env["CCSHIM_COMPUTECPP"]
    box.env["PATH"] += f"{os.pathsep}{icpx.parent}"
    assert program(shim.commands("-c a.cpp")[0]) == "icpx"
    StandIn(box)
    assert program(shim.commands("-c a.cpp")[0]) == "compute++"


def test_ccshim_in_front_of_icpx(box: Sandbox, shim: Driver, icpx: Path) -> None:
    launcher = Driver(box, str(icpx), launcher=True)
    launcher.warm("-fsycl -c a.cpp", "a.o")
    for header in ("device.h", "host.h"):
        box.define(header, 42)
        assert launcher.build("-fsycl -c a.cpp") == {"miss": 1}


@pytest.mark.long
@pytest.mark.slow
def test_a_kernel_from_icpx_runs_from_the_cache(box: Sandbox, icpx: Path) -> None:
    box.write("sum.cpp", VECTOR_SUM)
    launcher = Driver(box, str(icpx), launcher=True)
    launcher.warm("-fsycl -c sum.cpp", "sum.o")
    launcher.build("-fsycl sum.o -o app")
    assert run_on_cpu(box, icpx) == SUM_OF_SQUARES


def test_arm32_is_refused_before_compiling(box: Sandbox, shim: Driver) -> None:
    """This DPC++ has no ARM back end."""
    before = files_in(box)
    result = shim.run("-mfpu=neon -c a.cpp", env={"CCSHIM_CXX": tool(ARM32)})
    [line] = result.stderr.splitlines()
    assert result.exit != 0 and own_lines(result) == [line] and "32" in line
    assert files_in(box) == before and not box.counts()


@pytest.mark.parametrize("runtime", ["-lComputeCpp", "-L{lib} -lsycl"])
def test_a_runtime_of_another_architecture_is_named(
    box: Sandbox, shim: Driver, icpx: Path, runtime: str
) -> None:
    box.write("main.cpp", "int main() {}\n")
    box.prepare(f"{ARM32} -c main.cpp")
    libraries = runtime.format(lib=icpx.parent.parent / "lib")
    result = shim.run(f"main.o {libraries} -o app", env={"CCSHIM_CXX": tool(ARM32)})
    [note] = own_lines(result)
    assert result.exit != 0 and note.startswith(NOTE)
    assert "libsycl.so" in note and "x86_64" in note and "arm" in note.lower()
