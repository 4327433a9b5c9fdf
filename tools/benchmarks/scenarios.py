"""The everyday changes, as data: a few steps each, of which the last is judged."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Step:
    """Writes `files` in `checkout`, then runs `command` there. {root} is the checkout's path."""

    command: str
    files: Mapping[str, str] = field(default_factory=dict)
    checkout: str = "first"
    touch: tuple[str, ...] = ()
    fails: bool = False


HEADER = "/* The limit. */\n#define LIMIT 10\n"
OTHER_HEADER = HEADER.replace("10", "20")
SOURCE = """\
#include <stdio.h>
#include "limit.h"
/* Prints the limit. */
int main(void) { return printf("%d\\n", LIMIT) < 0; }
"""
RECOMMENTED = {"main.c": SOURCE.replace("Prints the limit", "Shows how far we go")}
SWITCH = """\
int f(int x) {
    switch (x) {
    case 1: x++; /* fall through */
    case 2: x++;
    }
    return x;
}
"""
INCBIN = '__asm__(".incbin \\"data.bin\\"");\n'

# Every checkout starts with these.
PROJECT = {"main.c": SOURCE, "include/limit.h": HEADER}

CC = "gcc -O2 -Iinclude -c main.c -o main.o"
ABSOLUTE = "gcc -O2 -I{root}/include -c {root}/main.c -o main.o"
MAPPED = f"{ABSOLUTE} -g -ffile-prefix-map={{root}}=."
CLANG_DEBUG = "clang -gdwarf-5 -Iinclude -c main.c -o main.o"


def edit(files: Mapping[str, str], command: str = CC, start: Mapping[str, str] = {}) -> list[Step]:
    return [Step(command, start), Step(command, files)]


def retype(before: str, after: str, files: Mapping[str, str] = {}) -> list[Step]:
    return [Step(before, files), Step(after)]


def repeat(command: str) -> list[Step]:
    return retype(command, command)


def elsewhere(command: str, files: Mapping[str, str] = {}) -> list[Step]:
    return [Step(command, files, checkout) for checkout in ("first", "second")]


SCENARIOS: dict[str, list[Step]] = {
    "Nothing changes": repeat(CC),
    "`touch` on the source and a header": [Step(CC), Step(CC, touch=tuple(PROJECT))],
    "A header regenerated, identical": edit({"include/limit.h": HEADER}),
    "A branch switch and back": [*edit({"include/limit.h": OTHER_HEADER}), Step(CC, PROJECT)],
    "`-Iinclude` becomes `-I include`": retype(CC, CC.replace("-I", "-I ")),
    "Flags move to a response file": retype(
        CC, "gcc @flags -c main.c -o main.o", {"flags": "-O2 -Iinclude\n"}
    ),
    "Flags in another order": retype(f"{CC} -fPIC -Wall", f"{CC} -Wall -fPIC"),
    "Another `-o`": retype(CC, CC.replace("main.o", "other.o")),
    "Another `-o`, with `-MD`": retype(f"{CC} -MD", f"{CC} -MD".replace("main.o", "other.o")),
    "Another `-MF` and `-MT`": retype(f"{CC} -MD -MF a.d -MT a", f"{CC} -MD -MF b.d -MT b"),
    "Another `-frandom-seed`": retype(f"{CC} -frandom-seed=a.o", f"{CC} -frandom-seed=b.o"),
    "An added `-D` that nothing uses": retype(CC, f"{CC} -DUNUSED_OPTION=1"),
    "A comment edited in the source": edit(RECOMMENTED),
    "A comment edited in a header": edit({"include/limit.h": HEADER.replace("The", "Our upper")}),
    "Second checkout, relative paths": elsewhere(CC),
    "Second checkout, absolute paths": elsewhere(ABSOLUTE),
    "Second checkout, absolute paths and `-MD`": elsewhere(f"{ABSOLUTE} -MD"),
    "Second checkout, `-g -ffile-prefix-map`": elsewhere(MAPPED),
    "Compile and link, again": repeat("gcc -O2 -Iinclude main.c -o main"),
    "`-E`, again": repeat("gcc -Iinclude -E main.c"),
    "`-S`, again": repeat("gcc -O2 -Iinclude -S main.c"),
    "A failing probe, again": [
        Step(CC, {"main.c": "int a[-1];\n"}, fails=True),
        Step(CC, fails=True),
    ],
    # From here on the result changes, so the right answer is a miss.
    "A header's value changes": edit({"include/limit.h": OTHER_HEADER}),
    "A new header shadows the old one": edit({"limit.h": OTHER_HEADER}),
    "A header that `__has_include` asks for appears": edit(
        {"include/extra.h": ""},
        start={"main.c": '#if __has_include("extra.h")\nint extra;\n#endif\nint base;\n'},
    ),
    "A file that the assembler includes changes": edit(
        {"data.bin": "new"}, start={"main.c": INCBIN, "data.bin": "old"}
    ),
    "A `fall through` comment is reworded": edit(
        {"main.c": SWITCH.replace("fall through", "and carry on")},
        f"{CC} -Wimplicit-fallthrough",
        {"main.c": SWITCH},
    ),
    "A comment edited, with clang's DWARF 5 checksum": edit(RECOMMENTED, CLANG_DEBUG),
    "Second checkout, `-g`": elsewhere(f"{CC} -g"),
    "Second checkout, absolute `__FILE__`": elsewhere(
        ABSOLUTE, {"main.c": "const char *here = __FILE__;\n"}
    ),
}
