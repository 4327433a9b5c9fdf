"""The built-in rules for nvcc."""

import shlex

import pytest

from support.drivers import Driver
from support.machine import tool
from support.rules import NOTE, fired, note_after, own_lines, rejected
from support.sandbox import Sandbox

OLD_GPU = "-gencode arch=compute_35,code=sm_35"
NEW_GPU = "-gencode arch=compute_80,code=sm_80"
GCC_FLAGS = ["-fPIC", "-Wall", "-pthread", "-iquote .", "-Wl,-z,now", "-Os", "-std=gnu++17"]


@pytest.fixture
def new_gcc(box: Sandbox) -> str:
    """A host compiler that says it is gcc 99."""
    box.script("new/g++", f'exec {shlex.quote(tool("g++"))} -U__GNUC__ -D__GNUC__=99 "$@"')
    return "new/g++"


@pytest.mark.parametrize("flag", [*GCC_FLAGS, "-x cuda"])
def test_a_gcc_flag_is_forwarded(box: Sandbox, nvcc: Driver, flag: str) -> None:
    rejected(box, f"nvcc {flag} --dryrun -c k.cu")
    assert fired(box, f"nvcc {flag} -c k.cu") == ["nvcc-host-flags"]
    nvcc.build(f"{flag} --dryrun -c k.cu")


def test_nvccs_own_flags_are_left_alone(box: Sandbox, toolkit: None) -> None:
    flags = "-Xcompiler -fPIC -Werror all-warnings -ftz=true -fmad=false -m64 -g -G -O2 -Wreorder"
    assert not fired(box, f"nvcc {flags} {NEW_GPU} -c k.cu")


def test_forwarded_flags_take_effect(box: Sandbox, nvcc: Driver) -> None:
    box.write("k.cu", "int compare(int a, unsigned b) { return a < b; }\n")
    result = nvcc.run(f"{' '.join(GCC_FLAGS)} -Werror -c k.cu")
    assert result.exit != 0 and "-Werror=sign-compare" in result.stderr


@pytest.mark.long
def test_linker_flags_take_effect(box: Sandbox, nvcc: Driver) -> None:
    box.write("main.cc", "int main() {}\n")
    nvcc.build("main.cc -Wl,-rpath,/opt/example,-z,now -o app")
    assert "/opt/example" in box.prepare("readelf -d app")


def test_a_lost_architecture_is_dropped_with_a_warning(box: Sandbox, nvcc: Driver) -> None:
    command = f"{OLD_GPU} {NEW_GPU} -c k.cu"
    rejected(box, f"nvcc {command}")
    nvcc.warm(command, "k.o")
    [line] = nvcc.last.stderr.splitlines()
    assert line.startswith("ccshim: warning: ") and "35" in line
    assert b"sm_80" in box.read("k.o")


def test_a_lost_architecture_in_tensorflows_spelling(shim: Driver) -> None:
    [command] = shim.commands("-x cuda --cuda-gpu-arch=sm_35 --cuda-gpu-arch=sm_80 -c k.cu")
    assert [word for word in command if "gencode" in word] == [
        "-gencode=arch=compute_80,code=sm_80"
    ]


def test_a_lost_architecture_in_an_options_file(box: Sandbox, nvcc: Driver) -> None:
    box.write("options", f"{OLD_GPU} {NEW_GPU}\n")
    nvcc.build("--options-file options --dryrun -c k.cu")
    assert len(own_lines(nvcc.last)) == 1


@pytest.mark.parametrize("flag", [OLD_GPU, "-arch=sm_35"])
def test_the_only_architecture_is_explained(box: Sandbox, toolkit: None, flag: str) -> None:
    assert "80" in note_after(box, f"nvcc {flag} -c k.cu")


def test_a_host_compiler_that_is_too_new_is_explained(
    box: Sandbox, toolkit: None, new_gcc: str
) -> None:
    assert "-ccbin" in note_after(box, f"nvcc -ccbin {new_gcc} -c k.cu")


def test_a_supported_fallback_stands_in(box: Sandbox, nvcc: Driver, new_gcc: str) -> None:
    box.env["CCSHIM_FALLBACK"] = "g++"
    for _ in range(2):
        box.remove("k.o")
        nvcc.build(f"-ccbin {new_gcc} -c k.cu")
        [line] = nvcc.last.stderr.splitlines()
        assert own_lines(nvcc.last) == [line] and "g++" in line
        assert box.exists("k.o")
    assert box.counts().get("hit") == 1


@pytest.mark.long
def test_a_fallback_that_is_too_new_is_passed_over(
    box: Sandbox, nvcc: Driver, new_gcc: str
) -> None:
    other = box.write("other/g++", box.read(new_gcc), 0o755)
    result = nvcc.run(f"-ccbin {new_gcc} -c k.cu", env={"CCSHIM_FALLBACK": str(other)})
    assert result.exit != 0 and own_lines(result)[-1].startswith(NOTE)
    nvcc.build(f"-ccbin {new_gcc} -c k.cu", env={"CCSHIM_FALLBACK": f"{other} g++"})


def test_rules_can_be_turned_off(box: Sandbox, toolkit: None) -> None:
    box.same_as_bare("nvcc -fPIC -c k.cu", fails=True, env={"CCSHIM_MEND": "off"})
