"""A compile that warns hits in a second checkout and after a comment edit, and prints what the
compiler would."""

from typing import Any

import pytest

from hits.test_checkouts import ABSOLUTE, TREES, build, check_out
from support.sandbox import Sandbox
from support.toolchains import conda_file

pytestmark = pytest.mark.usefixtures("seccomp")

LONG = pytest.mark.long
WARNS = "int w(void) { int a_variable_that_is_never_used; return 0; }\n"
IN_HEADER = '#include "w.h"\n' + WARNS.replace("w(", "x(")


def warn_in_both(
    box: Sandbox, command: str, source: str = IN_HEADER, trees: Any = TREES, **options: Any
) -> str:
    """The second checkout's outcome. {first} in the source is the first checkout's path."""
    check_out(box, source.replace("{first}", str(box.work / trees[0])), trees)
    for tree in trees:
        box.write(f"{tree}/inc/w.h", '#include "inner.h"\n')
        box.write(f"{tree}/inc/inner.h", WARNS)
    outcomes = [build(box, tree, f"{command} -Wall", **options) for tree in trees]
    assert outcomes[0] == "miss"
    return outcomes[1]


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-fdiagnostics-color=always -Wno-no-such-warning",
        pytest.param("-fdiagnostics-parseable-fixits -Wno-no-such-warning", marks=LONG),
        pytest.param("-g -ffile-prefix-map={root}=.", marks=LONG),
        pytest.param("-fsyntax-only -Qunused-arguments", marks=LONG),
    ],
)
def test_second_checkout(box: Sandbox, cc: str, flags: str) -> None:
    if "-fsyntax-only" in flags:
        command = "$CC -I{root}/inc -fsyntax-only {root}/src/a.c"
    else:
        command = f"{ABSOLUTE} {flags}"
    assert warn_in_both(box, command) == "hit", box.why()


@pytest.mark.parametrize(
    "flags",
    [
        "-fdiagnostics-format=json",
        pytest.param("-fdiagnostics-urls=always -fdiagnostics-color=always", marks=LONG),
        pytest.param("-fno-rtti", marks=LONG),
    ],
)
def test_forms_of_gcc(box: Sandbox, flags: str) -> None:
    assert warn_in_both(box, f"{ABSOLUTE} {flags}") == "hit", box.why()


@LONG
def test_sarif(box: Sandbox) -> None:
    gcc = conda_file("gxx_linux-64", "bin/*-gcc")
    command = ABSOLUTE.replace("$CC", str(gcc)) + " -fdiagnostics-format=sarif-stderr"
    # gcc lists several files in a random order.
    assert warn_in_both(box, command, WARNS) == "hit", box.why()


def test_with_relocate(box: Sandbox, cc: str) -> None:
    check_out(box, WARNS)
    for tree in TREES:
        command = f"$CC -g -Wall -c {box.work}/{tree}/src/a.c"
        options: dict[str, Any] = {"cwd": f"{tree}/build", "env": {"CCSHIM_RELOCATE": "on"}}
        bare = box.run(box.split(command), **options)
        assert box.run(box.launched(command), **options) == bare
    assert box.counts() == {"miss": 1, "hit": 1}, box.why()


@pytest.mark.parametrize(("second", "outcome"), [("two", "hit"), ("a-longer-name", "miss")])
def test_wrapped_lines(box: Sandbox, cc: str, second: str, outcome: str) -> None:
    width = len(str(box.work)) + 50
    command = f"{ABSOLUTE} -fmessage-length={width}"
    assert warn_in_both(box, command, trees=["one", second]) == outcome, box.why()


@LONG
@pytest.mark.parametrize("env", [{}, {"COLUMNS": "90"}])
@pytest.mark.parametrize("compiler", ["gcc", "clang-14", "clang-16", "21"])
def test_on_a_terminal(box: Sandbox, compiler: str, env: dict[str, str]) -> None:
    if compiler == "21":
        compiler = f"{conda_file('clangxx', 'bin/clang')}"
    warn_in_both(box, ABSOLUTE.replace("$CC", compiler), columns=90, env={"TERM": "xterm", **env})


@LONG
@pytest.mark.parametrize("trees", [("one", "with space"), ("with space", "two"), ("one", "é")])
def test_awkward_names(box: Sandbox, cc: str, trees: tuple[str, str]) -> None:
    assert warn_in_both(box, ABSOLUTE, trees=trees) == "hit" or "é" in trees, box.why()


@pytest.mark.parametrize(
    "source",
    [
        "int w(void) { const char *unused = 0; return 0; } /* from {first}/src/a.c:1 */\n",
        '#pragma message "{first}/src/a.c:1"\n',
        pytest.param("#pragma message P\n", marks=LONG),
        pytest.param('#pragma message "(lambda at " R "/src/a.c:1"\n', marks=LONG),
        pytest.param("#pragma message __FILE__\n", marks=LONG),
        pytest.param('#line 1 "{first}/src/a.c"\n' + WARNS, marks=LONG),
    ],
)
def test_path_in_the_users_own_text(box: Sandbox, cc: str, source: str) -> None:
    first = box.work / TREES[0]
    halves = f'"{first.parent}/" "{first.name}"'
    defines = f"'-DP=\"{first}/src/a.c:1\"'" if " P" in source else ""
    source = source.replace(" R ", f" {halves} ")
    assert warn_in_both(box, f"{ABSOLUTE} {defines}", source) == "miss"


def test_lambda_in_a_message(box: Sandbox) -> None:
    source = "template <class T> int f(T) { int unused; return 0; }\nint i = f([] {});\n"
    command = ABSOLUTE.replace("$CC", "clang++ -x c++")
    assert warn_in_both(box, command, source) == "hit", box.why()


def test_an_error(box: Sandbox, cc: str) -> None:
    command = f"{ABSOLUTE} -Werror -ffile-prefix-map={{root}}=."
    assert warn_in_both(box, command, fails=True) == "hit" or cc == "clang", box.why()


CALL = "int f(int);\nint g(void) { /* %s */\n    return f(1) + /* %s */\n       (1 << 40);\n}\n%s"


def test_comment_edit_beside_a_warning(box: Sandbox, cc: str) -> None:
    box.write("a.c", CALL % ("a", "b", ""))
    assert box.outcome("$CC -c a.c") == "miss"
    box.write("a.c", CALL % ("edited", "too", "// and added\n"))
    assert box.outcome("$CC -c a.c") == "hit", box.why()
    box.write("a.c", CALL.replace("40);", "40); // new") % ("a", "b", ""))
    assert box.outcome("$CC -c a.c") == "miss"
    assert "on a line that a warning quotes" in box.why()


@pytest.mark.parametrize(
    "flags", ["", pytest.param("-fno-diagnostics-show-line-numbers", marks=LONG)]
)
def test_comment_inside_a_quoted_range(box: Sandbox, flags: str) -> None:
    source = "void f(int a, int b) {\n    a /* %s */\n        + b;\n}\n"
    for comment in ("old", "new"):
        box.write("a.c", source % comment)
        assert box.outcome(f"gcc -Wall {flags} -c a.c") == "miss"


@pytest.mark.parametrize("start", ["", '#pragma GCC diagnostic ignored "-Wall"\n'])
def test_warning_about_the_end_of_the_file(box: Sandbox, cc: str, start: str) -> None:
    for rest in ("// a\n", "// a\n// b\n"):
        box.write("a.c", start + rest)
        box.same_as_bare("$CC -pedantic -c a.c")
