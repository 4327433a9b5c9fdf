"""Ctrl-C, SIGTERM and Ctrl-Z in the middle of a compile."""

import os
import signal
import time
from collections.abc import Callable

import pytest

from support.processes import programs_in_session, wait_until, wait_until_compiling
from support.sandbox import Process, Sandbox
from support.sources import PLAIN, SLOW_CXX

pytestmark = pytest.mark.usefixtures("observer")

# A terminal signals the whole process group; a build tool may signal only its child.
INTERRUPTIONS = pytest.mark.parametrize(
    ("send", "number"),
    [
        (os.killpg, signal.SIGINT),
        (os.killpg, signal.SIGHUP),
        (os.killpg, signal.SIGTERM),
        (os.kill, signal.SIGTERM),
    ],
    ids=["ctrl-c", "hangup", "term-group", "term-wrapper"],
)
Send = Callable[[int, int], None]


def start_compiling(box: Sandbox, command: str, signals: str = "--default-signal") -> Process:
    process = box.start(box.launched(command), via=["env", signals])
    wait_until_compiling(process)
    return process


def interrupt(box: Sandbox, process: Process, send: Send, number: int) -> None:
    send(process.pid, number)
    try:
        assert box.finish(process, timeout=20).exit == -number
        wait_until(lambda: not programs_in_session(process.pid), "the compiler has stopped", 10)
    finally:
        if programs_in_session(process.pid):
            os.killpg(process.pid, signal.SIGKILL)


@INTERRUPTIONS
def test_endless_compile_stops(box: Sandbox, cc: str, send: Send, number: int) -> None:
    box.write("a.cc", SLOW_CXX.replace("i < 3", "i < 300"))
    limit = "-fconstexpr-ops-limit" if cc == "gcc" else "-fconstexpr-steps"
    process = start_compiling(box, f"$CXX {limit}=2000000000 -c a.cc")
    interrupt(box, process, send, number)
    assert os.listdir(box.work) == ["a.cc"]
    assert not os.listdir(box.tmp)


@INTERRUPTIONS
def test_partial_output_is_removed_and_not_stored(box: Sandbox, send: Send, number: int) -> None:
    box.write("a.c", PLAIN)
    box.wrap_tool("as", "[ -f hang ] && echo partial > a.o && exec sleep 40")
    box.write("hang", "")
    process = box.start(box.launched("gcc -Btools/ -c a.c"), via=["env", "--default-signal"])
    wait_until(lambda: "sleep" in programs_in_session(process.pid), "the assembler hangs")
    interrupt(box, process, send, number)
    assert not box.exists("a.o")
    assert box.stats()["hits"] == 0
    box.remove("hang")
    assert box.outcome("gcc -Btools/ -c a.c") != "hit"


def test_interrupted_compile_runs_again(box: Sandbox) -> None:
    box.write("a.cc", SLOW_CXX)
    interrupt(box, start_compiling(box, "g++ -c a.cc"), os.killpg, signal.SIGINT)
    assert box.outcome("g++ -c a.cc") == "miss"


def test_ignored_hangup_stays_ignored(box: Sandbox) -> None:
    box.write("a.cc", SLOW_CXX)
    process = start_compiling(box, "g++ -c a.cc", "--ignore-signal=HUP")
    os.killpg(process.pid, signal.SIGHUP)
    assert box.finish(process).exit == 0
    assert box.exists("a.o")


def test_stopped_and_continued(box: Sandbox) -> None:
    box.write("a.cc", SLOW_CXX)
    process = start_compiling(box, "g++ -c a.cc")
    os.killpg(process.pid, signal.SIGSTOP)
    time.sleep(0.2)
    os.killpg(process.pid, signal.SIGCONT)
    assert box.finish(process).exit == 0
    box.remove("a.o")
    assert box.outcome("g++ -c a.cc") == "hit"
