"""Ordinary errors are never retried, unless a rule of the user's says how."""

import pytest

from fallback.attempts import CRASHES_WHEN_OPTIMIZED, announcement, attempts, recover, traced
from support.rules import configure, rejected
from support.sandbox import Sandbox
from support.sources import BRANCHES, BROKEN, PLAIN

ORDINARY = {
    "syntax": BROKEN,
    "says crash": "#error internal compiler error: Segmentation fault\n",
    "says killed": "#error Killed signal terminated program cc1\n",
    "says memory": '_Static_assert(0, "LLVM ERROR: out of memory");\n',
    "quotes a crash": "int n = ; /* clang frontend command failed due to signal */\n",
    "missing header": '#include "internal compiler error.h"\n',
}
LOWER = "[rule lower]\nfailure = crash\nreplace = -O2 => -O0\n"
DROP_UNKNOWN = "[rule unknown]\nfailure = error\nmessage = -fno-such-flag\ndrop = -fno-such-flag\n"


@pytest.mark.parametrize("source", ORDINARY.values(), ids=ORDINARY)
def test_an_ordinary_error_is_untouched_and_not_retried(box: Sandbox, cc: str, source: str) -> None:
    configure(box, f"fallback = clang-16 gcc-12\n{LOWER}")
    box.write("a.c", source)
    result, compilers = attempts(box, "$CC -O2 -c a.c")
    assert result == rejected(box, "$CC -O2 -c a.c")
    assert compilers == [cc]


def test_an_ordinary_error_keeps_its_colours(box: Sandbox, cc: str) -> None:
    box.write("a.c", BROKEN)
    box.env |= {"CCSHIM_FALLBACK": "clang-16", "TERM": "xterm"}
    box.same_as_bare("$CC -c a.c", fails=True, columns=80)


def test_optimization_is_lowered_only_by_a_rule(box: Sandbox) -> None:
    box.write("a.c", CRASHES_WHEN_OPTIMIZED + BRANCHES)
    assert box.run(box.launched("clang -O2 -c a.c")).exit != 0

    configure(box, LOWER)
    box.prepare("clang -O0 -c a.c -o expected.o")
    recover(box, "clang -O2 -c a.c")
    assert box.read("a.o") == box.read("expected.o")
    assert box.stats()["fallbacks"] == 1


def test_a_fallback_rule_can_name_a_compiler(box: Sandbox) -> None:
    box.write("a.c", CRASHES_WHEN_OPTIMIZED + PLAIN)
    configure(box, "[rule other]\ncompiler = clang\nfailure = crash\nuse = gcc\n")
    assert "gcc" in recover(box, "clang -O2 -c a.c")


def test_fallback_off_ends_fallback_rules(box: Sandbox) -> None:
    box.write("a.c", CRASHES_WHEN_OPTIMIZED + PLAIN)
    configure(box, f"fallback = off\n{LOWER}")
    result, compilers = attempts(box, "clang -O2 -c a.c")
    assert result.exit != 0 and compilers == ["clang"]


def test_a_flag_is_dropped_when_the_error_matches(box: Sandbox, cc: str) -> None:
    configure(box, DROP_UNKNOWN)
    box.write("a.c", PLAIN)
    result, compilers = attempts(box, "$CC -fno-such-flag -c a.c")
    assert announcement(result) and compilers == [cc, cc]
    assert box.exists("a.o")


def test_the_first_error_stays_hidden_while_inputs_are_hashed(box: Sandbox) -> None:
    """On a busy machine, that may take longer than text is held for a running compiler."""
    configure(box, "[rule lax]\nfailure = error\nmessage = unused\ndrop = -Werror -Wall\n")
    header = box.write("a.h", "static int unused;\n")
    box.write("a.c", '#include "a.h"\n')
    # The compiler itself reads the header with another call.
    slowly = ["-P", str(header), "-einject=pread64,mmap:delay_enter=2500ms:when=1"]
    result, calls = traced(box, slowly, "gcc -Wall -Werror -c a.c")
    assert announcement(result) and "DELAYED" in calls


def test_a_flag_is_kept_when_the_error_is_another(box: Sandbox) -> None:
    configure(box, "[rule lax]\nfailure = error\nmessage = unused variable\ndrop = -Werror\n")
    box.write("a.c", BROKEN)
    result, compilers = attempts(box, "gcc -Werror -c a.c")
    assert (result, compilers) == (rejected(box, "gcc -Werror -c a.c"), ["gcc"])


def test_a_fallback_rule_that_drops_a_flag_spares_probes(box: Sandbox) -> None:
    configure(box, DROP_UNKNOWN)
    box.write("conftest.c", PLAIN)
    box.same_as_bare("gcc -fno-such-flag -c conftest.c", fails=True)
