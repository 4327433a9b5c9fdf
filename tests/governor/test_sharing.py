"""One budget across caches, namespaces and sandboxes, and none where nothing can be written."""

import os
from pathlib import Path

import pytest

from governor.stage import HEAVY, HUGE, LIGHT, Stage
from support.machine import LINUX_SANDBOX, NOBODY, require_root, tool, unshare, with_mounts
from support.sandbox import Argv


def take_turns(stage: Stage, via: Argv = (), env: dict[str, str] | None = None) -> None:
    """Require a step that is run in this way to wait for an ordinary one, and the reverse."""
    stage.learn(a=HEAVY)
    stage.write("b", HEAVY)
    stage.box.succeed(stage.argv("b"), via=via, env=env)
    first = stage.start("a").runs()
    second = stage.start("b", via=via, env=env).waits()
    first.finish()
    second.runs()
    third = stage.start("a").waits()
    second.finish()
    third.finish()


def test_builds_with_different_caches_share_the_budget(stage: Stage) -> None:
    take_turns(stage, env={"CCSHIM_DIR": str(stage.box.root / "other")})


def test_containers_that_share_only_the_cache_share_the_budget(stage: Stage) -> None:
    take_turns(stage, via=[*unshare("-pf"), *with_mounts("mount -t tmpfs none /dev/shm")])


def test_steps_with_one_pid_are_told_apart(stage: Stage) -> None:
    stage.learn(a=HEAVY, b=HEAVY)
    first = stage.start("a", via=unshare("-pf")).runs()
    second = stage.start("b", via=unshare("-pf")).waits()
    first.finish()
    second.finish()


@pytest.mark.parametrize("writable", ["/dev/shm", "cache"])
def test_bazels_sandbox_shares_the_budget(stage: Stage, writable: str) -> None:
    box = stage.box
    folders = [box.root / writable, stage.cues]
    options = [word for folder in folders for word in ("-w", str(folder))]
    take_turns(stage, via=[tool(LINUX_SANDBOX), "-N", "-W", box.work, *options, "--"])


@pytest.mark.parametrize("shm", ["-o ro", "-o size=4k"])
def test_with_nothing_writable_steps_run_at_once(stage: Stage, shm: str) -> None:
    stage.mount(f"mount -t tmpfs {shm} none /dev/shm", "! head -c 8192 /dev/zero 2>&- >/dev/shm/x")
    stage.box.env["CCSHIM_DIR"] = "/dev/shm/x/cache"
    stage.learn(a=HUGE)
    stage.write("b", LIGHT)
    stage.start("a").runs()
    stage.start("b").finish()


def test_the_shared_folder_is_private(stage: Stage) -> None:
    stage.write("a", LIGHT)
    stage.box.succeed(stage.argv("a"), umask=0)
    folder = stage.private_folder()
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600]


@pytest.mark.parametrize("fault", ["another user's", "open to all", "a link"])
def test_a_shared_folder_that_is_not_private_is_left_alone(stage: Stage, fault: str) -> None:
    folder: Path = stage.shm / "elsewhere" if fault == "a link" else stage.private_folder()
    folder.mkdir(0o700)
    if fault == "a link":
        stage.private_folder().symlink_to(folder.name)
    elif fault == "open to all":
        folder.chmod(0o777)
    else:
        require_root()
        os.chown(folder, NOBODY, NOBODY)
    take_turns(stage)
    assert not list(folder.iterdir())
