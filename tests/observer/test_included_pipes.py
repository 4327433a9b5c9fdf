"""ccshim's own runs of the preprocessor leave pipes and terminals to the compile."""

import os
import pty

import pytest

from support.pipes import INCLUSIONS
from support.sandbox import Sandbox


@pytest.mark.parametrize("way", INCLUSIONS)
@pytest.mark.usefixtures("observer")
def test_a_named_pipe_is_read_once(box: Sandbox, way: str) -> None:
    INCLUSIONS[way].check(box)
    assert box.counts() == {"bypass": 1}


def test_a_terminal_is_left_to_the_compile(box: Sandbox) -> None:
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"int typed;\n\x04")
    box.write("a.c", f'#include "{os.ttyname(terminal)}"\n')
    box.compile("gcc -c a.c", env={"CCSHIM_OBSERVER": "compiler"}, timeout=20)
    os.close(keyboard)
    os.close(terminal)
    assert "typed" in box.prepare("nm a.o")


@pytest.mark.usefixtures("observer")
def test_a_pipe_that_is_not_included_costs_no_hit(box: Sandbox) -> None:
    os.mkfifo(box.work / "control")
    box.write("b.h", '#define RANDOM "/dev/urandom"\n')
    box.write("a.c", '#define NAME "b.h"\n#include NAME\nchar *device = RANDOM;\n')
    box.warm("gcc -I. -c a.c")


@pytest.mark.usefixtures("observer")
def test_a_header_that_has_become_a_pipe(box: Sandbox) -> None:
    """With another unused macro, the stored result would need only the preprocessor's word."""
    plain = INCLUSIONS["plain"]
    box.write("a.c", plain.source)
    box.write(plain.pipe, "int stored;\n")
    box.compile("gcc -DUNUSED -c a.c")
    box.remove(plain.pipe)
    plain.check(box)
