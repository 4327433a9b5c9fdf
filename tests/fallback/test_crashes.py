"""A crash goes down the user's fallback compilers, and nowhere without them."""

import shlex

import pytest

from fallback.attempts import CRASHES_CLANG, announcement, attempts, crasher, recover
from support.rules import NOTE, configure, own_lines, rejected
from support.sandbox import Sandbox
from support.sources import BROKEN, PLAIN
from support.toolchains import conda_file

GCC_CRASH = "internal compiler error: in dependent_type_p"
CRASHING_GCC = "g++ -std=c++20 -c a.cpp"
MOST_ATTEMPTS = 8


@pytest.fixture(autouse=True)
def sources(box: Sandbox) -> None:
    box.write("a.cpp", crasher("gcc12.cpp"))
    box.write("a.c", CRASHES_CLANG + PLAIN)


@pytest.mark.parametrize(
    ("name", "compiler", "flags", "crash", "fallback"),
    [
        ("clang9.cpp", "clang-9", "-O2", "frontend command failed due to signal", "gcc"),
        ("clang14.cpp", "clang++-14", "-std=c++20", "failed with exit code 139", "clang++-16"),
        ("gcc12.cpp", "g++-12", "-std=c++20", GCC_CRASH, "clang++-16"),
    ],
)
def test_a_real_crasher_compiles_through_a_fallback(
    box: Sandbox, observer: str, name: str, compiler: str, flags: str, crash: str, fallback: str
) -> None:
    if compiler == "clang-9":
        compiler = shlex.quote(str(conda_file("clang", "bin/clang-9")))
    del box.env["LLVM_DISABLE_SYMBOLIZATION"]
    box.write(name, crasher(name))
    arguments = f"{flags} -c {name} -o a.o"
    assert crash in rejected(box, f"{compiler} {arguments}").stderr
    box.prepare(f"{fallback} {arguments}")
    expected = box.read("a.o")

    box.env["CCSHIM_FALLBACK"] = fallback
    box.start_log()
    for _ in range(2):
        box.remove("a.o")
        assert fallback in recover(box, f"{compiler} {arguments}")
        assert box.read("a.o") == expected
    assert (box.counts(), box.stats()["fallbacks"]) == ({"miss": 1, "hit": 1}, 2)
    assert [fallback in call["fallback"] for call in box.log()] == [True, True]


@pytest.mark.parametrize("fallback", ["", "off"])
def test_without_a_fallback_no_other_compiler_runs(box: Sandbox, fallback: str) -> None:
    box.env["CCSHIM_FALLBACK"] = fallback
    result, compilers = attempts(box, CRASHING_GCC)
    assert (result.exit, set(compilers)) == (1, {"g++"})
    assert GCC_CRASH in result.stderr and not box.exists("a.o")
    if fallback == "off":
        assert (own_lines(result), compilers) == ([], ["g++"])
    else:
        (note,) = own_lines(result)
        assert note.startswith(NOTE) and result.stderr.endswith(note + "\n")
        assert "clang++" in note and "fallback" in note.lower()


def test_fallbacks_are_tried_in_order_until_one_works(box: Sandbox) -> None:
    box.env["CCSHIM_FALLBACK"] = "absent-cc clang-16 gcc arm-linux-gnueabihf-gcc"
    result, compilers = attempts(box, "clang-14 -c a.c")
    assert "gcc" in announcement(result)
    assert compilers == ["clang-14", "clang-16", "gcc"]
    assert sum(box.counts().values()) == 1


def test_flags_are_mended_for_each_compiler(box: Sandbox) -> None:
    configure(
        box,
        """
        fallback = clang++-16
        [rule for-gcc]
        compiler = gcc
        add = -fconserve-stack -DFIRST
        [rule for-clang]
        compiler = clang
        add = -DSECOND
        """,
    )
    check = "#if defined __clang__ && (defined FIRST || !defined SECOND)\n#error\n#endif\n"
    box.write("a.cpp", check + crasher("gcc12.cpp"))
    recover(box, f"{CRASHING_GCC} -fno-canonical-system-headers -pass-exit-codes")


@pytest.mark.parametrize(
    ("command", "fallback"),
    [
        ("clang -Wthread-safety -fcolor-diagnostics -ferror-limit=5 -Werror -c a.c", "gcc"),
        (f"{CRASHING_GCC} -Wno-maybe-uninitialized -fno-lifetime-dse -Werror", "clang++-16"),
    ],
)
def test_tuning_flags_do_not_stop_a_fallback(box: Sandbox, command: str, fallback: str) -> None:
    rejected(box, f"{fallback} {command.partition(' ')[2]}")
    recover(box, command, env={"CCSHIM_FALLBACK": fallback})


def test_a_fallback_writes_every_output_and_its_own_warnings(box: Sandbox) -> None:
    box.write("a.c", '#warning careful\n#include "a.h"\n')
    box.write("a.h", CRASHES_CLANG + PLAIN)
    expected = box.effects(box.split("gcc -MD -c a.c"))
    box.env["CCSHIM_FALLBACK"] = "gcc"
    for _ in range(2):
        with box.watch(clean=True) as files:
            result = box.run(box.launched("clang -MD -c a.c"))
        assert files == {key: expected[key] for key in ("file a.o", "file a.d")}
        (line,) = own_lines(result)
        assert result.stderr.replace(line + "\n", "") == expected["stderr"]


def test_a_fallback_for_another_target_is_not_used(box: Sandbox) -> None:
    box.env["CCSHIM_FALLBACK"] = "arm-linux-gnueabihf-gcc"
    assert box.run(box.launched("clang -c a.c")).exit != 0
    assert not box.exists("a.o")


def test_a_cross_compile_keeps_its_target(box: Sandbox) -> None:
    box.env["CCSHIM_FALLBACK"] = "clang++-16"
    result = box.run(box.launched("arm-linux-gnueabihf-g++ -std=c++20 -c a.cpp"))
    assert result.exit != 0 or "ARM" in box.prepare("readelf -h a.o")


def test_a_call_that_is_not_cached_falls_back_too(box: Sandbox) -> None:
    box.env |= {"CCSHIM_FALLBACK": "gcc", "CCSHIM_CACHE": "off"}
    recover(box, "clang -c a.c")
    assert box.exists("a.o")


def test_source_on_stdin_is_never_compiled_as_empty(box: Sandbox) -> None:
    box.env["CCSHIM_FALLBACK"] = "gcc"
    result = box.run(box.launched("clang -xc -c - -o a.o"), stdin=CRASHES_CLANG + PLAIN)
    assert result.exit != 0 or " T f" in box.prepare("nm a.o")


def test_output_of_the_crashed_attempt_is_not_kept(box: Sandbox) -> None:
    box.env["CCSHIM_FALLBACK"] = "clang++-16"
    result = box.run(box.launched("g++ -std=c++20 -S a.cpp -o -"))
    if result.exit == 0:
        assert result.stdout.strip() == box.prepare("clang++-16 -std=c++20 -S a.cpp -o -")
    else:
        assert GCC_CRASH in result.stderr


@pytest.mark.parametrize(
    "for_clang", [CRASHES_CLANG, f"#ifdef __clang__\n{BROKEN}#endif\n"], ids=["crash", "error"]
)
def test_if_all_fail_the_first_error_is_shown(box: Sandbox, for_clang: str) -> None:
    box.write("a.cpp", for_clang + crasher("gcc12.cpp"))
    box.env["CCSHIM_FALLBACK"] = "clang++-14 clang++-16"
    for _ in range(2):
        result = box.run(box.launched(CRASHING_GCC))
        assert result.exit == 1 and result.stderr.count(GCC_CRASH) == 1
        assert "frontend command" not in result.stderr and "error generated" not in result.stderr
    assert not box.exists("a.o")
    assert (sum(box.counts().values()), box.stats()["fallbacks"]) == (2, 0)


def test_attempts_are_bounded(box: Sandbox) -> None:
    rules = [f"[rule try-{n}]\nfailure = crash\nadd = -DTRY={n}\n" for n in range(12)]
    configure(box, "fallback = clang-16\n" + "".join(rules))
    result, compilers = attempts(box, "clang-14 -fno-crash-diagnostics -c a.c")
    assert result.exit != 0
    assert len(compilers) == MOST_ATTEMPTS
