"""A step's peak memory travels with its result, so that a teammate's first build is informed."""

import signal

import pytest

from governor.stage import CLAIM, MIB
from remote.team import Machine, Team
from support.processes import wait_until

# It takes many times what a small C file is guessed to.
BULKY = f"""#include "v.h"
#define A(...) {"__VA_ARGS__ " * 8}
int a[] = {{A(A(A(A(A(A(V, V,))))))}};
"""
NEED = 4
SMALL_GUESS = 42 * MIB


def first_claim(machine: Machine) -> int:
    """What a miss claims as it starts."""
    claims = machine.cache / "v1/steps-v2"
    claims.unlink(missing_ok=True)
    call = machine.start(machine.launched("gcc -c a.c"))
    wait_until(lambda: claims.exists() and claims.stat().st_size, "it has made its claim")
    need = CLAIM.unpack_from(claims.read_bytes())[NEED]
    call.send_signal(signal.SIGTERM)
    machine.finish(call)
    return int(need)


@pytest.mark.parametrize("news", ["a header differs", "a hit and then an edit"])
def test_a_teammate_knows_the_size(team: Team, news: str) -> None:
    server = team.server()
    one, two = team.machine(server), team.machine(server)
    for machine in (one, two):
        machine.write("a.c", BULKY)
    one.share("gcc -c a.c")
    peak = one.log()[-1]["peak_memory_bytes"]
    assert peak > 2 * SMALL_GUESS
    if news == "a hit and then an edit":
        two.compile("gcc -c a.c")
        assert two.outcomes() == ["remote hit"]
        two.write("a.c", f"{BULKY}int more;\n")
    else:
        two.define("v.h", 2)
    assert peak <= first_claim(two) <= 1.1 * peak + 32 * MIB
