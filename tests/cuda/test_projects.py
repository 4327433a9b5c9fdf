"""A project with two architectures and separable compilation, in each style of command."""

import pytest

from cuda.sources import CROSSTOOL_TWO_GPUS, SIDES, TWO_GPUS, write_project
from support.drivers import Driver, dependencies
from support.machine import CCSHIM, tool
from support.sandbox import Sandbox

STYLES = {
    "nvcc": (f"{TWO_GPUS} -dc", TWO_GPUS),
    "crosstool": (
        f"{CROSSTOOL_TWO_GPUS} -nvcc_options=relocatable-device-code=true -Wall -c",
        CROSSTOOL_TWO_GPUS,
    ),
}
CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 75 80)
project(app CUDA)
add_executable(app main.cu value.cu)
set_target_properties(app PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
"""


@pytest.mark.parametrize("style", STYLES)
def test_builds_hits_and_follows_a_host_header(box: Sandbox, shim: Driver, style: str) -> None:
    write_project(box)
    compile_flags, link_flags = STYLES[style]
    value = f"{compile_flags} value.cu -o value.o -MD -MF value.d"
    shim.warm(f"{compile_flags} main.cu -o main.o", "main.o")
    shim.warm(value, "value.o", "value.d")
    target, needs = dependencies(box, "value.d")
    assert target == "value.o"
    assert needs >= {"value.cu", *(f"{side}.h" for side in SIDES)}

    box.define("host.h", 42)
    assert shim.build(value) == {"miss": 1}
    shim.build(f"{link_flags} main.o value.o -o app")
    assert box.prepare("./app") == "42"
    assert not list(box.tmp.iterdir())


@pytest.mark.long
@pytest.mark.parametrize("side", SIDES)
def test_a_one_sided_header_is_an_input(
    box: Sandbox, nvcc: Driver, side: str, observer: str
) -> None:
    write_project(box)
    command = f"{TWO_GPUS} -dc value.cu -o value.o"
    nvcc.build(command)
    box.write(f"{side}.h", "#error edited\n")
    result = nvcc.run(command)
    assert result.exit != 0 and "edited" in result.stderr


def test_a_header_of_one_architecture_is_an_input(box: Sandbox, nvcc: Driver) -> None:
    write_project(box)
    command = f"{TWO_GPUS} -rdc=true -fatbin value.cu -o value.fatbin"
    nvcc.warm(command, "value.fatbin")
    for value, side in enumerate(("sm75", "sm80"), 10):
        before = box.read("value.fatbin")
        box.define(f"{side}.h", value)
        assert nvcc.build(command) == {"miss": 1}
        assert f"{side}.h" in box.why()
        assert box.read("value.fatbin") != before


@pytest.mark.long
def test_a_device_link_of_its_own(box: Sandbox, shim: Driver) -> None:
    write_project(box)
    for name in ("main", "value"):
        shim.build(f"{TWO_GPUS} -dc {name}.cu")
    shim.build(f"{TWO_GPUS} -dlink main.o value.o -o device.o")
    shim.build(f"{TWO_GPUS} --no-device-link main.o value.o device.o -o app")
    assert box.prepare("./app") == "1"


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_as_cmakes_launcher(box: Sandbox, toolkit: None, generator: str) -> None:
    write_project(box)
    box.write("CMakeLists.txt", CMAKE_LISTS)
    launcher = f"-DCMAKE_CUDA_COMPILER_LAUNCHER={CCSHIM}"
    box.succeed([tool("cmake"), "-G", generator, "-B", "build", launcher], timeout=300)
    box.ccshim("stats", "--zero")
    box.prepare("cmake --build build", timeout=300)
    assert box.counts() == {"miss": 2}
    box.prepare("cmake --build build --clean-first", timeout=300)
    assert box.counts() == {"miss": 2, "hit": 2}, box.why()
    assert box.prepare("build/app") == "1"

    box.write("host.h", "#define V 42\n").touch()
    box.prepare("cmake --build build", timeout=300)
    assert box.prepare("build/app") == "42"
