"""The next build does not fail first, and no one gets a remedy who has not asked for it."""

import shutil

import pytest

from fallback.attempts import attempts
from remedy.samples import NEEDS_LIBM, UNUSED, WERROR, fails_untouched, remedy_of
from support.rules import own_lines
from support.sandbox import Sandbox

pytestmark = pytest.mark.usefixtures("relaxed", "observer")

CHANGE = "added -Wno-error=unused-variable"


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("a.c", '#include "a.h"\nint g(int n) { return 3 * n; }\n')
    box.write("a.h", UNUSED)


def test_the_next_build_runs_no_compiler(box: Sandbox, cc: str) -> None:
    command = "$CC -Wall -Werror -c a.c"
    first, compilers = attempts(box, command)
    assert first.exit == 0 and len(compilers) > 1 and "error:" not in first.stderr
    made = box.read("a.o")
    box.remove("a.o")
    assert attempts(box, command) == (first, [])
    assert box.read("a.o") == made and box.counts() == {"miss": 1, "hit": 1}


def test_an_edited_source_does_not_fail_first(box: Sandbox) -> None:
    assert remedy_of(box, WERROR) == CHANGE
    box.write("a.c", '#include "a.h"\nint g(int n) { return 4 * n; }\n')
    result, compilers = attempts(box, WERROR)
    assert (result.exit, compilers) == (0, ["gcc"])
    assert result.stderr.count("warning: unused") == len(own_lines(result)) == 1
    box.remove("a.o")
    assert attempts(box, WERROR) == (result, [])


def test_a_remedy_that_was_needless_is_forgotten(box: Sandbox) -> None:
    assert remedy_of(box, WERROR) == CHANGE
    for number in (1, 2):
        box.write("a.c", f"int g(int n) {{ return n / {number}; }}\n")
        result, compilers = attempts(box, WERROR)
        assert (result.exit, result.stderr, len(compilers)) == (0, "", 3 - number)


def test_an_error_in_an_edited_source_is_untouched(box: Sandbox) -> None:
    assert remedy_of(box, WERROR) == CHANGE
    box.remove("a.o")
    box.write("a.c", "int n = missing;\n")
    fails_untouched(box, WERROR)


def test_what_was_remembered_cuts_no_pointer_short(box: Sandbox) -> None:
    box.write("a.c", "int f(void) { return get(); }\n")
    remedy_of(box, "clang-16 -c a.c")
    box.write("a.c", "char *f(void) { return (char *)get(); }\n")
    for _ in range(2):
        assert box.run(box.launched("clang-16 -c a.c")).exit != 0 and not box.exists("a.o")


def test_a_command_that_now_works_is_left_alone(box: Sandbox) -> None:
    assert remedy_of(box, WERROR) == CHANGE
    box.write("a.h", "int f(void);\n")
    box.remove("a.o")
    box.warm(WERROR)
    box.write("a.h", UNUSED)
    assert remedy_of(box, WERROR) == CHANGE


def test_a_header_that_only_the_failed_run_read(box: Sandbox, gcc15: str) -> None:
    box.write("a.c", '#if __STDC_VERSION__ > 201710L\n#include "a.h"\n#endif\nint n = 1, m;\n')
    box.write("a.h", "typedef int bool;\n")
    assert remedy_of(box, f"{gcc15} -c a.c") == "added -std=gnu17"
    box.write("a.h", "\n")
    assert not own_lines(box.run(box.launched(f"{gcc15} -c a.c")))


def test_werror_still_fails_for_others_who_share_the_cache(box: Sandbox) -> None:
    assert remedy_of(box, WERROR) == CHANGE
    box.remove("a.o")
    for _ in range(2):
        fails_untouched(box, WERROR, env={"CCSHIM_MEND": "on"})
    assert not box.exists("a.o")


def test_a_probe_does_not_get_what_was_remembered(box: Sandbox) -> None:
    assert remedy_of(box, WERROR) == CHANGE
    box.script("configure", f"{box.program} {WERROR}\nexit")
    result = box.run(["./configure"])
    assert result.exit != 0 and not own_lines(result)


def test_a_link_is_remembered(box: Sandbox) -> None:
    box.write("a.c", NEEDS_LIBM)
    box.prepare("gcc -c a.c", "a.o")
    for _ in range(2):
        assert remedy_of(box, "gcc a.o -o program", env={"CCSHIM_MEND": "on"}) == "added -lm"
    assert box.counts() == {"miss": 1, "hit": 1}


def test_the_next_sandbox_of_bazel_hits(box: Sandbox) -> None:
    for number in (1, 2):
        top = f"base/sandbox/linux-sandbox/{number}"
        for name in ("a.c", "a.h"):
            box.symlink(f"{top}/execroot/ws/{name}", box.work / name)
        options = {"cwd": f"{top}/execroot/ws", "env": {"PWD": "/proc/self/cwd"}}
        result, compilers = attempts(box, f"{WERROR} -MD -MF a.d -o a.o", **options)
        assert (result.exit, bool(compilers)) == (0, number == 1)
        shutil.rmtree(box.work / top)


@pytest.mark.parametrize("mode", ["off", "read-only", "refresh", "verify"])
def test_other_modes_of_the_cache(box: Sandbox, mode: str) -> None:
    assert remedy_of(box, WERROR) == CHANGE
    box.remove("a.o")
    result = box.run(box.launched(WERROR), env={"CCSHIM_CACHE": mode})
    assert result.exit == 0 and box.exists("a.o")
    assert result.stderr.count("warning: unused") == len(own_lines(result)) == 1
    assert "error:" not in result.stderr
