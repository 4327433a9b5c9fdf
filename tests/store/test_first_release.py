"""What the first release stored still hits, unless it could be wrong."""

from pathlib import Path

import pytest

from support.machine import CCSHIM
from support.sandbox import Sandbox
from support.sources import INCLUDES_V, MAIN, USES_V

pytestmark = pytest.mark.usefixtures("seccomp")


def store(box: Sandbox, release: Path, command: str, **options) -> None:
    box.program = release
    assert box.outcome(command, **options) == "miss"
    box.program = CCSHIM


@pytest.mark.parametrize(
    "command",
    [
        "$CC -Iinc -MD -c a.c",
        "$CC -I$WORK/inc/../inc -g -c $WORK/a.c",
        "$CC -isystem $WORK/inc -c a.c",
        "$CC -isystem inc -c a.c",
        "$CC -Iinc a.c",
        "$CC -Iinc -frecord-gcc-switches -c a.c",
    ],
)
def test_it_hits(box: Sandbox, first_release: Path, cc: str, command: str) -> None:
    box.write("a.c", "#include <stdio.h>\n" + INCLUDES_V + MAIN)
    box.define("inc/v.h", 1)
    store(box, first_release, command)
    assert box.outcome(command) == "hit", box.why()


def test_another_sdk(box: Sandbox, first_release: Path) -> None:
    box.write("p/a.c", "#include <v.h>\n" + USES_V)
    for value in (1, 2):
        box.mkdir(f"sdk{value}/bin")
        box.define(f"sdk{value}/include/v.h", value)
    store(box, first_release, "gcc -isystem $WORK/sdk1/bin/../include -c a.c", cwd="p")
    assert box.outcome("gcc -isystem $WORK/sdk2/bin/../include -c a.c", cwd="p") == "miss"


def test_path_in_a_define(box: Sandbox, first_release: Path) -> None:
    command = "gcc -DCFG='\"$WORK/one/v.h\"' -c $WORK/{}/a.c"
    for tree in ("one", "two"):
        box.write(f"{tree}/a.c", "#include CFG\n" + USES_V)
        box.define(f"{tree}/v.h", 1)
    store(box, first_release, command.format("one"), cwd="one")
    box.define("one/v.h", 2)
    assert box.outcome(command.format("two"), cwd="two") == "miss"
    assert "older ccshim" in box.why()


@pytest.mark.parametrize(("flag", "header"), [("-isystem", "sub/limits.h"), ("-I", "system.h")])
def test_link_that_was_not_stored(
    box: Sandbox, first_release: Path, flag: str, header: str
) -> None:
    box.write("a.c", f"#include <{header}>\nint n = PATH_MAX;\n")
    box.write("vendor/system.h", '#pragma GCC system_header\n#include "sub/limits.h"\n')
    box.symlink("vendor/sub", "/usr/include/linux")
    store(box, first_release, f"gcc {flag} $WORK/vendor -c a.c")
    box.write("mine/limits.h", "#define PATH_MAX 1\n")
    box.symlink("vendor/sub", "../mine")
    assert box.outcome(f"gcc {flag} $WORK/vendor -c a.c") == "miss"


def test_inode(box: Sandbox, first_release: Path) -> None:
    for tree in ("one", "two"):
        box.write(f"{tree}/a.c", "void f(int *a) {\n#pragma omp target map(a[0:1])\na[0] = 1;\n}\n")
    store(box, first_release, "clang-16 -fopenmp -c a.c", cwd="one")
    assert box.outcome("clang-16 -fopenmp -c a.c", cwd="two") == "miss"


def test_producer_of_bitcode(box: Sandbox, first_release: Path) -> None:
    box.write("a.c", MAIN)
    store(box, first_release, "clang -flto -c a.c", env={"LLVM_OVERRIDE_PRODUCER": "other"})
    assert box.outcome("clang -flto -c a.c") == "miss"
