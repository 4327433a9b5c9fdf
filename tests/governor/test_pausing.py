"""When steps outgrow their estimates, the youngest is paused, and never for ever."""

import os
import signal
import subprocess

import pytest

from governor.stage import LIGHT, Stage, Step, family_of, is_stopped
from support.machine import LINUX_SANDBOX, tool, unshare
from support.processes import pids_named, programs_in_session, wait_until
from support.sandbox import Argv

BUSY = {"BUSY": "1"}


def overrun(stage: Stage, cache: str = "off", via: Argv = ()) -> tuple[Step, Step]:
    """Start two steps, and let the older one fill the budget. The stand-in has side effects."""
    stage.learn(older=LIGHT, younger=40)
    older = stage.start("older", env=BUSY | {"GROWTH": "330"}).runs()
    younger = stage.start("younger", env=BUSY | {"CCSHIM_CACHE": cache}, via=via).runs()
    older.grows()
    return older, younger.is_paused()


@pytest.mark.parametrize("how", ["off", "on", "in a pid namespace", "in Bazel's sandbox"])
def test_the_youngest_is_paused_until_there_is_room(stage: Stage, how: str) -> None:
    via: Argv = unshare("-pf") if how == "in a pid namespace" else ()
    if how == "in Bazel's sandbox":
        folders = [word for name in ("/dev/shm", stage.box.root) for word in ("-w", str(name))]
        via = [tool(LINUX_SANDBOX), "-N", "-W", stage.box.work, *folders, "--"]
    older, younger = overrun(stage, "off" if how == "off" else "on", via)
    stage.cue("younger", "started").unlink()
    stage.cue("younger", "go").touch()
    younger.is_paused()
    older.finish()
    assert stage.box.finish(younger.process).exit == 0
    assert not younger.has_started(), "it ran twice"
    logged = [call for call in stage.box.log() if call["source"] == "younger.c"][-1]
    assert logged["waited_ms"] >= 50 and logged["restarts"] == 0


@pytest.mark.parametrize("cache", ["off", "on"])
@pytest.mark.parametrize("whom", ["group", "wrapper"])
def test_a_signal_ends_a_paused_step(stage: Stage, cache: str, whom: str) -> None:
    _, younger = overrun(stage, cache)
    (os.killpg if whom == "group" else os.kill)(younger.process.pid, signal.SIGINT)
    assert stage.box.finish(younger.process, timeout=20).exit == -signal.SIGINT
    assert not programs_in_session(younger.process.pid)


@pytest.mark.parametrize("cache", ["off", "on"])
@pytest.mark.parametrize("victims", [[0], [1], [1, 0]], ids=["wrapper", "monitor", "both"])
def test_a_paused_step_does_not_outlast_ccshim(
    stage: Stage, cache: str, victims: list[int]
) -> None:
    """It is killed or goes on. They are stopped first, so that neither can tidy up."""
    _, younger = overrun(stage, cache)
    family = family_of(younger.process.pid)
    stage.cue("younger", "go").touch()
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for victim in victims:
            os.kill(family[victim], number)
    wait_until(lambda: not programs_in_session(younger.process.pid), "all of it has ended")


def test_it_goes_on_when_the_older_step_is_killed(stage: Stage) -> None:
    older, younger = overrun(stage)
    os.killpg(older.process.pid, signal.SIGKILL)
    younger.finish()


@pytest.mark.slow
def test_it_goes_on_when_the_older_step_is_suspended(stage: Stage) -> None:
    older, younger = overrun(stage)
    os.killpg(older.process.pid, signal.SIGSTOP)
    stage.cue("younger", "go").touch()
    result = stage.box.finish(younger.process)
    assert result.exit == 0
    assert "younger.c is waiting for memory: it is paused at 4" in result.stderr


def test_it_is_paused_again_after_the_shell_continues_it(stage: Stage) -> None:
    older, younger = overrun(stage)
    for number in (signal.SIGSTOP, signal.SIGCONT):
        os.killpg(younger.process.pid, number)
    younger.is_paused()
    older.finish()
    younger.finish()


@pytest.mark.long
def test_it_goes_on_when_the_older_step_waits_for_it(stage: Stage) -> None:
    stage.learn(older=LIGHT, younger=40)
    older = stage.start("older", env={"GROWTH": "330"}).runs()
    younger = stage.start("younger", env=BUSY).runs()
    older.grows()
    younger.is_paused().finish()
    older.finish()


def test_a_background_build_outlives_its_shell(stage: Stage) -> None:
    """The kernel hangs up on a process group that loses its shell while a member is stopped."""
    stage.learn(older=LIGHT, younger=40)
    older = stage.start("older", env=BUSY | {"GROWTH": "330"}).runs()
    login = [tool("bash"), "-c", 'set -m; "$@" & read -r', "bash"]
    younger = stage.start("younger", env=BUSY, via=login, stdin=subprocess.PIPE).runs()
    [compiler] = pids_named(younger.process.pid, "hog")
    older.grows()
    wait_until(lambda: is_stopped(compiler), "it is paused")
    younger.process.kill()
    younger.process.wait()
    stage.box.remove("younger.o")
    stage.cue("younger", "go").touch()
    older.finish()
    wait_until(lambda: not programs_in_session(younger.process.pid), "it has ended")
    assert stage.box.exists("younger.o")


def test_a_step_that_outgrows_the_budget_alone_goes_on(stage: Stage) -> None:
    stage.learn(only=LIGHT)
    only = stage.start("only", env=BUSY | {"GROWTH": "380"}).runs()
    only.grows()
    only.is_measured(380)
    assert not is_stopped(family_of(only.process.pid)[-1])
    only.finish()
    assert stage.latest()["waited_ms"] == 0
