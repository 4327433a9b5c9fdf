"""Seeded random commands go through one cache, and each result must equal the bare compiler's.

Options come from families whose members interact, so a normalization that loses an order, a
repeat or a value returns another command's result.
"""

import random
import shlex
from collections.abc import Sequence
from typing import Any

import pytest

from support.sandbox import Sandbox

Option = tuple[str, ...]

# An option with two words may also be written as one.
FAMILIES: list[list[Option]] = [
    [("-O0",), ("-O1",), ("-O2",), ("-Os",), ("-Ofast",), ("-ffast-math",), ("-fno-fast-math",)],
    [("-D", "A=1"), ("-D", "A=2"), ("-D", "A"), ("-U", "A"), ("-D", "UNUSED"), ("-Wp,-DA=3",)],
    [(flag, folder) for flag in ("-I", "-isystem", "-iquote") for folder in ("one", "two")],
    [("-g",), ("-g0",), ("-g1",), ("-g3",), ("-gdwarf-4",), ("-gsplit-dwarf",)],
    [("-Wall",), ("-Wno-unused",), ("-Wunused-variable",), ("-Werror",), ("-Wno-error",), ("-w",)],
    [("-fPIC",), ("-fpic",), ("-fPIE",), ("-fno-pic",), ("-fno-pie",)],
    [("-std=c99",), ("-std=gnu11",), ("-ansi",), ("-pedantic",), ("-pedantic-errors",)],
    [("-fsigned-char",), ("-funsigned-char",), ("-fno-signed-char",)],
    [("-fwrapv",), ("-fno-wrapv",), ("-ftrapv",), ("-fno-strict-overflow",)],
    [("-fstack-protector-all",), ("-fstack-protector",), ("-fno-stack-protector",)],
    [("-fcommon",), ("-fno-common",), ("-fvisibility=hidden",), ("-fvisibility=default",)],
    [("-include", "x.h"), ("-include", "y.h"), ("-imacros", "x.h")],
    [("-MD",), ("-MMD",), ("-MP",), ("-MF", "deps"), ("-MT", "t$1"), ("-MQ", "q$2")],
    [("-frandom-seed=1",), ("-frandom-seed=2",), ("-frecord-gcc-switches",), ("-pipe",)],
]
SOURCE = """
#include "v.h"
#ifdef A
int a = A;
#endif
#ifdef __PIC__
int pic = __PIC__;
#endif
#ifdef __STDC_VERSION__
long version = __STDC_VERSION__;
#endif
int tentative, sign = (char)-1;
double ratio(double x) { return x / 3; }
int f(int x) { int unused; char b[16]; b[x & 15] = 1; return x + V + b[1] > x; }
"""


def seeds(quick: int, long: int) -> list[Any]:
    return [pytest.param(n, marks=[pytest.mark.long] * (n >= quick)) for n in range(long)]


@pytest.fixture(autouse=True)
def sources(box: Sandbox) -> None:
    box.write("a.c", SOURCE)
    for value, name in enumerate(("last", "one", "two")):
        box.define(f"{name}/v.h", value)
    for name in "xy":
        box.write(f"{name}.h", f'__asm__(".ascii \\"{name}\\"");\n')
    box.mkdir("out")


def spell(box: Sandbox, chance: random.Random, options: Sequence[Option]) -> str:
    """The same options in the same order, joined or not, and partly in a response file."""
    output = ("-o", chance.choice(("a.o", "b.o", "out/c.o", f"{'d' * 60}.o")))
    placed = list(options)
    for extra in (("-c",), ("a.c",), output, ("-idirafter", "last")):
        placed.insert(chance.randint(0, len(placed)), extra)
    words = [word for o in placed for word in (o if chance.random() < 0.5 else ["".join(o)])]
    if chance.random() < 0.4:
        start = chance.randrange(len(words))
        end = chance.randint(start + 1, len(words))
        box.write("flags", chance.choice(" \n\t").join(map(shlex.quote, words[start:end])) + "\n")
        words[start:end] = ["@flags"]
    return f"$CC {shlex.join(words)}"


def mutate(chance: random.Random, options: list[Option], pool: list[Option]) -> list[Option]:
    changed = list(options)
    index = chance.randrange(len(changed))
    match chance.choice(("shuffle", "shuffle", "reverse", "repeat", "replace", "drop")):
        case "shuffle":
            chance.shuffle(changed)
        case "reverse":
            changed.reverse()
        case "repeat":
            changed.append(changed[index])
        case "replace":
            changed[index] = chance.choice(pool)
        case "drop":
            del changed[index]
    return changed


@pytest.mark.usefixtures("observer")
@pytest.mark.parametrize("seed", seeds(len(FAMILIES), 10 * len(FAMILIES)))
def test_similar_commands_get_their_own_results(box: Sandbox, cc: str, seed: int) -> None:
    chance = random.Random(seed)
    family, other = FAMILIES[seed % len(FAMILIES)], chance.choice(FAMILIES)
    options = [*chance.sample(family, 3), *chance.sample(other, 2)]
    box.same_as_bare(spell(box, chance, options), fails=None)
    for _ in range(6):
        box.same_as_bare(spell(box, chance, mutate(chance, options, family)), fails=None)


@pytest.mark.usefixtures("seccomp")
@pytest.mark.parametrize("seed", seeds(4, 40))
def test_equivalent_commands_share_one_entry(box: Sandbox, cc: str, seed: int) -> None:
    chance = random.Random(seed)
    choices: list[list[Option]] = [
        [("-O0",), ("-O2",), ("-Os",)],
        [("-D", "A=1"), ("-U", "A")],
        [("-I", "one"), ("-isystem", "two"), ("-iquote", "one")],
        [("-Wall",), ("-Wextra",)],
        [("-fPIC",), ("-fPIE",)],
        [("-std=c99",), ("-std=gnu11",)],
        [("-MD",), ("-MMD",)],
    ]
    options = [chance.choice(alternatives) for alternatives in choices]
    for attempt in range(5):
        chance.shuffle(options)
        command = spell(box, chance, options)
        assert box.outcome(command) == ("hit" if attempt else "miss"), f"{command}: {box.why()}"
