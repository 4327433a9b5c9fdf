"""Many processes use one store: across pid namespaces, while killed, and beside maintenance."""

import os
import signal
import stat
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from support.machine import NOBODY, unshare
from support.sandbox import Sandbox
from support.sources import INCLUDES_V


def compile_numbers(box: Sandbox, worker: int, numbers: Sequence[int], **options: Any) -> None:
    for number in numbers:
        box.compile(f"gcc -DV={number} -c a.c -o {worker}.o", **options)
        assert f"<value {number}>".encode() in box.read(f"{worker}.o")


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("a.c", '#define S(x) #x\n#define T(x) S(x)\nchar s[] = "<value " T(V) ">";\n')


@pytest.mark.parametrize("namespaces", [False, True], ids=["one-namespace", "same-pids"])
def test_concurrent_writers_lose_nothing(box: Sandbox, namespaces: bool) -> None:
    via = unshare("--pid", "--fork", "--mount-proc") if namespaces else []

    def work(worker: int) -> None:
        compile_numbers(box, worker, [worker * 10 + n for n in range(6)] * 2, via=via)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert box.counts() == {"miss": 24, "hit": 24}
    assert box.ccshim("verify").exit == 0


def test_pid_namespace_with_the_hosts_proc(box: Sandbox) -> None:
    """There /proc/N is some other process than the compiler whose pid is N."""
    via = unshare("--pid", "--fork")
    box.write("a.c", INCLUDES_V)
    for value in (1, 2, 1):
        box.define("v.h", value)
        box.same_as_bare("gcc -c a.c", via=via)


@pytest.mark.parametrize("command", ["clear", "trim", "verify"])
def test_maintenance_beside_a_build(box: Sandbox, command: str) -> None:
    with ThreadPoolExecutor(2) as pool:
        builds = [pool.submit(compile_numbers, box, worker, [1, 2, 3] * 4) for worker in range(2)]
        while not all(build.done() for build in builds):
            box.succeed([box.program, command])
            time.sleep(0.02)
        for build in builds:
            build.result()
    assert box.ccshim("verify").exit == 0


@pytest.mark.usefixtures("seccomp")
@pytest.mark.parametrize(
    "rounds", [10, pytest.param(150, marks=[pytest.mark.long, pytest.mark.slow])]
)
def test_killed_writers_leave_a_sound_store(box: Sandbox, rounds: int) -> None:
    """Each call is killed as soon as it is seen to write the database."""
    box.warm("gcc -DV=1 -c a.c")
    database = box.cache / "v1/data.mdb"
    for number in range(rounds):
        box.bulky(f"n{number}", 1_000_000)
        before = database.stat().st_mtime_ns
        process = box.start(box.launched(f"gcc -c n{number}.c -o n.o"))
        while process.poll() is None:
            if database.stat().st_mtime_ns != before:
                os.killpg(process.pid, signal.SIGKILL)
                break
            time.sleep(0.0002)
        box.finish(process)
        box.remove("n.o")
        box.same_as_bare(f"gcc -c n{number}.c -o n.o")
        box.remove(f"n{number}.bin")
    assert box.ccshim("verify").exit == 0
    assert box.outcome("gcc -DV=1 -c a.c") == "hit"


def test_users_share_a_cache(box: Sandbox) -> None:
    box.become(NOBODY)
    box.compile("gcc -DV=1 -c a.c", umask=0)
    box.remove("a.o")
    box.become(NOBODY - 1)
    for path in (box.cache, *box.cache.rglob("*")):
        assert path.stat().st_mode & stat.S_IWOTH, f"{path} ignores the umask"
        os.chown(path, NOBODY, NOBODY)
    assert box.outcome("gcc -DV=1 -c a.c") == "hit"
    box.warm("gcc -DV=2 -c a.c")
