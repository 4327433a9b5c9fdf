"""Steps that seem to share a result and do not, and some that seem not to and do."""

import pytest

from support.machine import NOBODY
from support.sandbox import Sandbox
from support.sources import PLAIN, WARNS

pytestmark = pytest.mark.usefixtures("seccomp")

OPTIMIZABLE = """\
void f(int *restrict a, int *restrict b, int n) { for (int i = 0; i < n; i++) a[i] += b[i]; }
int g(int *a, float *b) { *a = 1; *b = 2; return *a; }
"""


@pytest.mark.parametrize(
    ("compiler", "first", "second"),
    [
        ("clang", "-fno-tree-vectorize", "-O2"),
        ("clang", "-fno-strict-aliasing", "-Ofast"),
        ("gcc -g", "-fuse-ld=gold", "-fPIC"),
    ],
)
def test_order_that_matters(box: Sandbox, compiler: str, first: str, second: str) -> None:
    box.write("a.c", OPTIMIZABLE)
    assert box.outcome(f"{compiler} -c a.c {first} {second}") == "miss"
    assert box.outcome(f"{compiler} -c a.c {second} {first}") == "miss"


@pytest.mark.parametrize(
    "command",
    [
        "gcc -ffile-prefix-map={0}=. -MM {0}/a.c",
        "gcc -ffile-prefix-map={0}=. -MD -MT x -MQ y -c {0}/a.c",
        "clang -ffile-prefix-map={0}=. -E {0}/a.c",
        "arm-linux-gnueabihf-gcc -S -fsanitize=undefined {0}/a.c",
    ],
)
@pytest.mark.parametrize("stem", ["with space", "josé", "long" * 20])
def test_path_in_text_is_escaped_or_split(box: Sandbox, command: str, stem: str) -> None:
    for tree in (f"{stem}1", f"{stem}2"):
        box.write(f"{tree}/a.c", "int f(int *p, int x) { return *p + x; }\n")
        assert box.outcome(command.format(f"'$WORK/{tree}'"), cwd=tree) == "miss"


def test_pragma_makes_comments_matter(box: Sandbox) -> None:
    text = '#pragma clang diagnostic error "-Wdocumentation"\n/** \\param %s ok */\nint f(int x);\n'
    box.write("a.c", text % "x")
    box.same_as_bare("clang -c a.c")
    box.write("a.c", text % "y")
    assert box.outcome("clang -c a.c", fails=True) == "miss"


@pytest.mark.parametrize(("command", "seed"), [("clang -c a.s", "1"), ("gcc -c a.c", "")])
def test_seed_that_draws_a_diagnostic(box: Sandbox, command: str, seed: str) -> None:
    box.write("a.c", PLAIN)
    box.write("a.s", ".byte 1\n")
    box.same_as_bare(command)
    assert box.outcome(f"{command} -frandom-seed={seed}", fails=None) == "miss"


def test_pasted_macro_in_a_pragma(box: Sandbox) -> None:
    box.write(
        "a.c",
        "#define JOIN(a, b) a##b\n#pragma pack(JOIN(WID, TH))\n"
        "int size = sizeof(struct { char c; int i; });\n",
    )
    assert [box.outcome(f"clang -DWIDTH={width} -c a.c") for width in (1, 2)] == ["miss", "miss"]


def test_script_that_reads_the_shells_clock(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.write("cc", '#!/bin/bash\nexec gcc -DNOW=$EPOCHSECONDS "$@"\n', 0o755)
    assert box.outcome("./cc -c a.c") == "bypass"


def test_path_has_a_folder_in_each_checkout(box: Sandbox, cc: str) -> None:
    outcomes = []
    for tree in ("one", "two"):
        box.write(f"{tree}/a.c", PLAIN)
        box.mkdir(f"{tree}/bin")
        outcomes.append(box.outcome("$CC -c a.c", cwd=tree, env=box.path_with(f"{tree}/bin")))
    assert outcomes == ["miss", "hit"], box.why()


def test_path_had_a_folder_that_is_now_private(box: Sandbox, cc: str) -> None:
    box.write("a.c", PLAIN)
    box.mkdir("private/bin")
    box.become(NOBODY)
    box.same_as_bare("$CC -c a.c", env=box.path_with("private/bin"))
    (box.work / "private").chmod(0)
    assert box.outcome("$CC -c a.c") == "hit", box.why()


def test_warnings_serve_a_merged_stream(box: Sandbox, cc: str) -> None:
    box.write("a.c", WARNS)
    box.same_as_bare("$CC -Wall -c a.c")
    assert box.outcome("$CC -Wall -c a.c", via=["sh", "-c", '"$@" 2>&1', "sh"]) == "hit"


def test_output_is_also_an_input(box: Sandbox) -> None:
    """Each link starts from another a.o, and replaces it."""
    box.write("b.c", "int b;\n")
    box.prepare("clang -c b.c")
    for value in (1, 2):
        box.write("a.c", f"int a{value};\n")
        box.prepare("clang -c a.c")
        box.compile("clang -fuse-ld=lld -r -nostdlib a.o b.o -o a.o")
        assert f" a{value}" in box.prepare("nm a.o")
