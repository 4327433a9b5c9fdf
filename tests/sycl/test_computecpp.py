"""ComputeCpp's command lines, against a recording stand-in."""

import pytest

from support.drivers import Driver, dependencies, files_in, program, value_after
from support.machine import tool
from support.rules import configure, own_lines
from support.sandbox import Sandbox
from sycl.sources import ONE_SIDED
from sycl.stand_in import StandIn

pytestmark = pytest.mark.usefixtures("computecpp")

ARM32 = "arm-linux-gnueabihf-g++"


def test_two_passes(box: Sandbox, shim: Driver, computecpp: StandIn) -> None:
    check = "#if !__SYCL_DEVICE_ONLY__ && !HAS_INTEGRATION_HEADER\n#error\n#endif\n"
    box.write("a.cpp", check + ONE_SIDED)
    before = files_in(box)
    shim.warm("-O2 -DX=1 -c a.cpp -o a.o", "a.o", "a.sycl", steps=2)
    assert files_in(box) - before == {"a.o", "a.sycl"}
    device = computecpp.arguments()
    assert device[:4] == ["-sycl", "-emit-llvm", "-no-serial-memop", "-sycl-compress-name"]
    assert {"-O2", "-DX=1", "-c", "a.cpp"} <= set(device)
    values = [value_after(device, flag) for flag in ("-sycl-target", "-sycl-ih", "-o")]
    assert values == ["spir64", "a.sycl", "a.bc"]


def test_explain_lists_both_passes_and_runs_neither(box: Sandbox, shim: Driver) -> None:
    before = files_in(box)
    device, host = shim.commands("-c a.cpp -o out/b.o")
    assert (program(device), program(host)) == ("compute++", "g++")
    assert value_after(host, "-include") == "out/b.sycl"
    text = box.ccshim("explain", shim.name, "-c", "a.cpp").stdout
    assert "-sycl-ih a.sycl" in text and "-include a.sycl" in text
    assert files_in(box) == before


@pytest.mark.parametrize("header", ["device.h", "host.h"])
def test_each_pass_is_cached_on_its_own(box: Sandbox, shim: Driver, header: str) -> None:
    shim.build("-c a.cpp")
    box.define(header, 42)
    assert shim.build("-c a.cpp") == {"hit": 1, "miss": 1}


@pytest.mark.parametrize(
    ("flags", "file", "target"),
    [
        ("-MD", "a.d", "a.o"),
        ("-MMD -MP -MF deps", "deps", "a.o"),
        ("-MD -MT other -MFdeps", "deps", "other"),
        ("-Wp,-MD,deps", "deps", "a.o"),
    ],
)
def test_dependency_file(box: Sandbox, shim: Driver, flags: str, file: str, target: str) -> None:
    before = files_in(box)
    shim.warm(f"{flags} -c a.cpp -o a.o", "a.o", file, steps=2)
    named, needs = dependencies(box, file)
    assert named == target and needs >= {"a.cpp", "device.h", "host.h"}
    assert b".sycl" not in box.read(file)
    assert (b"device.h:" in box.read(file)) == ("-MP" in flags)
    assert files_in(box) - before == {"a.o", "a.sycl", file}


def test_make_reads_a_dependency_file_with_spaces(box: Sandbox, shim: Driver) -> None:
    box.write("my dir/b.cpp", ONE_SIDED)
    box.define("my dir/device.h", 1)
    box.define("my dir/host.h", 2)
    shim.build("-MD -MF deps -c 'my dir/b.cpp' -o 'my dir/b.o'")
    box.remove("my dir/b.sycl")
    box.write("Makefile", "include deps\n%.o: ; false\n")
    question = [tool("make"), "-q", "my dir/b.o"]
    assert box.run(question).exit == 0
    box.backdate("my dir/device.h", 4_000_000_000)
    assert box.run(question).exit == 1


def test_the_driver_form(box: Sandbox, shim: Driver, computecpp: StandIn) -> None:
    arguments = "-sycl-driver -no-serial-memop -MD -MF a.d -c a.cpp -o a.o"
    shim.warm(arguments, "a.o", "a.d")
    assert computecpp.arguments("a.o.sycl") == arguments.split()
    assert dependencies(box, "a.d")[1] >= {"a.cpp", "host.h"}
    assert b".sycl" not in box.read("a.d")


def test_c_files_and_links_go_to_the_host_compiler(box: Sandbox, shim: Driver) -> None:
    box.write("main.c", "int main(void) { int class = 0; return class; }\n")
    assert box.outcome("gcc -c main.c", call=[*shim.start, "-c", "main.c"]) == "miss"
    shim.build("-c main.c")
    box.same_as_bare("g++ main.o -o app", call=[*shim.start, "main.o", "-o", "app"])
    assert "-lComputeCpp" in shim.commands("main.o -lComputeCpp")[0]


@pytest.mark.parametrize("flag", ["-march=bdver3", "-march=native", "-mavx", "-mfpu=neon"])
def test_host_only_flags(shim: Driver, flag: str) -> None:
    device, host = shim.commands(f"{flag} -c a.cpp")
    assert flag in host and flag not in device


def test_a_target_given_is_kept(shim: Driver) -> None:
    device, host = shim.commands("-sycl-target ptx64 -no-serial-memop -c a.cpp")
    assert device.count("-sycl-target") == 1 and value_after(device, "-sycl-target") == "ptx64"
    assert not {"-sycl-target", "ptx64", "-no-serial-memop"} & set(host)


def test_a_response_file(box: Sandbox, shim: Driver, computecpp: StandIn) -> None:
    box.write("params", "-mavx\n-DX=1\n-c\na.cpp\n-o\na.o\n")
    shim.warm("@params", "a.o", steps=2)
    assert "-DX=1" in computecpp.arguments() and "-mavx" not in computecpp.arguments()


def test_an_arm32_host_gets_32_bit_kernels(box: Sandbox, shim: Driver, computecpp: StandIn) -> None:
    box.env["CCSHIM_CXX"] = tool(ARM32)
    shim.warm("-mfpu=neon -c a.cpp", "a.o", steps=2)
    assert value_after(computecpp.arguments(), "-sycl-target") == "spir"
    assert "ARM" in box.prepare("readelf -h a.o")


@pytest.mark.parametrize("header", ["device.h", "host.h"])
def test_a_failed_pass_leaves_no_object(box: Sandbox, shim: Driver, header: str) -> None:
    box.write(header, "#error broken\n#define V 1\n")
    before = files_in(box)
    result = shim.run("-MD -c a.cpp")
    assert result.exit == 1 and result.stderr.count("error: #error broken") == 1
    assert files_in(box) - before <= {"a.sycl", "a.d"}


def test_rules_for_one_pass(box: Sandbox, shim: Driver, computecpp: StandIn) -> None:
    rules = (f"[rule {side}]\nstep = {side}\nadd = -DON_{side}\n" for side in ("device", "host"))
    configure(box, "".join(rules))
    device, host = shim.commands("-c a.cpp")
    assert "-DON_device" in device and "-DON_host" not in device
    assert "-DON_host" in host and "-DON_device" not in host
    shim.build("-c a.cpp")
    assert "-DON_device" in computecpp.arguments()


def test_a_missing_device_compiler(shim: Driver) -> None:
    result = shim.run("-c a.cpp", env={"CCSHIM_COMPUTECPP": "absent-compute++"})
    [line] = own_lines(result)
    assert result.exit != 0 and "absent-compute++" in line
