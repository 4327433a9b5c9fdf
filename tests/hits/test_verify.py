"""`cache = verify` runs the compiler on each hit, and reports the hits that were wrong."""

import pytest

from support.sandbox import Sandbox
from support.sources import BROKEN, INCLUDES_V, MAIN, PLAIN, WARNS

pytestmark = pytest.mark.usefixtures("seccomp")

VERIFY = {"CCSHIM_CACHE": "verify"}


def tally(box: Sandbox) -> tuple[int, int]:
    stats = box.stats()
    return stats["verified"], stats["mismatches"]


@pytest.mark.parametrize("source", [PLAIN, WARNS], ids=["quiet", "warning"])
def test_right_hit(box: Sandbox, cc: str, observer: str, source: str) -> None:
    box.write("a.c", source)
    box.warm("$CC -Wall -MD -c a.c", env=VERIFY)
    assert box.outcome("$CC -Wall -MD -c a.c -o b.o", env=VERIFY) == "hit"
    assert tally(box) == (2, 0)
    assert "Verified  2, of which 0 differed" in box.ccshim("stats").stdout


def test_failure_and_link(box: Sandbox) -> None:
    box.write("broken.c", BROKEN)
    box.write("main.c", MAIN)
    box.warm("gcc -c broken.c", env=VERIFY, fails=True)
    box.warm("gcc main.c", env=VERIFY)
    assert tally(box) == (2, 0)


def test_second_checkout(box: Sandbox, cc: str) -> None:
    for tree in ("one", "another"):
        box.write(f"{tree}/a.c", INCLUDES_V)
        box.define(f"{tree}/v.h", 1)
        box.same_as_bare(f"$CC -MD -c $WORK/{tree}/a.c", cwd=tree, env=VERIFY)
    assert tally(box) == (1, 0)


@pytest.mark.parametrize(
    ("effect", "part"),
    [
        ('gcc "$@" -DV=$HIDDEN', "a.o"),
        ('echo $HIDDEN >&2; gcc "$@" -DV=1', "standard error"),
        ('gcc "$@" -DV=1; [ $HIDDEN = 1 ] || : > extra', "the set of files"),
    ],
    ids=["object", "text", "file"],
)
def test_wrong_hit(box: Sandbox, effect: str, part: str) -> None:
    """The user's ignore_env is what makes the stored result wrong."""
    box.write("a.c", "int v = V;\n")
    box.script("cc", effect)
    box.env |= {"CCSHIM_IGNORE_ENV": "HIDDEN", "HIDDEN": "1"}
    box.warm("./cc -c a.c")
    box.env["HIDDEN"] = "2"
    expected = box.effects(box.split("./cc -c a.c"))
    actual = box.effects(box.launched("./cc -c a.c"), env=VERIFY)
    own, _, report = actual["stderr"].partition("ccshim: ")
    assert actual | {"stderr": own} == expected
    assert report.startswith("a.c: mismatch") and part in report, report
    assert "mismatch" in box.why()
    assert tally(box) == (1, 1)
    assert box.outcome("./cc -c a.c") == "hit"


@pytest.mark.parametrize(
    "command",
    ["gcc -flto -c a.c", "gcc --coverage -c a.c", "gcc -x c-header a.c -o a.gch", "gcc a.c"],
)
def test_random_compiler_raises_no_alarm(box: Sandbox, command: str) -> None:
    """The link fails, with the name of a temporary file in its message."""
    box.write("a.c", "int g(void);\nint main(void) { return g(); }\n")
    for _ in range(2):
        result = box.effects(box.launched(command), env=VERIFY)
        assert "ccshim" not in result["stderr"].replace("ccshim-test", "")
        assert result["stderr"].count("undefined reference") == (command == "gcc a.c")
    assert tally(box) == (1, 0)
