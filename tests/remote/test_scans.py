"""Finding a step's inputs cheaply, without changing what the compiler then sees."""

import os

import pytest

from remote.messages import digest_of
from remote.proxy import Proxy
from remote.team import Machine, Team
from support.pipes import INCLUSIONS

pytestmark = pytest.mark.slow


@pytest.fixture
def laptop(team: Team, proxy: Proxy) -> Machine:
    return team.machine(proxy, remote_exec="on")


def test_a_header_that_a_systems_macro_chooses(laptop: Machine, proxy: Proxy) -> None:
    """The first step finds that the shallow scan will not do, and the next does not try it."""
    laptop.write("chosen.h", '#include "v.h"\n')
    for name, executions in (("b", 2), ("c", 3)):
        text = f'#include <stdio.h>\n#ifdef EOF\n#include "chosen.h"\n#endif\nint {name} = V;\n'
        laptop.write(f"{name}.c", text)
        laptop.expect("remote run", f"gcc -c {name}.c")
        assert len(proxy.seen("Execute")) == executions


def test_a_header_that_only_the_systems_includes(laptop: Machine) -> None:
    laptop.write(
        "own/stddef.h", "#include_next <stddef.h>\nstatic int own __attribute__((used));\n"
    )
    laptop.expect("remote run", "gcc -Iown -c a.c")


def test_a_source_that_needs_the_systems_macros_to_be_scanned(
    laptop: Machine, proxy: Proxy
) -> None:
    laptop.write("a.c", '#include <stdio.h>\n#if __GLIBC_PREREQ(2, 3)\n#include "v.h"\n#endif\n')
    laptop.expect("remote run")
    assert len(proxy.seen("Execute")) == 1


def test_a_file_named_like_a_systems_header_is_not_sent(laptop: Machine, proxy: Proxy) -> None:
    program = laptop.write("cstddef", "a program of the user's\n").read_bytes()
    laptop.write("a.cc", "#include <cstddef>\n")
    laptop.expect("remote run", "g++ -c a.cc")
    assert digest_of(program).hash not in proxy.uploads()


def test_a_scan_leaves_standard_input_to_the_compiler(laptop: Machine, cc: str) -> None:
    laptop.write("a.c", '#include "/dev/stdin"\nint v = V;\n')
    laptop.same_as_bare(f"{cc} -c a.c", stdin="#define V 3\n")


def test_a_scan_leaves_a_named_pipe_to_the_compiler(laptop: Machine) -> None:
    os.mkfifo(laptop.work / "pipe.h")
    laptop.start(["sh", "-c", "echo 'int piped;' >pipe.h"])
    laptop.compile("gcc -include pipe.h -c a.c", timeout=20)
    assert "piped" in laptop.prepare("nm a.o")


@pytest.mark.parametrize("way", ["plain", "by a macro", "by the system's header"])
def test_a_scan_leaves_an_included_pipe_to_the_compiler(laptop: Machine, way: str) -> None:
    INCLUSIONS[way].check(laptop)
