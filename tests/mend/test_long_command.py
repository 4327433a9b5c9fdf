"""gcc with so many include folders that it cannot start the compiler proper."""

import pytest

from support.rules import fired, mend, rejected
from support.sandbox import Sandbox

KINDS = ["-I", "-iquote", "-isystem", "-idirafter"]
# Each header is in several folders, and says in which it was found.
SOURCE = """\
#include "quoted.h"
#include <angled.h>
#include <chained.h>
#include <system.h>
#include <after.h>
const char *found[] = {QUOTED, ANGLED, CHAINED SYSTEM, AFTER, __FILE__};
"""
OUTPUTS = "-g -MD -MF a.d -c a.cc -o a.o"


def empty_folders(kind: str, count: int = 1500) -> list[str]:
    folder = "bazel-out/k8-fastbuild/bin/source/extensions/filters/network/_virtual_includes"
    return [f"{kind} {folder}/library_number_{i}" for i in range(count)]


def folders(box: Sandbox, where: str, top: str) -> list[str]:
    """One of each kind, whose headers hide those of later ones."""
    for kind, name in zip(KINDS, ["angled", "quoted", "system", "after"], strict=True):
        box.write(f"{top}/{where},{kind}/{name}.h", f'#define {name.upper()} "{where}{kind}"\n')
        box.write(f"{top}/{where},{kind}/chained.h", "#include_next <chained.h>\n")
    box.write(f"{top}/last,-idirafter/chained.h", "#define CHAINED\n")
    return [f"{kind} {where},{kind}" for kind in KINDS]


def project(box: Sandbox, filler: list[str], top: str = ".") -> None:
    """`long` has the filler among its folders, and `short` only those that exist."""
    box.write(f"{top}/a.cc", SOURCE)
    first, middle, last = (folders(box, where, top) for where in ("first", "middle", "last"))
    half = len(filler) // 2
    box.write(f"{top}/long", "\n".join([*first, *filler[:half], *middle, *filler[half:], *last]))
    box.write(f"{top}/short", "\n".join([*first, *middle, *last]))


@pytest.mark.parametrize("kind", KINDS)
def test_the_result_is_that_of_a_short_command(box: Sandbox, observer: str, kind: str) -> None:
    box.env["CCSHIM_RELOCATE"] = "off"
    project(box, empty_folders(kind))
    box.prepare(f"g++ @short {OUTPUTS}")
    expected = box.read("a.o"), box.read("a.d")
    assert "Argument list too long" in rejected(box, f"g++ @long {OUTPUTS}").stderr
    for _ in range(2):
        box.remove("a.o")
        mend(box, f"g++ @long {OUTPUTS}")
        assert (box.read("a.o"), box.read("a.d")) == expected
    assert box.counts() == {"miss": 1, "hit": 1}

    hiding = empty_folders(kind)[700].split()[1]
    box.write(f"{hiding}/chained.h", '#define CHAINED "hidden"\n')
    mend(box, f"g++ @long {OUTPUTS}")
    assert ("hidden" in box.prepare("strings a.o")) == (kind != "-iquote")


def test_another_checkout_hits(box: Sandbox) -> None:
    for top in ("one", "two"):
        project(box, [], top)
        flags = empty_folders("-iquote", 800) + empty_folders("-I", 800)
        flags += box.read(f"{top}/short").decode().splitlines()
        words = " ".join(flag.replace(" ", f" {box.work}/{top}/") for flag in flags)
        mend(box, f"g++ {words} -MD -c a.cc", cwd=top)
        assert f"/{top}/first,-iquote/quoted.h" in box.read(f"{top}/a.d").decode()
    assert box.counts() == {"miss": 1, "hit": 1}


def test_forwarded_folders_stay_last_and_the_assembler_keeps_the_first(box: Sandbox) -> None:
    box.write("a.c", '#include <which.h>\nasm(".incbin \\"blob\\"");\n')
    box.write("data/blob", "bytes")
    box.write("plain/which.h", "int plain;\n")
    box.write("forwarded/which.h", "#error too early\n")
    box.write("flags", "\n".join(["-Wp,-Iforwarded -Idata", *empty_folders("-I"), "-Iplain"]))
    mend(box, "gcc @flags -c a.c")
    assert "plain" in box.prepare("nm a.o")


def test_only_a_command_that_fails_is_changed(box: Sandbox) -> None:
    box.write("a.c", "int twice(int x) { return 2 * x; }\n")

    def command(padding: int) -> str:
        box.write("flags", "\n".join([*empty_folders("-I", 1150), "-DX=" + "x" * padding]))
        return "gcc @flags -c a.c"

    works, fails = 0, 16384
    while fails - works > 1:
        middle = (works + fails) // 2
        failed = box.run(box.split(command(middle))).exit
        works, fails = (works, middle) if failed else (middle, fails)
    assert 0 < works < 16383
    assert not fired(box, command(works))
    assert fired(box, command(fails)) == ["gcc-long-includes"]
    assert not fired(box, command(fails).replace("gcc", "clang"))
    assert not fired(box, f"{command(fails)} -o conftest.o")
