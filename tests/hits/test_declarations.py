"""The settings harmless_flags and harmless_programs."""

import pytest

from support.sandbox import Sandbox
from support.sources import PLAIN

pytestmark = pytest.mark.usefixtures("seccomp")

UNKNOWN = "-Xclang -stack-protector -Xclang 1 -Xclang -mrelax-all"


@pytest.fixture(autouse=True)
def checkouts(box: Sandbox) -> None:
    for tree in ("one", "two"):
        box.write(f"{tree}/a.c", PLAIN)


@pytest.mark.parametrize(
    ("command", "declared"),
    [
        (f"clang {UNKNOWN}", "-Xclang -mrelax-all"),
        (f"clang {UNKNOWN}", "-fa, -mrelax-*"),
        ("clang -Xclang -mdebug-pass -Xclang Disabled", "-mdebug-pass"),
        ("gcc -Wa,--hash-size=9,-L", "-Wa,--hash-size=9,-L"),
        ("gcc -fira-verbose=1", "-fira-verbose=*"),
        ("gcc -specs=../my.specs", "-fdump-noaddr"),
    ],
)
def test_a_declared_flag(box: Sandbox, command: str, declared: str) -> None:
    box.write("my.specs", "*cc1:\n+ -fdump-noaddr\n")
    command += " -c a.c"
    env = {"CCSHIM_HARMLESS_FLAGS": declared}
    assert box.outcome(command, cwd="one", env=env) == "miss"
    assert box.outcome(command, cwd="two", env=env) == "hit", box.why()
    assert [box.outcome(command, cwd=tree) for tree in ("one", "two")] == ["miss", "miss"]


def test_a_wildcard_does_not_overrule_the_table(box: Sandbox) -> None:
    box.env["CCSHIM_HARMLESS_FLAGS"] = "-f*"
    for tree in ("one", "two"):
        assert box.outcome("gcc -flto -frandom-seed=1 -c a.c", cwd=tree) == "miss"


@pytest.mark.parametrize("shebang", ["/bin/sh", "/usr/bin/env bash"])
@pytest.mark.parametrize("declared", ["wrap", "$WORK/wrap"])
def test_a_declared_program(box: Sandbox, shebang: str, declared: str) -> None:
    box.write("wrap", f'#!{shebang}\n: "$JOB" $$\nexec gcc "$@"\n', 0o755)
    env = {"CCSHIM_HARMLESS_PROGRAMS": declared.replace("$WORK", str(box.work))}
    assert box.outcome("$WORK/wrap -c a.c", cwd="one", env=env) == "miss"
    assert box.outcome("$WORK/wrap -c a.c", cwd="two", env=env | {"JOB": "2"}) == "hit", box.why()
    assert box.outcome("$WORK/wrap -c a.c", cwd="one") == "bypass"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_compiler_behind_it_may_still_read_the_clock(box: Sandbox, compiler: str) -> None:
    box.script("wrap", f'exec {compiler} "$@"')
    box.write("now.c", "const char *now = __TIME__;\n")
    box.compile("./wrap -c now.c", env={"CCSHIM_HARMLESS_PROGRAMS": "wrap"})
    assert box.bypass_reasons() == ["reads_clock"]


def test_what_a_declared_program_runs_must_be_declared_too(box: Sandbox) -> None:
    box.script("wrap", 'exec "$(dirname "$0")/inner" "$@"')
    box.script("inner", 'exec gcc "$@"')
    for declared, second in [("wrap", "miss"), ("wrap, dirname, inner", "hit")]:
        box.env["CCSHIM_HARMLESS_PROGRAMS"] = declared
        box.compile("$WORK/wrap -c a.c", cwd="one", env={"CCSHIM_CACHE": "refresh"})
        assert box.outcome("$WORK/wrap -c a.c", cwd="two") == second
        box.ccshim("clear")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("harmless_flags = fno-foo", "start with a dash"),
        ("harmless_flags = -*", "a dash and a name"),
        ("harmless_flags = -f*foo", "only at the end"),
        ("harmless_flags = -fa -mllvm", "-mllvm to be followed by"),
        ("harmless_flags = $CFLAGS", "start with a dash"),
        ("harmless_programs = python3 -u", "programs with no arguments"),
        ("harmless_programs = $HOME/wrap", "programs with no arguments"),
    ],
)
def test_a_bad_declaration(box: Sandbox, line: str, expected: str) -> None:
    box.write(".ccshim.conf", line + "\n")
    result = box.ccshim("config")
    assert result.exit == 1
    assert f".ccshim.conf:1: {line.split()[0]} is " in result.stderr
    assert expected in result.stderr
