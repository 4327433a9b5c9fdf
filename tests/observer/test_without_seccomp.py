"""The compiler observer, and choosing it where neither seccomp nor ptrace works."""

import re

import pytest

from support.machine import shell
from support.sandbox import Sandbox
from support.sources import INCLUDES_V, MAIN, PLAIN, WARNS


@pytest.fixture(params=["no-observing", "fatal-ptrace"])
def confined(request: pytest.FixtureRequest, box: Sandbox, seccomp: None) -> list[str]:
    return [*shell('ulimit -c 0; exec "$@"'), box.install("confine"), request.param]


def test_seccomp_observer_that_cannot_start_is_bypassed(box: Sandbox, confined: list[str]) -> None:
    box.env["CCSHIM_OBSERVER"] = "seccomp"
    box.write("a.c", WARNS)
    box.bypassed("gcc -Wall -MD -c a.c", via=confined)
    assert re.search("seccomp|observer", box.why())


def test_auto_falls_back_to_the_compiler(box: Sandbox, cc: str, confined: list[str]) -> None:
    box.write("a.c", INCLUDES_V)
    for value in (1, 2):
        box.define("inc/v.h", value)
        box.warm("$CC -O2 -Iinc -MD -c a.c", via=confined)
    box.define("v.h", 3)
    box.warm("$CC -O2 -Iinc -MD -c a.c", via=confined)


def test_confinement_is_not_remembered_outside(box: Sandbox, confined: list[str]) -> None:
    box.write("a.c", MAIN)
    box.bypassed("gcc -fstack-usage -c a.c", via=confined)
    box.warm("gcc -fstack-usage -c a.c")


@pytest.mark.parametrize(
    "command",
    [
        "gcc a.c -o program -Wl,--out-implib,other",
        "gcc -fdump-tree-original -c a.c",
        "gcc -Wa,-a=listing -pipe -c a.c",
        "clang -fstack-usage -c a.c",
        "bin/toy -c a.c",
    ],
)
def test_compiler_observer_bypasses_what_it_cannot_see(box: Sandbox, command: str) -> None:
    box.env["CCSHIM_OBSERVER"] = "compiler"
    box.install("toy")
    box.write("a.c", "read data\n" if "toy" in command else MAIN)
    box.write("data", "")
    box.bypassed(command)


def test_compiler_observer_caches_an_everyday_command(box: Sandbox, cc: str) -> None:
    box.env["CCSHIM_OBSERVER"] = "compiler"
    box.write("a.cc", "#include <cstdio>\n#include <cstring>\n" + PLAIN)
    flags = "-std=c++17 -O2 -g -Wall -Wextra -fPIC -pthread -DNDEBUG -I. -MD -MT a.o -MF a.o.d"
    box.warm(f"$CXX {flags} -o a.o -c a.cc")


@pytest.mark.usefixtures("seccomp")
def test_observers_share_a_cache(box: Sandbox) -> None:
    box.write("a.c", INCLUDES_V)
    for value, observer in enumerate(("seccomp", "compiler", "seccomp", "compiler")):
        box.define("v.h", value)
        box.warm("gcc -c a.c", env={"CCSHIM_OBSERVER": observer})
