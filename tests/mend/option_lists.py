"""Real compilers, the options that they list, and what the built-in rules make of those."""

import re

import pytest

from support.machine import tool
from support.rules import explain
from support.sandbox import Sandbox
from support.toolchains import conda_file

SOURCE = "int twice(int x);\nint twice(int x) { return 2 * x; }\n"
LONG = [pytest.mark.long, pytest.mark.slow]


def sampled(compilers: list[str]) -> list[object]:
    """Each compiler with the stride by which its flags are taken: 1 only in a long run."""
    return [(compilers[-1], 37), *(pytest.param(name, 1, marks=LONG) for name in compilers)]


def find(name: str) -> str:
    if name == "gcc-15":
        return str(conda_file("gxx_linux-64", "bin/*-conda-linux-gnu-gcc", "15"))
    return str(conda_file("clangxx", "bin/clang")) if name == "clang-21" else tool(name)


def listed(box: Sandbox, name: str, start: str) -> list[str]:
    """The options of one word that the compiler completes, less those that await a value."""
    asking = "--autocomplete" if "clang" in name else "--completion"
    words = re.findall(r"(?m)^-\S+", box.succeed([find(name), f"{asking}={start}"]))
    return sorted({word for word in words if word[-1] not in "=-,"})


def dropped(box: Sandbox, compiler: str, flags: list[str], source: str = "a.c") -> list[str]:
    """Those of the flags that the rules take out of a compile."""
    box.write(source, SOURCE)
    # Some take the next word.
    words = " ".join(f"'{flag}' -O2" for flag in flags)
    after = set(explain(box, f"{compiler} {words} -c {source}", timeout=600)["after"])
    return [flag for flag in flags if flag not in after]


def accepted(box: Sandbox, compiler: str, flags: list[str]) -> list[str]:
    """Those with each of which the bare compiler compiles a.c."""
    return [f for f in flags if not box.run([*box.split(compiler), f, "-c", "a.c"]).exit]
