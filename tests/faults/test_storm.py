"""No wrong output, no hang, and a sound store afterwards. STORM_SEED picks another storm."""

import os
import random

import pytest

from faults.storm import Storm, kill_if
from remote.team import Machine, Team, describe
from support.sandbox import Sandbox

pytestmark = [pytest.mark.usefixtures("seccomp"), pytest.mark.slow]

SEED = int(os.environ.get("STORM_SEED", "1"))
SIZES = [(200, 24), pytest.param(10_000, 120, marks=pytest.mark.long)]


def check_aftermath(box: Sandbox, storm: Storm, calls: int) -> None:
    print(box.counts(), box.stats()["bypassed_by_reason"], storm.victims)
    assert box.ccshim("verify").exit == 0
    assert "cache_damaged" not in box.bypass_reasons()
    assert storm.victims["ccshim"]
    assert storm.victims.keys() & {"gcc", "cc1", "as", "ld"}
    assert box.counts()["hit"] > calls / 20


@pytest.mark.parametrize(("calls", "variants"), SIZES)
def test_storm(box: Sandbox, calls: int, variants: int) -> None:
    box.start_log()
    storm = Storm(box, SEED, variants)
    storm.run(calls, [storm.maintain])
    check_aftermath(box, storm, calls)
    assert any("evicted" in call["why"] for call in box.log())


def harass_agent(machine: Machine, storm: Storm, chance: random.Random) -> None:
    """An agent that a call starts dies with the call's namespace, so one is started outside too."""
    if chance.random() < 0.3:
        for pid in machine.agents():
            if name := kill_if(pid, lambda pid: pid in machine.agents()):
                storm.victims[name] += 1
    if chance.random() < 0.7:
        machine.ccshim("agent", "start")


@pytest.mark.parametrize(("calls", "variants"), SIZES)
def test_storm_with_an_agent(root, calls: int, variants: int) -> None:
    with Team(root) as team:
        machine = team.machine(team.server())
        machine.install_programs()
        machine.start_agent()
        storm, chance = Storm(machine, SEED, variants), random.Random(SEED)
        storm.run(calls, [storm.maintain, lambda: harass_agent(machine, storm, chance)])
        check_aftermath(machine, storm, calls)
        assert storm.victims["ccshim-agent"]

        # Whatever reached the server meanwhile must be right too.
        machine.start_agent()
        machine.flush()
        machine.succeed([machine.program, "clear"])
        before = len(machine.log())
        storm.repeat_each_job()
        assert "remote hit" in map(describe, machine.log()[before:])
