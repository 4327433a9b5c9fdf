"""What a step prints reaches the user while it runs, and is not lost if the job is killed."""

import os
import select
import signal
import subprocess

import pytest

from support.processes import pids_named, wait_until
from support.sandbox import Process, Sandbox
from support.sources import PLAIN

# The steps wait for the test, so text that was held until their end would never come.
PATIENCE_SECONDS = 15
SPIN = "until [ -f go ]; do :; done"
CALL = "gcc -Btools/ -c a.c"


@pytest.fixture(autouse=True)
def with_a_fallback(box: Sandbox) -> None:
    """Text is held longest when another compiler may follow."""
    box.write("a.c", PLAIN)
    box.env["CCSHIM_FALLBACK"] = "clang"


def next_text(process: Process) -> bytes:
    assert process.stderr
    assert select.select([process.stderr], [], [], PATIENCE_SECONDS)[0], "nothing was shown"
    return os.read(process.stderr.fileno(), 4096)


@pytest.mark.parametrize("cache", ["on", "off"])
def test_prompts_are_shown(box: Sandbox, cache: str) -> None:
    """Were each held for its two seconds, the call would outlast the test's patience."""
    box.wrap_tool("as", 'while printf "more? " >&2; read x; do :; done')
    via = ["timeout", str(PATIENCE_SECONDS)]
    env = {"CCSHIM_CACHE": cache}
    process = box.start(box.launched(CALL), via=via, env=env, stdin=subprocess.PIPE, bufsize=0)
    assert process.stdin
    for _ in range(10):
        assert next_text(process) == b"more? "
        process.stdin.write(b"yes\n")
    assert box.finish(process).exit == 0


@pytest.mark.usefixtures("seccomp")
def test_text_of_a_busy_step_is_shown_and_stored_whole(box: Sandbox) -> None:
    # The test ends the loop by a signal, since a file that appeared would be a changed input.
    loop = "trap 'go=1' USR1; echo first >&2; until [ -n \"$go\" ]; do :; done"
    box.write("bin/cc", f'#!/bin/sh\n{loop}\necho second >&2\nexec gcc "$@"\n', 0o755)
    process = box.start(box.launched("bin/cc -c a.c"))
    assert next_text(process) == b"first\n"
    os.kill(pids_named(process.pid, "cc")[0], signal.SIGUSR1)
    assert box.finish(process).stderr == "second\n"
    box.remove("a.o")
    assert box.run(box.launched("bin/cc -c a.c")).stderr == "first\nsecond\n"
    assert box.counts() == {"miss": 1, "hit": 1}


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_text_outlives_a_kill(box: Sandbox, send, number: int) -> None:
    count = "i=0; while [ $i -lt 9000 ]; do i=$((i + 1)); done"
    box.wrap_tool("as", f"echo out; echo error >&2; {count}; : > printed; {SPIN}")
    process = box.start(box.launched(CALL))
    wait_until(lambda: box.exists("printed"), "the step has printed")
    send(process.pid, number)
    result = box.finish(process)
    assert (result.exit, result.stdout) == (-number, "out\n")
    assert result.stderr.count("error\n") == 1
