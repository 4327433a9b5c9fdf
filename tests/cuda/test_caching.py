"""nvcc's own command line: what is cached, and what a result depends on."""

import shlex

import pytest

from cuda.sources import KERNEL, TWO_GPUS, write_project
from support.drivers import Driver
from support.machine import tool
from support.sandbox import Sandbox

VALUE = "__global__ void kernel(int *out) { *out = V; }\n"


@pytest.mark.parametrize(
    "kind", ["ptx", *(pytest.param(k, marks=pytest.mark.long) for k in ("cubin", "fatbin"))]
)
def test_device_outputs(box: Sandbox, nvcc: Driver, kind: str) -> None:
    nvcc.warm(f"-{kind} k.cu", f"k.{kind}")
    box.prepare(f"nvcc -{kind} k.cu -o bare")
    assert box.read(f"k.{kind}") == box.read("bare")


def test_an_options_file_is_an_input(box: Sandbox, shim: Driver) -> None:
    box.write("k.cu", VALUE)
    box.write("options", "-DV=1234\n")
    shim.warm("--options-file options -ptx k.cu", "k.ptx")
    box.write("options", "-DV=5678\n")
    assert shim.build("--options-file options -ptx k.cu") == {"miss": 1}
    assert b"5678" in box.read("k.ptx")


@pytest.mark.long
@pytest.mark.parametrize("name", ["NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS"])
def test_flags_from_the_environment(box: Sandbox, nvcc: Driver, name: str) -> None:
    box.write("k.cu", VALUE)
    for value in ("1234", "5678"):
        assert nvcc.build("-ptx k.cu", env={name: f"-DV={value}"}) == {"miss": 1}
        assert value.encode() in box.read("k.ptx")


@pytest.mark.long
def test_the_host_compiler_is_an_input(box: Sandbox, nvcc: Driver) -> None:
    box.write("k.cu", VALUE)
    for value in ("1234", "5678"):
        box.script("host/g++", f'exec {shlex.quote(tool("g++"))} -DV={value} "$@"')
        nvcc.warm("-ccbin host/g++ -ptx k.cu", "k.ptx")
        assert value.encode() in box.read("k.ptx")


@pytest.mark.long
def test_a_new_header_earlier_on_the_path(box: Sandbox, nvcc: Driver) -> None:
    box.write("k.cu", f"#include <v.h>\n{VALUE}")
    box.mkdir("first")
    box.define("second/v.h", 1234)
    nvcc.warm("-Ifirst -Isecond -ptx k.cu", "k.ptx")
    box.define("first/v.h", 5678)
    assert nvcc.build("-Ifirst -Isecond -ptx k.cu") == {"miss": 1}
    assert b"5678" in box.read("k.ptx")


@pytest.mark.long
@pytest.mark.parametrize("flags", ["--objdir-as-tempdir", "--threads 2", "-G -g", "-MMD"])
def test_temporary_files_do_not_prevent_hits(box: Sandbox, nvcc: Driver, flags: str) -> None:
    nvcc.warm(f"{TWO_GPUS} {flags} -c k.cu", "k.o")
    assert not list(box.tmp.iterdir())


@pytest.mark.long
def test_a_hit_repeats_warnings(box: Sandbox, nvcc: Driver) -> None:
    box.write("k.cu", "__global__ void kernel() { int idle; }\n")
    nvcc.warm("-c k.cu", "k.o")
    assert "idle" in nvcc.last.stderr


def test_an_error_is_nvccs(box: Sandbox, toolkit: None) -> None:
    box.write("k.cu", f"#error broken\n{KERNEL}")
    box.same_as_bare("nvcc -c k.cu", fails=True)


@pytest.mark.long
def test_the_dependency_file_takes_no_second_run(box: Sandbox, shim: Driver) -> None:
    write_project(box)
    calls = box.root / "calls"
    box.script("logged/nvcc", f'echo "$@" >>{calls}\nexec {shlex.quote(tool("nvcc"))} "$@"')
    box.env["CCSHIM_NVCC"] = str(box.work / "logged/nvcc")
    shim.build("-x cuda -MD -MF value.d -c value.cu -o value.o")
    assert calls.read_text().count("value.cu") == 1
    assert b"host.h" in box.read("value.d")
