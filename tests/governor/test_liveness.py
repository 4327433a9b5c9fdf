"""No step holds others up for ever."""

import os
import signal
import time

import pytest

from governor.stage import HEAVY, HUGE, LIGHT, Stage, family_of, has_arrived
from support.machine import shell, unshare
from support.processes import wait_until
from support.sources import PLAIN

# Less than the 5 s after which a silent step is passed over.
PROMPT_SECONDS = 3


def test_a_killed_wrapper_frees_its_share_at_once(stage: Stage) -> None:
    stage.learn(a=HUGE, b=LIGHT)
    holder = stage.start("a").runs()
    waiter = stage.start("b").waits()
    # With its monitor stopped, nothing of the step can clean up.
    os.killpg(holder.process.pid, signal.SIGSTOP)
    holder.process.kill()
    waiter.runs(PROMPT_SECONDS).finish()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("cache", ["on", "off"])
def test_a_signal_ends_the_wait(stage: Stage, number: int, cache: str) -> None:
    stage.learn(a=HUGE, b=LIGHT)
    stage.start("a").runs()
    stage.box.write("b.o", "old")
    waiter = stage.start("b", env={"CCSHIM_CACHE": cache}).waits(0.1)
    waiter.process.send_signal(number)
    result = stage.box.finish(waiter.process, timeout=PROMPT_SECONDS)
    assert (result.exit, result.stderr, stage.box.read("b.o")) == (-number, "", b"old")
    assert not waiter.has_started()


@pytest.mark.slow
def test_stopped_steps_are_passed_over(stage: Stage) -> None:
    """A stopped wrapper, compiler or waiting step would each be enough to keep the last waiting."""
    stage.box.env["CCSHIM_MEMORY"] = "550M"
    stage.learn(a=HEAVY, b=HEAVY, c=HEAVY, last=HUGE)
    first, second = stage.start("a").runs(), stage.start("b").runs()
    third = stage.start("c").waits()
    third.process.send_signal(signal.SIGSTOP)
    os.killpg(first.process.pid, signal.SIGSTOP)
    second.signal_compiler(signal.SIGSTOP)
    stage.start("last").waits().finish()
    for step in (first, second, third):
        os.killpg(step.process.pid, signal.SIGCONT)
    for step in (first, second, third):
        step.finish()


@pytest.mark.long
def test_a_build_that_is_stopped_and_resumed_keeps_to_the_budget(stage: Stage) -> None:
    stage.learn(a=HEAVY, b=HEAVY)
    holder = stage.start("a").runs()
    waiter = stage.start("b").waits()
    for step in (waiter, holder):
        os.killpg(step.process.pid, signal.SIGSTOP)
    time.sleep(5.5)
    for step in (waiter, holder):
        os.killpg(step.process.pid, signal.SIGCONT)
        time.sleep(0.05)
    waiter.waits(1)
    holder.finish()
    waiter.finish()


@pytest.mark.long
def test_a_step_that_waits_for_a_later_one_is_not_kept_waiting(stage: Stage) -> None:
    """The later one would fit, but for the room that is due to a huge step."""
    stage.learn(huge=HUGE, a=LIGHT, b=LIGHT, c=LIGHT)
    elder = stage.start("a").runs()
    huge = stage.start("huge").waits()
    dependent = stage.start("b").runs()
    elder.finish()
    stage.start("c").waits().finish()
    assert not huge.has_started()
    dependent.finish()
    huge.finish()


@pytest.mark.long
def test_a_sleeping_step_keeps_its_share_for_a_minute(stage: Stage) -> None:
    stage.learn(a=HUGE, b=LIGHT)
    stage.start("a").runs()
    stage.start("b").waits(40).runs(40)


@pytest.mark.parametrize("cache", ["on", "off"])
@pytest.mark.parametrize("between", ["", "env -u CCSHIM_INSIDE"])
def test_a_nested_call_goes_straight_through(stage: Stage, cache: str, between: str) -> None:
    box = stage.box
    box.env |= {"CCSHIM_MEMORY": "1M", "CCSHIM_CACHE": cache}
    box.write("a.c", PLAIN)
    box.script("outer", f'{between} {box.program} gcc "$@"; exit')
    for via in ([], unshare("-pf")):
        box.compile("./outer -c a.c -o a.o", via=via, timeout=20)
        assert box.exists("a.o")
        box.remove("a.o")
    assert {line["waited_ms"] for line in box.log()} == {0}


@pytest.mark.parametrize("late", ["writer", "reader"])
def test_steps_joined_by_a_pipe_do_not_deadlock(stage: Stage, late: str) -> None:
    box = stage.box
    box.env["CCSHIM_MEMORY"] = "1M"
    box.write("a.c", "".join(f"extern int v{number};\n" for number in range(20_000)))
    ends = {"writer": '"$1" gcc -E a.c', "reader": '"$1" gcc -xc -c - -o a.o'}
    ends[late] = f"{{ sleep 0.2; {ends[late]}; }}"
    box.succeed([*shell(" | ".join(ends.values())), box.program], timeout=20)
    assert box.exists("a.o")


def test_a_busy_step_on_a_pipe_keeps_its_share(stage: Stage) -> None:
    stage.box.env["CCSHIM_MEMORY"] = "1M"
    stage.write("a", LIGHT)
    stage.box.script("spin", 'case "$*" in *spun.c*) while :; do :; done ;; esac')
    busy = stage.box.start(stage.box.launched("./spin -E spun.c"))
    wait_until(lambda: has_arrived(busy) and len(family_of(busy.pid)) > 2, "it spins")
    stage.start("a").waits(1.5)
