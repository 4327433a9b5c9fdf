"""Concurrent calls on one small cache, each in a pid namespace of its own, with kill -9 about."""

import contextlib
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.machine import unshare, with_mounts
from support.processes import TIMEOUT_SECONDS
from support.sandbox import Process, Sandbox

WORKERS = 4
STRIKES_PER_CALL = 0.4
LARGEST_OBJECT = 400_000
SOURCE = """\
#include "v.h"
__asm__(".section .rodata\\n.incbin \\"../noise\\", " SKIP ", " SIZE "\\n.text");
int main(void) {
    int unused;
    return V;
}
"""
COMPILE = "gcc -Wall -MD -c a.c -o out"
LINK = "gcc -Wall -nostdlib -static -e main a.c -MD -MF out.d -o out"


@dataclass(frozen=True)
class Job:
    command: str
    header: str


def descendants(pid: int) -> list[int]:
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, children.read_text().split()):
                found += [child, *descendants(child)]
    return found


def kill_if(pid: int, is_ours: Callable[[int], bool]) -> str | None:
    """Returns the name of the process. The descriptor rules out a pid that was reused."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        handle = os.pidfd_open(pid)
        stack.callback(os.close, handle)
        name = Path(f"/proc/{pid}/comm").read_text().strip()
        if is_ours(pid):
            signal.pidfd_send_signal(handle, signal.SIGKILL)
            return name
    return None


def named(pids: list[int], prefix: str) -> list[int]:
    with contextlib.suppress(OSError):
        return [pid for pid in pids if Path(f"/proc/{pid}/comm").read_text().startswith(prefix)]
    return []


def strike(call: Process, chance: random.Random, duration: float) -> str | None:
    """Kills any process of a call at any moment, or else lies in wait for a short-lived one."""
    prefix = chance.choice(["", "", "", "cc1", "as", "ld"])
    time.sleep(0 if prefix else chance.uniform(0, duration))
    deadline = time.monotonic() + 5
    while call.poll() is None and time.monotonic() < deadline:
        if pids := named(descendants(call.pid), prefix):
            return kill_if(chance.choice(pids), lambda pid: pid in descendants(call.pid))
        time.sleep(0.001)
    return None


def describe_waits(call: Process) -> str:
    lines = []
    for pid in descendants(call.pid):
        with contextlib.suppress(OSError):
            parts = [
                Path(f"/proc/{pid}/{name}").read_text() for name in ("stat", "wchan", "syscall")
            ]
            lines.append(" ".join(part.strip()[:60] for part in parts))
    return "\n".join(lines)


class Storm:
    """The seed fixes each worker's calls and strikes; how they interleave is up to the machine."""

    def __init__(self, box: Sandbox, seed: int, variants: int) -> None:
        self.box = box
        self.seed = seed
        self.victims: Counter[str] = Counter()
        self._over = threading.Event()
        # A killed compile is retried alone, which must not wait for the machine's other builds.
        (box.root / "shm").mkdir()
        self._namespace = [
            *with_mounts(f"mount --bind {box.root}/shm /dev/shm"),
            *unshare("--pid", "--fork", "--mount-proc"),
        ]
        chance = random.Random(seed)
        box.write("noise", chance.randbytes(LARGEST_OBJECT + variants))
        box.write("bare/a.c", SOURCE)
        self._expected: dict[Job, tuple[object, ...]] = {}
        sizes = [int(LARGEST_OBJECT ** chance.uniform(0.75, 1)) for _ in range(variants)]
        for number, size in enumerate(sizes):
            header = (
                f'#define V {number:<5}\n#define SKIP "{number:<5}"\n#define SIZE "{size:<7}"\n'
            )
            # A key holds only so many entries, and they should leave for want of room instead.
            own_key = f" -DJOB={number}" if number % 5 else ""
            job = Job((COMPILE if number % 6 else LINK) + own_key, header)
            box.write("bare/v.h", header)
            result = box.run(box.split(job.command), cwd="bare")
            assert result.exit == 0, result.stderr
            self._expected[job] = (*self._outputs("bare"), result.stderr)
        box.env["CCSHIM_MAX_SIZE"] = str(sum(sizes) * 2 // 3)

    def _outputs(self, folder: str) -> tuple[bytes, ...]:
        return tuple(self.box.read(f"{folder}/{name}") for name in ("out", "out.d"))

    def _work(self, worker: int, calls: int) -> None:
        box, folder = self.box, f"worker{worker}"
        chance = random.Random(f"{self.seed} {worker}")
        env = {"CCSHIM_FALLBACK": "" if worker % 2 else "off"}
        longest = 0.05
        box.write(f"{folder}/a.c", SOURCE)
        for number in range(calls):
            if self._over.is_set():
                return
            job = chance.choice(list(self._expected))
            box.write(f"{folder}/v.h", job.header, mtime=0)
            if chance.random() < 0.5:
                box.remove(f"{folder}/out", f"{folder}/out.d")
            is_struck, aim = chance.random() < STRIKES_PER_CALL, random.Random(chance.random())
            started = time.monotonic()
            call = box.start(box.launched(job.command), via=self._namespace, cwd=folder, env=env)
            victim = strike(call, aim, longest) if is_struck else None
            where = f"seed {self.seed}, worker {worker}, call {number}, killed {victim}"
            try:
                call.communicate(timeout=TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                self._over.set()
                pytest.fail(f"hung: {where}\n{describe_waits(call)}")
            result = box.finish(call)
            where += f": {result}"
            if victim:
                self.victims[victim] += 1
            elif not is_struck:
                longest = max(0.9 * longest, min(time.monotonic() - started, 0.5))
            assert victim or result.exit == 0, where
            if result.exit == 0:
                *outputs, warnings = self._expected[job]
                assert list(self._outputs(folder)) == outputs, where
                assert victim or result.stderr == warnings, where

    def _repeat(self, chore: Callable[[], object]) -> None:
        while not self._over.wait(0.3):
            chore()

    def repeat_each_job(self) -> None:
        for job, (*outputs, _) in self._expected.items():
            self.box.write("worker0/v.h", job.header)
            self.box.compile(job.command, cwd="worker0")
            assert list(self._outputs("worker0")) == outputs, job

    def maintain(self) -> None:
        for command in ("verify", "trim"):
            result = self.box.ccshim(command)
            assert result.exit == 0 or "lock" in result.stderr, f"seed {self.seed}: {result}"

    def run(self, calls: int, chores: Sequence[Callable[[], object]]) -> None:
        """Each chore is done again and again meanwhile."""
        with ThreadPoolExecutor(WORKERS + len(chores)) as pool:
            others = [pool.submit(self._repeat, chore) for chore in chores]
            try:
                for work in [pool.submit(self._work, n, calls // WORKERS) for n in range(WORKERS)]:
                    work.result()
            finally:
                self._over.set()
            for other in others:
                other.result()
