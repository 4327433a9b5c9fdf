"""A shared folder: several users, many writers, its size, planted links and a mount that hangs."""

import contextlib
import os
import random
import signal
import time
from pathlib import Path

import pytest

from remote.team import IMPATIENT, Machine, Team
from remote.test_stores import stored
from support.machine import require_root, tool, with_mounts
from support.processes import wait_until
from support.stores import SharedFolder

GROUP = 61000


def member(team: Team, store: SharedFolder, user: int, groups: str = f"{GROUP}") -> Machine:
    machine = team.machine(store)
    machine.install_programs()
    machine.become(user)
    machine.prefix[-1] = f"--groups={groups}"
    return machine


def age(paths: list[Path], days: int) -> None:
    for path in paths:
        os.utime(path, (time.time() - days * 86400,) * 2)


def weighty(number: int, *machines: Machine) -> str:
    """A command whose result takes about 200 KB, however it is compressed."""
    for machine in machines:
        machine.write(f"noise{number}", random.Random(number).randbytes(200_000))
        machine.write(f"w{number}.c", f'__asm__(".incbin \\"noise{number}\\"");\n')
    return f"gcc -c w{number}.c"


def all_files(store: SharedFolder) -> list[Path]:
    return stored(store, "ac") + stored(store, "cas")


@pytest.mark.parametrize(
    ("mode", "below"),
    [(0o2770, ""), (0o770, "missing"), pytest.param(0o1770, "", marks=pytest.mark.repeated)],
)
def test_the_folders_group_shares_it_whatever_the_umask(team: Team, mode: int, below: str) -> None:
    require_root()
    top = team.shared_folder().data
    top.mkdir()
    os.chown(top, 0, GROUP)
    top.chmod(mode)
    store = SharedFolder(top / below)
    one, two = member(team, store, 61001), member(team, store, 61002)
    one.share(umask=0o077)
    for path in store.data.rglob("*"):
        status = path.stat()
        assert status.st_gid == GROUP
        assert status.st_mode & 0o1777 == (0o770 if path.is_dir() else 0o660)
    age(all_files(store), 2)
    two.expect("remote hit")
    assert all(path.stat().st_mtime > time.time() - 3600 for path in all_files(store))

    outsider = member(team, store, 61003, "61003")
    outsider.expect("miss")
    assert "Permission denied" in outsider.log()[-1]["remote_error"]


def test_a_new_folder_is_not_opened_to_everyone(team: Team) -> None:
    store = SharedFolder(team.root / "tmp for all/cache")
    store.data.parent.mkdir()
    store.data.parent.chmod(0o1777)
    team.machine(store).share(umask=0o022)
    assert store.data.stat().st_mode & 0o022 == 0


def test_spellings_of_the_address(team: Team) -> None:
    store = team.shared_folder()
    team.machine(store, remote=f"{store.data.as_uri().replace('file', 'FILE', 1)}/").share()
    team.machine(store).expect("remote hit")


def test_a_folder_that_is_read_only(team: Team) -> None:
    store = team.shared_folder()
    team.machine(store).share()
    two = team.machine(store)
    two.mount(f"mount --bind -o ro '{store.data}' '{store.data}'")
    two.expect("miss", "gcc -O1 -c a.c")
    assert "Read-only file system" in two.flush().stderr
    two.expect("remote hit")


def test_a_folder_whose_parent_is_missing(team: Team) -> None:
    one = team.machine(SharedFolder(team.root / "not mounted/cache"))
    one.expect("miss")
    assert "mounted and answers" in " ".join(one.problem().split())
    assert not (team.root / "not mounted").exists()


def test_many_writers_at_once(team: Team) -> None:
    store = team.shared_folder()
    *writers, reader = (team.machine(store) for _ in range(4))
    commands = [machine.sources(4) for machine in (*writers, reader)][0]
    calls = [(one, one.start(one.launched(command))) for command in commands for one in writers]
    assert {one.finish(process).exit for one, process in calls} == {0}
    assert [one.flush().stderr for one in writers] == [""] * len(writers)
    for command in commands:
        reader.compile(command)
    assert reader.outcomes() == ["remote hit"] * len(commands)
    assert list(store.data.rglob("*tmp*")) == []


def test_the_least_recently_used_go_first(team: Team) -> None:
    store = team.shared_folder()
    one, two, three = (team.machine(store, remote_max_size="1M") for _ in range(3))
    commands = [weighty(number, one, two, three) for number in range(6)]
    for number, command in enumerate(commands[:4]):
        earlier = all_files(store)
        one.share(command)
        age([path for path in all_files(store) if path not in earlier], 10 - number)
    shard = all_files(store)[0].parent
    foreign, abandoned = shard / "notes", shard / f"ccshim-tmp-{'0' * 36}"
    for path in (foreign, abandoned, store.data / "ccshim-trimming"):
        path.touch()
        age([path], 30)
    two.expect("remote hit", commands[0])
    for command in commands[4:]:
        two.share(command)
    assert sum(path.stat().st_size for path in all_files(store)) <= 1 << 20
    assert (foreign.exists(), abandoned.exists()) == (True, False)
    three.env["CCSHIM_REMOTE_UPLOAD"] = "off"
    outcomes = [three.how(command) for command in commands]
    assert outcomes == ["remote hit", "miss", "miss", "remote hit", "remote hit", "remote hit"]


def test_a_result_that_would_empty_the_folder_is_kept_out(team: Team) -> None:
    one = team.machine(team.shared_folder(), remote_max_size="300K")
    one.expect("miss", weighty(0, one))
    assert "remote_max_size" in one.flush().stderr


@pytest.mark.parametrize("planted", ["file-link", "pipe", "shard-link"])
def test_what_is_planted_is_not_followed(team: Team, planted: str) -> None:
    store = team.shared_folder()
    team.machine(store).share()
    private = team.root / "private"
    private.mkdir()
    places = list(store.data.glob("??" if planted == "shard-link" else "??/*"))
    for number, path in enumerate(places):
        path.rename(private / str(number))
        if planted == "pipe":
            os.mkfifo(path)
        else:
            path.symlink_to(private / str(number))

    def state() -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in private.rglob("*")}

    age(list(state()), 2)
    before = state()
    two = team.machine(store)
    two.expect("miss")
    assert two.flush().exit == (planted == "shard-link")
    assert state() == before


@pytest.mark.slow
def test_a_mount_that_hangs(team: Team) -> None:
    require_root()
    store = team.shared_folder()
    team.machine(store).share()
    mounted = SharedFolder(team.root / "mounted")
    mounted.data.mkdir()
    two = team.machine(mounted, remote_upload="off", **IMPATIENT)
    script = f"{tool('bindfs')} -f '{store.data}' {mounted.data} >&- 2>&- & echo $! >{two.root}/pid"
    script += f"; until mountpoint -q {mounted.data}; do kill -0 $!; sleep 0.02; done"
    two.succeed([two.program, "agent", "start"], via=with_mounts(script))
    server = int((two.root / "pid").read_text())
    try:
        os.kill(server, signal.SIGSTOP)
        two.expect("miss", timeout=20)
        assert "did not answer" in two.log()[-1]["remote_error"]
        assert "did not answer" in two.agent()["outage"]
        os.kill(server, signal.SIGCONT)
        wait_until(lambda: "outage" not in two.agent(), "the folder is used again", 90)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(server, signal.SIGKILL)
