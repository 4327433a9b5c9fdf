"""Steps whose size is not known, and what a step says while it waits."""

import select
import time

import pytest

from governor.stage import HEAVY, HUGE, LIGHT, Stage, Step, has_arrived
from support.processes import wait_until, wait_until_compiling
from support.rules import own_lines
from support.sandbox import Process

ENDLESS = "constexpr long f() { long n = 0; while (n >= 0) n++; return n; } constexpr long x = f();"


def start_endless(stage: Stage) -> Process:
    """A C++ compile that takes little memory, and is guessed to need the whole budget."""
    box = stage.box
    box.env["CCSHIM_MEMORY"] = "250M"
    box.write("endless.cc", ENDLESS)
    call = box.start(box.launched("clang++-16 -fconstexpr-steps=2000000000 -c endless.cc"))
    wait_until_compiling(call)
    return call


def start_link(stage: Stage, arguments: str) -> Process:
    return stage.box.start(stage.box.launched(f"gcc main.o {arguments}"))


@pytest.fixture
def main_object(stage: Stage) -> None:
    stage.box.write("main.c", "int main(void) {}\n")
    stage.box.prepare("gcc -c main.c")


@pytest.mark.parametrize("command", ["gcc main.o", "g++ -flto main.o", "gcc -c main.c"])
@pytest.mark.usefixtures("main_object")
def test_a_small_step_starts_beside_a_large_guess(stage: Stage, command: str) -> None:
    endless = start_endless(stage)
    stage.box.compile(command, timeout=20)
    assert stage.latest()["waited_ms"] == 0 and endless.poll() is None


def test_a_guess_gives_way_to_what_a_running_step_takes(stage: Stage) -> None:
    stage.learn(**{"big/kin": HEAVY})
    stage.write("big/a", LIGHT)
    stage.write("big/b", LIGHT)
    first = stage.start("big/a").runs()
    stage.start("big/b").waits().runs(15).finish()
    first.finish()


@pytest.mark.slow
def test_a_guess_does_not_keep_a_step_waiting_for_ever(stage: Stage) -> None:
    """The running step leaves less room than the guess, and more than the other really needs."""
    stage.learn(a=HEAVY)
    held = stage.latest()["peak_memory_bytes"] * 33 // 32
    stage.box.env["CCSHIM_MEMORY"] = f"{held // 1024 + 30 * 1024}K"
    stage.write("b", LIGHT)
    first = stage.start("a").runs()
    second = stage.start("b", "-S").waits(1).runs(20)
    stage.cue("b", "go").touch()
    [line] = own_lines(stage.box.finish(second.process))
    assert "b.c is waiting for memory: it is guessed to need 41 MiB" in line
    first.finish()


@pytest.mark.parametrize("inputs", ["libbig.a", "-L. -lbig"])
@pytest.mark.usefixtures("main_object")
def test_a_link_is_guessed_by_its_inputs(stage: Stage, inputs: str) -> None:
    box = stage.box
    box.write("big.c", "char big[50 << 20] = {1};\n")
    box.prepare("gcc -c big.c")
    box.prepare("ar rc libbig.a big.o")
    stage.learn(a=HEAVY)
    heavy = stage.start("a").runs()
    link = start_link(stage, inputs)
    wait_until(lambda: has_arrived(link), "the link has asked for room")
    time.sleep(0.5)
    assert not box.exists("a.out")
    heavy.finish()
    assert box.finish(link).exit == 0


@pytest.mark.usefixtures("main_object")
def test_a_small_link_is_not_taken_for_a_large_one(stage: Stage) -> None:
    box = stage.box
    stage.learn(a=HEAVY)
    for name, size in (("large", HEAVY), ("small", LIGHT)):
        box.write(f"{name}.o", f"{size} 1 0\n")
    box.compile(f"{stage.compiler} large.o -o large")
    stage.start("a").runs()
    box.compile(f"{stage.compiler} small.o -o small", timeout=20)
    assert stage.latest()["waited_ms"] == 0


def has_spoken(step: Step) -> bool:
    return bool(select.select([step.process.stderr], [], [], 0)[0])


@pytest.mark.slow
def test_a_long_wait_is_explained_once(stage: Stage) -> None:
    """A probe says nothing, since its build system may take any text for a failure."""
    box = stage.box
    stage.learn(huge=HUGE, b=LIGHT, conftest=LIGHT)
    huge = stage.start("huge").runs()
    box.env["CCSHIM_CACHE"] = "on"
    probe, waiter = stage.start("conftest").waits(), stage.start("b").waits()
    wait_until(lambda: has_spoken(waiter), "it says why it waits")
    time.sleep(0.5)
    huge.finish()
    for name in ("b", "conftest"):
        stage.cue(name, "go").touch()
    [line] = box.finish(waiter.process).stderr.splitlines()
    assert line.startswith("ccshim: b.c is waiting for memory: it has needed ")
    assert "budget of 350 MiB is kept for 1 running step," in line
    assert box.finish(probe.process).stderr == ""
