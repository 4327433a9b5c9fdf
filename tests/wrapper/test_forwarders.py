"""A script that only forwards to a compiler counts as that compiler; any other stays a script."""

import pytest

from support.machine import tool
from support.sandbox import Sandbox
from support.sources import BROKEN, WARNS

UNRELATED = {"SOMETHING_ELSE": "1"}


def write(box: Sandbox, text: str, name: str = "gcc", mode: int = 0o755) -> None:
    box.write("a.c", WARNS)
    box.write(f"bin/{name}", text.replace("REAL", tool("gcc")), mode)


@pytest.mark.parametrize("compiler", ["gcc", "bin/gcc"])
@pytest.mark.parametrize(
    "text",
    [
        '#!/bin/sh\nexec REAL "$@"\n',
        '#! /bin/sh \n\n# Made by a package.\n  exec  "REAL"  "$@" ',
    ],
    ids=["plain", "loose"],
)
def test_the_environment_does_not_count(box: Sandbox, text: str, compiler: str) -> None:
    write(box, text)
    box.env |= box.path_with("bin")
    box.warm(f"{compiler} -g -Wall -c a.c")
    assert box.outcome(f"{compiler} -g -Wall -c a.c", env=UNRELATED) == "hit"


@pytest.mark.parametrize(
    "text",
    [
        '#!/bin/sh\nexec REAL -DX "$@"\n',
        '#!/bin/sh\nexec REAL "$@" -DX\n',
        '#!/bin/sh\nexec REAL "$@" 2>/dev/null\n',
        '#!/bin/sh\nexec REAL "$@""x"\n',
        "#!/bin/sh\nexec REAL $@\n",
        '#!/bin/sh\nexport LC_ALL=C\nexec REAL "$@"\n',
        '#!/bin/sh\n#\nX=1 exec REAL "$@"\n',
        '#!/bin/sh\nexec ${PREFIX}REAL "$@"\n',
        '#!/bin/sh -x\nexec REAL "$@"\n',
        '#!/bin/bash\nexec REAL "$@"\n',
        '#!/bin/sh\nexec REAL "$@"\r\n',
    ],
)
def test_a_script_that_does_more_is_run(box: Sandbox, text: str) -> None:
    """Only a compiler that is run directly hits under another output name."""
    write(box, text)
    for output in ("a.o", "b.o"):
        assert box.outcome(f"bin/gcc -Wall -c a.c -o {output}") == "miss"


def test_an_edit_to_the_script_counts(box: Sandbox) -> None:
    write(box, '#!/bin/sh\nexec REAL "$@"\n')
    box.warm("bin/gcc -c a.c")
    write(box, '#!/bin/sh\nexec REAL -O2 "$@"\n')
    assert box.outcome("bin/gcc -c a.c") == "miss"


def test_errors_are_the_compilers(box: Sandbox) -> None:
    write(box, '#!/bin/sh\nexec REAL "$@"\n')
    box.write("a.c", BROKEN)
    box.same_as_bare("bin/gcc -c a.c", fails=True)
    box.same_as_bare("bin/gcc -v")


def test_a_missing_target_fails_as_the_script_does(box: Sandbox) -> None:
    write(box, '#!/bin/sh\nexec /nowhere/gcc "$@"\n')
    box.same_as_bare("bin/gcc -c a.c", fails=True)


def test_a_script_that_may_not_run_is_not_passed_over(box: Sandbox) -> None:
    write(box, '#!/bin/sh\nexec REAL "$@"\n', mode=0o644)
    assert box.ccshim("bin/gcc", "-c", "a.c").exit == 126
