"""Identical steps that start together run once."""

import os
import signal
import time
from collections.abc import Sequence
from typing import Any

import pytest

from support.machine import unshare
from support.processes import wait_until_compiling
from support.sandbox import Process, Sandbox
from support.sources import PLAIN, SLOW_CXX

pytestmark = pytest.mark.usefixtures("seccomp")


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("a.cc", SLOW_CXX)


def start(box: Sandbox, number: int, flags: str = "", **options: Any) -> Process:
    return box.start(box.launched(f"g++ {flags} -c a.cc -o {number}.o"), **options)


def start_leader(box: Sandbox) -> Process:
    leader = start(box, 0, via=["env", "--default-signal"])
    wait_until_compiling(leader)
    return leader


def finish_all(box: Sandbox, processes: Sequence[Process]) -> None:
    assert [box.finish(process).exit for process in processes] == [0] * len(processes)


@pytest.mark.parametrize("namespaces", [False, True], ids=["one-namespace", "same-pids"])
def test_identical_steps_run_once(box: Sandbox, namespaces: bool) -> None:
    via = unshare("--pid", "--fork", "--mount-proc") if namespaces else []
    finish_all(box, [start(box, number, via=via) for number in range(4)])
    assert box.counts() == {"miss": 1, "hit": 3}
    assert len({box.read(f"{number}.o") for number in range(4)}) == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGSTOP], ids=str)
def test_one_follower_takes_over(box: Sandbox, number: signal.Signals) -> None:
    leader = start_leader(box)
    followers = [start(box, n) for n in (1, 2)]
    time.sleep(0.1)
    os.killpg(leader.pid, number)
    finish_all(box, followers)
    assert box.read("1.o") == box.read("2.o")
    assert box.counts()["hit"] == 1


def test_stopped_leader_finishes_when_continued(box: Sandbox) -> None:
    leader = start_leader(box)
    os.killpg(leader.pid, signal.SIGSTOP)
    finish_all(box, [start(box, 1)])
    os.killpg(leader.pid, signal.SIGCONT)
    finish_all(box, [leader])
    assert box.read("0.o") == box.read("1.o")
    assert box.ccshim("verify").exit == 0


def test_leader_killed_without_its_compiler(box: Sandbox) -> None:
    """The orphaned compiler, here stopped for good, must not keep the leader's claim."""
    leader = start_leader(box)
    os.killpg(leader.pid, signal.SIGSTOP)
    os.kill(leader.pid, signal.SIGKILL)
    finish_all(box, [start(box, 1)])
    assert box.exists("1.o")


def test_waiting_follower_can_be_interrupted(box: Sandbox) -> None:
    leader = start_leader(box)
    follower = start(box, 1, via=["env", "--default-signal"])
    time.sleep(0.1)
    os.killpg(follower.pid, signal.SIGINT)
    assert box.finish(follower).exit == -signal.SIGINT
    finish_all(box, [leader])
    assert not box.exists("1.o")


def test_follower_checks_its_own_inputs(box: Sandbox) -> None:
    """Two checkouts have one key and different headers."""
    for value in (1, 2):
        box.write(f"{value}/a.cc", f'#include "v.h"\nint n = V;\n{SLOW_CXX}')
        box.define(f"{value}/v.h", value)
    finish_all(box, [start(box, 0, cwd=folder) for folder in "12"])
    assert box.read("1/0.o") != box.read("2/0.o")


def test_followers_of_an_uncacheable_step_all_run(box: Sandbox) -> None:
    box.write("a.cc", f"char now[] = __TIME__;\n{SLOW_CXX.replace('i < 3', 'i < 1')}")
    finish_all(box, [start(box, number) for number in range(3)])
    assert box.counts() == {"bypass": 3}


def test_different_steps_do_not_wait_for_each_other(box: Sandbox) -> None:
    """Each step ends only once the other has begun."""
    box.write("a.c", PLAIN)
    box.script("bin/cc", ': > "$1"; until [ -f -DONE ] && [ -f -DTWO ]; do sleep 0.02; done')
    finish_all(box, [box.start(box.launched(f"bin/cc -D{n} -c a.c")) for n in ("ONE", "TWO")])


@pytest.mark.slow
def test_a_long_wait_is_explained_once_and_not_stored(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.script("bin/cc", 'sleep 6; exec gcc "$@"')
    calls = [box.start(box.launched("bin/cc -c a.c -o 1.o")) for _ in range(2)]
    leader, follower = sorted(box.finish(call).stderr for call in calls)
    [line] = follower.splitlines()
    assert leader == "" and line.startswith("ccshim: a.c is waiting for an identical step")
    assert box.run(box.launched("bin/cc -c a.c -o 1.o")).stderr == ""
    assert box.counts() == {"miss": 1, "hit": 2}
