"""`mend = relaxed` retries with the narrowest change. By default there is at most a note."""

import shlex

import pytest

from remedy.samples import (
    LACKS_CSTDINT,
    PROGRAM,
    SAMPLES,
    UNUSED,
    WERROR,
    Sample,
    fails_untouched,
    remedy_of,
)
from support.machine import tool
from support.rules import configure, note_after, own_lines, rejected
from support.sandbox import Sandbox

ADVICE = {"added": "add", "dropped": "drop"}
ORDINARY = {
    "syntax": ("$GCC15 -c a.c", "int f(void) { return 1 }\n"),
    "undeclared variable": ("$GCC15 -c a.c", "int f(void) { return n; }\n"),
    "syntax in C23": ("$GCC15 -c a.c", "bool b;\nint f(void) { return 1 }\n"),
    "too many arguments": ("$GCC15 -c a.c", "int g(void);\nint f(void) { return g(1); }\n"),
    "error beside old C": ("clang-16 -c a.c", "static n;\nint f(void) { return m; }\n"),
    "unknown type": ("g++ -c a.cc", "#include <new>\nWidget w;\n"),
    "member with a known name": ("clang++ -c a.cc", "struct S {} s;\nint n = s.uint8_t;\n"),
    "error that quotes a tag": ("gcc -Werror -c a.c", "#error no [-Werror=shadow]\n"),
}


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
def test_a_broken_build(box: Sandbox, sample: Sample) -> None:
    command = sample.set_up(box)
    if sample.is_plain:
        verb, flag = sample.change.split()[:2]
        note = note_after(box, command)
        assert f"{ADVICE[verb]} {flag}" in note and "mend = relaxed" in note
    else:
        fails_untouched(box, command)
    assert remedy_of(box, command, env={"CCSHIM_MEND": "relaxed"}) == sample.change
    assert box.exists("a.o" if " -c " in command else "a.out")
    assert box.stats()["mended"] == 1


@pytest.mark.parametrize(("command", "text"), ORDINARY.values(), ids=ORDINARY)
def test_an_ordinary_error_is_untouched(box: Sandbox, command: str, text: str) -> None:
    command = Sample(command, text, "").set_up(box)
    for mode in ("on", "relaxed"):
        fails_untouched(box, command, env={"CCSHIM_MEND": mode})


@pytest.mark.parametrize(
    ("command", "text", "reason"),
    [
        ("$GCC15 -c a.c", "char *f(void) { return get(); }\n", "pointer from get"),
        ("clang-16 -c a.c", "char *f(void) {\nget();\nreturn (char *)get(); }\n", "from get"),
        (
            "clang-16 -ferror-limit=1 -c a.c",
            "int f(void) { return get(); }\nint g(void) { return put(); }\n"
            "char *h(void) { return (char *)put(); }\n",
            "pointer from put",
        ),
        ("g++ -c a.cc", "int f(char *p) { return (int)p; }\n", "cut a pointer short"),
        (
            "clang++ -c a.cc",
            "struct S { ~S(); } s;\nvoid g(...);\nvoid f() { g(s); }\n",
            "would abort",
        ),
        (
            "$GCC15 -c a.c",
            "#if __STDC_VERSION__ < 202311L\ntypedef int bool;\n#endif\n"
            "int g();\nint f(void) { return g(1); }\n",
            "another bool",
        ),
    ],
    ids=["implicit", "later use", "past the limit", "cast", "varargs", "bool"],
)
def test_no_remedy_leaves_a_broken_program(
    box: Sandbox, relaxed: None, command: str, text: str, reason: str
) -> None:
    command = Sample(command, text, "").set_up(box)
    for _ in range(2):
        assert reason in note_after(box, command) and not box.exists("a.o")


def test_an_int_holds_a_pointer_on_32_bits(box: Sandbox, relaxed: None) -> None:
    box.write("a.c", "char *f(void) { return get(); }\n")
    fails_untouched(box, "clang-16 -c a.c", env={"CCSHIM_MEND": "on"})
    assert "int-conversion" in remedy_of(box, "clang-16 -m32 -c a.c")


def test_a_misspelled_function_gets_no_note(box: Sandbox, gcc15: str) -> None:
    box.write("a.c", "int total(void);\nint f(void) { return totall(); }\n")
    fails_untouched(box, f"{gcc15} -c a.c")


def test_a_build_inside_a_vendor_folder_is_not_vendored(box: Sandbox) -> None:
    box.write("vendor/project/a.c", UNUSED)
    fails_untouched(box, "gcc -Wall -Werror -c $WORK/vendor/project/a.c", cwd="vendor/project")


@pytest.mark.parametrize("setting", ["mend = off", "mend = relaxed\ndisable_rules = relaxed-*"])
def test_it_can_be_turned_off(box: Sandbox, setting: str) -> None:
    configure(box, setting)
    fails_untouched(box, SAMPLES["old C in clang"].set_up(box))
    assert "relaxed-warnings" in box.succeed([box.program, "rules"])


def test_gcc_without_its_linker(box: Sandbox, relaxed: None) -> None:
    box.write("a.c", PROGRAM)
    box.prepare("gcc -c a.c", "a.o")
    for name in ("ld", "gcc"):
        box.symlink(f"p/{name}", tool(name))
    env = {"PATH": str(box.work / "p")}
    assert remedy_of(box, "gcc -fuse-ld=gold a.o", env=env) == "dropped -fuse-ld=gold"
    box.succeed(["./a.out"])
    box.symlink("p/ld.gold", tool("ld.gold"))
    box.same_as_bare("gcc -fuse-ld=gold a.o -o gold", env=env)


def test_what_is_left_after_a_remedy_is_named(box: Sandbox, relaxed: None) -> None:
    box.write("a.cc", "#include <new>\nuint8_t tag = 1;\nint n = missing;\n")
    note = note_after(box, "g++ -c a.cc")
    assert "-include cstdint" in note and "a.cc:3:9: error: 'missing'" in note


@pytest.mark.parametrize(
    ("compiler", "start"),
    [
        ("g++", "#define _GLIBCXX_DEBUG 1"),
        ("arm-linux-gnueabihf-g++", '#include "config.h"'),
    ],
)
def test_no_header_is_put_before_macros_that_change_types(
    box: Sandbox, relaxed: None, compiler: str, start: str
) -> None:
    box.write("config.h", "#define _FILE_OFFSET_BITS 64\n")
    box.write("a.cc", f"{start}\n#include <new>\nuint8_t tag;\n")
    fails_untouched(box, f"{compiler} -c a.cc")
    box.write("a.cc", "#include <new>\nuint8_t tag;\n")
    assert remedy_of(box, f"{compiler} -c a.cc") == "added -include cstdint"


@pytest.mark.parametrize(
    "script",
    [
        "cp a.c conftest.c && $CC -c conftest.c",
        "$CC -c a.c -o $NULL",
        "$CC -x c -c - -o t.o <main.c",
        "$CC -c main.c 2>$NULL",
        "./configure",
    ],
)
def test_a_probe_hears_no(box: Sandbox, relaxed: None, script: str) -> None:
    box.write("a.c", UNUSED)
    box.write("main.c", "int main(void) { int unused; return 0; }\n")
    box.write("long.c", f"/* {'.' * 3000} */\n{UNUSED}")
    box.script("configure", "$CC -c long.c\nexit")
    box.write("outer.sh", f"{script}\nexit\n")
    env = {"CC": f"{box.program} gcc -Wall -Werror", "NULL": str(box.work / box.null_device())}
    result = box.run(["sh", "outer.sh"], env=env)
    assert result.exit != 0 and not own_lines(result)


@pytest.mark.parametrize("compiler", ["gcc", "clang", "clang -fmessage-length=40"])
def test_on_a_terminal(box: Sandbox, relaxed: None, compiler: str) -> None:
    box.write("a.c", UNUSED)
    box.env["TERM"] = "xterm"
    result = box.run(box.launched(f"{compiler} -Wall -Werror -c a.c"), columns=60)
    assert result.exit == 0 and "\x1b[" in result.stderr and "warning" in result.stderr
    assert result.stderr.count("added -Wno-error=unused-variable ") == 1


def test_errors_that_were_shown_already(box: Sandbox, relaxed: None) -> None:
    box.write("a.c", UNUSED)
    # It waits until its errors have been passed on.
    wait = "while ! grep -q error: log; do sleep 0.3; done; exit 1"
    box.script("cc", f'gcc "$@" || {{ {wait}; }}')
    with (box.work / "log").open("wb") as log:
        assert box.run(box.launched("./cc -Wall -Werror -c a.c"), stderr=log).exit == 0
    text = box.read("log").decode()
    assert text.count("error: unused") == text.count("warning: unused") == 1
    assert text.endswith("(mend = relaxed); ignore the errors above\n") and box.exists("a.o")


def test_a_source_on_stdin_and_output_on_stdout(box: Sandbox, relaxed: None) -> None:
    with box.write("a.c", f"{UNUSED}int g(int n) {{ return 3 * n; }}\n").open("rb") as source:
        process = box.start(box.launched("gcc -Wall -Werror -x c -S - -o a.s"), stdin=source)
        assert box.finish(process).exit == 0
    assert box.compile("gcc -Wall -Werror -S a.c -o -").count("\ng:") == 1
    assert b"\ng:" in box.read("a.s")


def test_a_response_file(box: Sandbox, relaxed: None) -> None:
    box.write("a b.cc", LACKS_CSTDINT.replace("<iostream>", "<new>").replace("<vector>", "<new>"))
    box.write("flags", "-c 'a b.cc' -o 'a b.o'\n")
    assert remedy_of(box, "g++ @flags") == "added -include cstdint"
    assert box.exists("a b.o")


def test_the_users_own_rule_comes_first(box: Sandbox, relaxed: None) -> None:
    configure(box, "[rule lax]\nfailure = error\ndrop = -Werror\n")
    box.write("a.c", UNUSED)
    assert "by rule lax" in remedy_of(box, WERROR)


@pytest.mark.usefixtures("seccomp")
@pytest.mark.parametrize(
    ("flags", "text", "change"),
    [
        ("-Werror all-warnings", "__global__ void k() { int unused; }\n", "-diag-suppress=177"),
        pytest.param(
            "-Xcompiler -Wall,-Werror",
            "int less(int a, unsigned b) { return a < b; }\n",
            "-Xcompiler=-Wno-error=sign-compare",
            marks=pytest.mark.long,
        ),
        pytest.param("", "std::optional<int> n;\n", "-include optional", marks=pytest.mark.long),
    ],
    ids=["device", "host", "header"],
)
def test_nvcc(box: Sandbox, relaxed: None, flags: str, text: str, change: str) -> None:
    box.write("k.cu", text)
    for _ in range(2):
        assert remedy_of(box, f"nvcc {flags} -c k.cu") == f"added {change}"
    assert box.counts() == {"miss": 1, "hit": 1}


def test_a_host_compiler_too_new_for_nvcc(box: Sandbox, relaxed: None) -> None:
    box.write("k.cu", "__global__ void k(int *p) { *p = 1; }\n")
    box.script("new/g++", f'exec {shlex.quote(tool("g++"))} -U__GNUC__ -D__GNUC__=99 "$@"')
    command = "nvcc -ccbin new/g++ -ptx k.cu"
    rejected(box, command)
    assert remedy_of(box, command).startswith("used -ccbin /")
    assert b".entry" in box.read("k.ptx")


def test_a_host_compiler_for_another_target_is_not_replaced(box: Sandbox, relaxed: None) -> None:
    box.write("k.cu", "")
    answer = '[ "$1" = -dumpmachine ] && echo aarch64-linux-gnu && exit'
    box.script("new/g++", f'{answer}\nexec {tool("g++")} -U__GNUC__ -D__GNUC__=99 "$@"')
    assert "too new" in note_after(box, "nvcc -ccbin new/g++ -ptx k.cu")
