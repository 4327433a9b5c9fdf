"""A checkout on a file system where the case of a name does not count, as on most Macs."""

from collections.abc import Iterator

import pytest

from faults.mounts import Mounts
from support.sandbox import Sandbox
from support.sources import PLAIN

pytestmark = pytest.mark.usefixtures("observer")
SOURCE = '#include "v.h"\nint f(void) { return V; }\n'


@pytest.fixture(autouse=True)
def folding(box: Sandbox, mounts: Mounts) -> Iterator[None]:
    box.prepare("truncate -s 8M ../image")
    box.prepare("mkntfs -q -F -f ../image")
    mounts.mount("m", "lowntfs-3g -o ignore_case,permissions ../image")
    work, prefix = box.work, box.prefix
    box.work, box.prefix = mounts.work / "m", [*prefix[:-1], f"-C{work}/m", f"PWD={work}/m"]
    box.env["REAL_WORK"] = str(work / "m")
    box.write("a.c", PLAIN)
    assert box.exists("A.C")
    yield
    box.work, box.prefix = work, prefix


def test_a_header_in_another_case_shadows(box: Sandbox) -> None:
    box.write("a.c", SOURCE)
    box.define("late/v.h", 1)
    box.mkdir("early")
    box.warm("gcc -Iearly -Ilate -c a.c")
    box.define("EARLY/V.H", 2)
    box.warm("gcc -Iearly -Ilate -c a.c")


def test_an_input_named_in_another_case_is_followed(box: Sandbox) -> None:
    box.write("a.c", SOURCE.replace("v.h", "Inc/V.h"))
    for value in (1, 2):
        box.define("inc/v.h", value)
        box.warm("gcc -MD -c a.c")


def test_the_case_of_a_source_chooses_its_language(box: Sandbox) -> None:
    box.warm("gcc -c a.c -o a.o")
    box.warm("gcc -c a.C -o a.o")


def test_an_output_that_is_an_input(box: Sandbox) -> None:
    box.write("a.c", SOURCE)
    box.define("v.h", 1)
    box.warm("gcc -c a.c -o a.o")
    box.compile("gcc -c a.c -o V.H")
    assert box.counts()["hit"] == 1


def test_two_outputs_that_are_one_file(box: Sandbox) -> None:
    """Each name is used once, since FUSE would remember a removed file by its other spelling."""
    box.warm("gcc -S a.c -MD -o y.s -MF y.d")
    box.compile("gcc -S a.c -MD -o x.s -MF X.S")
    assert box.counts() == {"miss": 1, "hit": 1, "bypass": 1}


def test_a_root_spelled_in_two_ways(box: Sandbox) -> None:
    top = box.env["REAL_WORK"]
    for value, name in enumerate(("one", "two")):
        box.write(f"{name}/a.c", SOURCE.replace('"v.h"', "<v.h>"))
        box.define(f"{name}/inc/v.h", value)
    for name in ("one", "two", "one"):
        box.outcome(f"gcc -MD -I{top}/{name.upper()}/inc -c {top}/{name}/a.c")
    assert box.counts() == {"miss": 2, "hit": 1}
