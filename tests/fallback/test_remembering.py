"""A fallback is remembered while its inputs stand, and only for those who allow it."""

import pytest

from fallback.attempts import (
    CRASHES_CLANG,
    CRASHES_WHEN_OPTIMIZED,
    announcement,
    attempts,
    recover,
)
from support.rules import configure
from support.sandbox import Sandbox
from support.sources import PLAIN

COMMAND = "clang -c a.c"


@pytest.fixture(autouse=True)
def crashing_header(box: Sandbox, default_fallback: None, observer: str) -> None:
    box.write("a.c", '#include "a.h"\n' + PLAIN)
    box.write("a.h", CRASHES_CLANG)
    box.env["CCSHIM_FALLBACK"] = "gcc"


def test_the_next_build_does_not_crash_first(box: Sandbox) -> None:
    line = recover(box, COMMAND)
    box.remove("a.o")
    result, compilers = attempts(box, COMMAND)
    assert (announcement(result), compilers) == (line, [])
    assert box.exists("a.o")


@pytest.mark.parametrize("edited", ["a.c", "a.h"])
def test_the_first_compiler_returns_once_the_input_is_fixed(box: Sandbox, edited: str) -> None:
    recover(box, COMMAND)
    box.remove("a.o")
    box.write(edited, "int fixed;\n")
    box.warm(COMMAND)


def test_a_header_that_only_the_first_compiler_reads_counts(box: Sandbox) -> None:
    box.write("a.c", '#ifdef __clang__\n#include "a.h"\n#endif\n' + PLAIN)
    recover(box, COMMAND)
    box.remove("a.o")
    box.write("a.h", "int fixed;\n")
    box.same_as_bare(COMMAND)


def test_a_header_that_only_the_fallback_reads_counts(box: Sandbox) -> None:
    box.write("a.c", CRASHES_CLANG + '#include "a.h"\n')
    for name in ("old", "new"):
        box.write("a.h", f"int {name};\n")
        recover(box, COMMAND)
        assert box.prepare("nm -j a.o") == name


def test_an_upgraded_compiler_is_tried_again(box: Sandbox) -> None:
    box.write("a.h", f"#if __clang_major__ == 14\n{CRASHES_CLANG}#endif\n")
    box.symlink("bin/clang", box.prepare("which clang-14"))
    recover(box, "bin/clang -c a.c")
    box.remove("a.o")
    box.symlink("bin/clang", box.prepare("which clang-16"))
    box.same_as_bare("bin/clang -c a.c")


@pytest.mark.parametrize("allowed", ["", "off", "clang-16"])
def test_the_result_is_not_served_to_those_who_do_not_allow_it(box: Sandbox, allowed: str) -> None:
    recover(box, COMMAND)
    box.remove("a.o")
    result = box.run(box.launched(COMMAND), env={"CCSHIM_FALLBACK": allowed})
    assert result.exit != 0 and "frontend command failed" in result.stderr
    assert not box.exists("a.o")
    recover(box, COMMAND)


def test_the_fallback_called_directly_says_nothing(box: Sandbox) -> None:
    recover(box, COMMAND)
    box.remove("a.o")
    box.same_as_bare("gcc -c a.c")


def test_a_remembered_fallback_ends_with_its_rule(box: Sandbox) -> None:
    del box.env["CCSHIM_FALLBACK"]
    box.write("a.h", CRASHES_WHEN_OPTIMIZED)
    configure(box, "[rule lower]\nfailure = crash\nreplace = -O2 => -O0\n")
    recover(box, f"{COMMAND} -O2")
    result, compilers = attempts(box, f"{COMMAND} -O2")
    assert announcement(result) and compilers == []
    configure(box, "")
    assert box.run(box.launched(f"{COMMAND} -O2")).exit != 0
