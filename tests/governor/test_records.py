"""What is measured, and what a step is then expected to need."""

import shutil
import signal
import sys
import time

import pytest

from governor.stage import HEAVY, HUGE, LIGHT, MIB, WATCH_SECONDS, Stage, family_of, has_arrived
from support.processes import kill_compiler, wait_until, wait_until_compiling
from support.sources import SLOW_CXX

# What the driver, the monitor and a sanitizer may add.
SLACK = 60
LARGEST_CHILD = """\
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def is_taken_for_heavy(stage: Stage, name: str, flags: str = "-c", cwd: str = ".") -> bool:
    """Whether a step waits beside a heavy one, which stops at assembly and so is not its kin."""
    stage.write("other", HEAVY)
    stage.box.succeed(stage.argv("other", "-S"))
    other = stage.start("other", "-S").runs()
    step = stage.start(name, flags, cwd=cwd)
    wait_until(lambda: has_arrived(step.process), "it has asked for room")
    time.sleep(WATCH_SECONDS)
    other.finish()
    step.finish()
    return bool(stage.latest()["waited_ms"] > 0)


@pytest.mark.parametrize(("takers", "sharers", "total"), [(1, 0, 100), (3, 0, 300), (1, 3, 100)])
def test_the_peak_is_that_of_all_processes_together(
    stage: Stage, takers: int, sharers: int, total: int
) -> None:
    stage.write("a", 100, takers, sharers)
    step = stage.start("a").is_measured(total)
    time.sleep(WATCH_SECONDS)
    step.finish()
    assert total <= stage.latest()["peak_memory_bytes"] / MIB < total + SLACK


def test_the_peak_of_a_real_compile_is_what_the_kernel_says(stage: Stage) -> None:
    box = stage.box
    box.write("a.cpp", "#include <regex>\n")
    kilobytes = int(box.succeed([sys.executable, "-c", LARGEST_CHILD, *box.split("g++ -c a.cpp")]))
    box.compile("g++ -c a.cpp", env={"CCSHIM_CACHE": "on"})
    excess = stage.latest()["peak_memory_bytes"] - 1024 * kilobytes
    assert -10 < excess / MIB < SLACK


@pytest.mark.parametrize(("size", "neighbour"), [(HEAVY, LIGHT), (LIGHT, HEAVY)])
def test_a_record_survives_edits_new_defines_and_clear(
    stage: Stage, size: int, neighbour: int
) -> None:
    stage.learn(a=size)
    stage.learn(b=neighbour, c=neighbour, d=neighbour, e=neighbour)
    stage.write("a", 1)
    assert stage.box.ccshim("clear").exit == 0
    assert is_taken_for_heavy(stage, "a", "-c -DNEW") == (size == HEAVY)


def test_a_record_follows_a_step_through_sandbox_folders(stage: Stage) -> None:
    """Both workspaces have an a.c, so only the name of the place tells the two apart."""
    folders = ["sandbox/1/execroot/big", "sandbox/2/execroot/small", "sandbox/3/execroot/small"]
    for folder, size in zip(folders, (HEAVY, LIGHT, LIGHT), strict=True):
        stage.write(f"{folder}/a", size)
        stage.start("a", cwd=folder).finish()
    for workspace in ("big", "small"):
        folder = f"sandbox/4/execroot/{workspace}"
        stage.write(f"{folder}/a", 1)
        assert is_taken_for_heavy(stage, "a", cwd=folder) == (workspace == "big")


@pytest.mark.parametrize("folder", ["big", "small"])
def test_a_new_step_is_estimated_from_its_kin(stage: Stage, folder: str) -> None:
    stage.learn(None, **{"small/a": LIGHT, "big/b": HEAVY})
    stage.write(f"{folder}/new", 1)
    assert is_taken_for_heavy(stage, f"{folder}/new") == (folder == "big")


def test_a_step_that_fails_early_keeps_its_record(stage: Stage) -> None:
    stage.learn(a=HEAVY)
    stage.box.write("a.c", "")
    assert [stage.box.run(stage.argv("a")).exit for _ in range(3)] == [1, 1, 1]
    stage.write("a", 1)
    assert is_taken_for_heavy(stage, "a")


def test_a_record_sinks_when_the_step_has_shrunk(stage: Stage) -> None:
    stage.learn(a=HEAVY)
    for _ in range(3):
        stage.learn(a=LIGHT)
    assert not is_taken_for_heavy(stage, "a")


def test_growth_is_recorded_even_if_the_wrapper_is_killed(stage: Stage) -> None:
    stage.learn(a=LIGHT)
    stage.write("a", HEAVY)
    step = stage.start("a").is_measured(HEAVY)
    step.process.kill()
    stage.box.finish(step.process)
    stage.write("a", 1)
    assert is_taken_for_heavy(stage, "a")


def test_a_waiting_step_learns_from_kin_that_finish(stage: Stage) -> None:
    stage.write("huge", HUGE)
    stage.write("a", LIGHT)
    stage.write("b", LIGHT)
    huge = stage.start("huge").is_measured(HUGE)
    first, second = stage.start("a").waits(), stage.start("b").waits()
    huge.finish()
    wait_until(lambda: first.has_started() or second.has_started(), "either has started")
    (second if first.has_started() else first).waits()


def test_damaged_files_are_as_good_as_empty(stage: Stage) -> None:
    stage.learn(a=HEAVY)
    for path in (*stage.private_folder().iterdir(), *stage.box.cache.rglob("peaks")):
        path.write_bytes(b"\xff" * 100_003)
    shutil.copy(stage.private_folder() / "steps-v2", stage.box.cache / "v1")
    stage.learn(a=HEAVY)
    assert is_taken_for_heavy(stage, "a")


@pytest.mark.parametrize("fallback", ["", "off"])
def test_a_kill_raises_the_record(stage: Stage, fallback: str) -> None:
    """240 MiB fit beside a heavy step, and half as much again do not."""
    stage.box.env |= {"CCSHIM_FALLBACK": fallback, "CCSHIM_MEMORY": "555M"}
    stage.learn(a=240)
    assert not is_taken_for_heavy(stage, "a")
    step = stage.start("a").runs()
    step.signal_compiler(signal.SIGKILL)
    stage.cue("a", "go").touch()
    assert stage.box.finish(step.process).exit == (-signal.SIGKILL if fallback else 0)
    assert is_taken_for_heavy(stage, "a")


def test_a_killed_compile_is_retried_alone(stage: Stage) -> None:
    box = stage.box
    box.env |= {"CCSHIM_FALLBACK": "", "CCSHIM_MEMORY": "4G", "CCSHIM_CACHE": "on"}
    stage.learn(a=LIGHT, b=LIGHT)
    box.env["CCSHIM_CACHE"] = "refresh"
    box.write("slow.cpp", SLOW_CXX)
    neighbour = stage.start("a").runs()
    call = box.start(box.launched("g++ -c slow.cpp"))
    kill_compiler(call)
    wait_until(lambda: family_of(call.pid) == [call.pid], "the compiler is gone")
    time.sleep(0.5)
    assert family_of(call.pid) == [call.pid]

    neighbour.finish()
    wait_until_compiling(call)
    call.send_signal(signal.SIGSTOP)
    late = stage.start("b").waits()
    call.send_signal(signal.SIGCONT)
    late.runs(60)
    result = box.finish(call)
    assert (result.exit, box.exists("slow.o")) == (0, True)
    assert "a retry succeeded" in result.stderr
    assert stage.latest()["waited_ms"] >= 400
