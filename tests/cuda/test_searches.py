"""Which of nvcc's programs PATH decides."""

from support.drivers import Driver
from support.machine import tool
from support.sandbox import Sandbox


def test_only_programs_found_on_path_depend_on_it(box: Sandbox, nvcc: Driver) -> None:
    box.mkdir("first", "later")
    box.env |= box.path_with("first")
    assert nvcc.build("-cubin k.cu") == {"miss": 1}
    box.script("later/ptxas", "exit 1")
    later = box.path_with("later")
    assert nvcc.build("-cubin k.cu", env=later) == {"hit": 1}
    box.script("later/gcc", f'exec {tool("gcc")} "$@"')
    assert nvcc.build("-cubin k.cu", env=later) == {"miss": 1}
