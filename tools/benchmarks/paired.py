"""CPU time, measured so that a difference of 2% shows.

A shared machine's speed drifts by 15% between rounds. Commands that start together on one core take
turns every few milliseconds, so the drift slows them all alike.
"""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path

from .process import BenchError, adopting_orphans, neutral_environment, reaped_cpu_seconds


@dataclass(frozen=True)
class Job:
    command: Sequence[str | Path]
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)


def charge(job: Job, core: int) -> float:
    """Runs the job, and returns the CPU seconds of all its processes, detached ones too."""
    os.sched_setaffinity(0, {core})
    with adopting_orphans(), tempfile.TemporaryFile() as text:
        before = reaped_cpu_seconds()
        status = subprocess.call(
            job.command,
            cwd=job.cwd,
            env={**neutral_environment(), "PWD": str(job.cwd), **job.env},
            stdin=subprocess.DEVNULL,
            stdout=text,
            stderr=text,
        )
        seconds = reaped_cpu_seconds(wait=True) - before
        text.seek(0)
        said = text.read().decode(errors="replace")[-2000:]
    if status:
        raise BenchError(f"{shlex.join(map(str, job.command))} exited {status}:\n{said}")
    return seconds


def cpu_seconds(turns: Sequence[Sequence[Job]], core: int | None = None) -> list[float]:
    """Runs each turn's jobs together, and returns the total for each place in a turn."""
    core = max(os.sched_getaffinity(0)) if core is None else core
    width = len(turns[0])
    totals = [0.0] * width
    with ProcessPoolExecutor(width, get_context("forkserver")) as pool:
        for number, jobs in enumerate(turns):
            order = [(number + offset) % width for offset in range(width)]
            started = [(place, pool.submit(charge, jobs[place], core)) for place in order]
            for place, future in started:
                totals[place] += future.result()
    return totals
