"""Which steps run together."""

import time

import pytest

from governor.stage import BUDGET, HEAVY, HUGE, LIGHT, WATCH_SECONDS, Stage, has_arrived
from support.processes import wait_until
from support.sources import PLAIN


@pytest.mark.parametrize(
    ("cache", "flags"), [("on", "-c"), ("off", "-c"), ("read-only", "-c"), ("on", "-shared")]
)
def test_steps_that_do_not_fit_together_take_turns(stage: Stage, cache: str, flags: str) -> None:
    stage.box.env["CCSHIM_CACHE"] = cache
    for name in "ab":
        stage.write(name, HEAVY)
        stage.start(name, flags).finish()
        stage.write(name, HEAVY + 1)
    assert stage.latest()["waited_ms"] == 0
    first = stage.start("a", flags).runs()
    second = stage.start("b", flags).waits()
    first.finish()
    second.finish()
    assert stage.latest()["waited_ms"] >= 1000 * WATCH_SECONDS / 2


@pytest.mark.parametrize("setting", ["off", "1G"])
def test_steps_run_together_where_the_setting_allows(stage: Stage, setting: str) -> None:
    stage.box.env["CCSHIM_MEMORY"] = setting
    stage.learn(a=HEAVY, b=HEAVY)
    stage.start("a").runs()
    stage.start("b").finish()
    assert stage.latest()["waited_ms"] == 0
    assert stage.private_folder().exists() == (setting != "off")


def test_light_steps_pass_a_heavy_one(stage: Stage) -> None:
    stage.learn(a=HEAVY, b=HEAVY, c=LIGHT, d=LIGHT)
    first = stage.start("a").runs()
    second = stage.start("b").waits()
    stage.start("c").runs()
    stage.start("d").runs()
    assert not second.has_started()
    first.finish()
    second.finish()


def test_light_steps_do_not_starve_a_step_that_needs_the_whole_budget(stage: Stage) -> None:
    stage.learn(huge=HUGE, a=LIGHT, b=LIGHT, c=LIGHT)
    elder = stage.start("a").runs()
    huge = stage.start("huge").waits()
    passer = stage.start("b").runs()
    elder.finish()
    late = stage.start("c").waits()
    assert not huge.has_started()
    passer.finish()
    huge.runs()
    late.waits()
    huge.finish()
    late.finish()


def test_a_retry_goes_ahead_of_the_steps_that_wait(stage: Stage) -> None:
    stage.box.env["CCSHIM_FALLBACK"] = ""
    stage.learn(a=HEAVY, b=HEAVY, killed=LIGHT, light=LIGHT)
    first, killed = stage.start("a").runs(), stage.start("killed").runs()
    queued = stage.start("b").waits()
    killed.is_killed().waits()
    # It could not start yet anyway.
    stage.start("light").finish()
    first.finish()
    killed.runs()
    queued.waits()
    killed.finish()
    queued.finish()


def test_admission_heeds_what_a_running_step_really_takes(stage: Stage) -> None:
    stage.learn(a=LIGHT, b=HEAVY)
    stage.write("a", HEAVY)
    grown = stage.start("a").is_measured(HEAVY)
    second = stage.start("b").waits()
    grown.finish()
    second.finish()


def test_a_crowd_never_exceeds_the_budget(stage: Stage) -> None:
    stage.learn(a=HEAVY)
    names = [f"crowd{number}" for number in range(6)]
    for name in names:
        stage.write(name, HEAVY)
    steps = [stage.start(name) for name in names]
    while steps:
        wait_until(lambda: any(step.has_started() for step in steps), "one has started")
        time.sleep(0.05)
        (running,) = [step for step in steps if step.has_started()]
        running.finish()
        steps.remove(running)


def test_hits_and_questions_never_wait(stage: Stage, observer: str) -> None:
    box = stage.box
    stage.learn(huge=HUGE)
    box.write("a.c", PLAIN)
    box.write("b.c", f"{PLAIN}int other;\n")
    cached = {"CCSHIM_CACHE": "on"}
    box.compile("gcc -c a.c", env=cached)
    huge = stage.start("huge").runs()
    miss = box.start(box.launched("gcc -c b.c"), env=cached)
    wait_until(lambda: has_arrived(miss), "the miss has asked for room")
    box.compile("gcc --version", timeout=20)
    box.compile("gcc -c a.c", env=cached, timeout=20)
    assert (stage.latest()["outcome"], stage.latest()["waited_ms"]) == ("hit", 0)
    assert not box.exists("b.o")
    huge.finish()
    assert box.finish(miss).exit == 0


def test_identical_steps_run_once_however_long_the_first_waits(stage: Stage) -> None:
    box = stage.box
    stage.learn(huge=HUGE)
    box.write("a.c", PLAIN)
    huge = stage.start("huge").runs()
    box.env["CCSHIM_CACHE"] = "on"
    leader = box.start(box.launched("gcc -c a.c -o first.o"))
    wait_until(lambda: has_arrived(leader), "the leader has asked for room")
    follower = box.start(box.launched("gcc -c a.c -o second.o"))
    # A follower gives up on a leader that is silent for 1.5 s.
    time.sleep(2)
    assert not has_arrived(follower)
    huge.finish()
    assert [box.finish(call).exit for call in (leader, follower)] == [0, 0]
    assert (box.counts()["miss"], box.counts()["hit"]) == (1, 1)


def test_a_smaller_budget_lies_within_a_larger_one(stage: Stage) -> None:
    larger = {"CCSHIM_MEMORY": f"{BUDGET + HEAVY}M"}
    stage.learn(a=HEAVY, b=HEAVY, c=HEAVY)
    stage.start("a", env=larger).runs()
    small = stage.start("b").runs()
    third = stage.start("c", env=larger).waits()
    small.finish()
    third.runs()
    stage.start("b").waits()
