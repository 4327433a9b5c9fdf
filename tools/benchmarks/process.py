"""Running commands, and preparing the folders that they run in."""

import contextlib
import ctypes
import os
import resource
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

# ccache trusts a file's stamp only once the file is two seconds old.
SETTLE_SECONDS = 2.1
PR_SET_CHILD_SUBREAPER = 36


class BenchError(Exception):
    """A section cannot give a figure that means what it claims."""


def neutral_environment() -> dict[str, str]:
    """The caller's environment, without the settings of either cache or of a build."""
    unwanted = ("CCACHE_", "CCSHIM_", "CMAKE_", "MAKE", "MFLAGS", "CONFIG_SITE", "PYTHONPATH")
    flags = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS")
    return {k: v for k, v in os.environ.items() if not k.startswith(unwanted) and k not in flags}


def attempt(
    command: Sequence[str | Path], cwd: Path, env: Mapping[str, str] = {}
) -> subprocess.CompletedProcess[bytes]:
    """Runs a command that may fail, with `env` added to the neutral environment."""
    return subprocess.run(
        command,
        cwd=cwd,
        env={**neutral_environment(), "PWD": str(cwd), **env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )


def run(command: Sequence[str | Path], cwd: Path, env: Mapping[str, str] = {}) -> str:
    """Runs a command that must succeed, and returns its output."""
    result = attempt(command, cwd, env)
    if result.returncode:
        said = (result.stdout + result.stderr).decode(errors="replace")[-2000:]
        raise BenchError(f"{shlex.join(map(str, command))} exited {result.returncode}:\n{said}")
    return result.stdout.decode(errors="replace")


def timed(command: Sequence[str | Path], cwd: Path, env: Mapping[str, str]) -> float:
    """Wall-clock seconds, for commands long enough that starting them does not count."""
    start = time.perf_counter()
    run(command, cwd, env)
    return time.perf_counter() - start


@contextlib.contextmanager
def adopting_orphans() -> Iterator[None]:
    """Makes the agent, and any other process that detaches itself, a child that can be timed."""
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    if prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0):
        raise BenchError(f"cannot adopt orphans: {os.strerror(ctypes.get_errno())}")
    try:
        yield
    finally:
        prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0), 0, 0, 0)


def reaped_cpu_seconds(wait: bool = False) -> float:
    """Of all children that have ended. With `wait`, it first lets them all end."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, 0 if wait else os.WNOHANG)[0]:
            pass
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def settle() -> None:
    """Waits until the files just written are old enough for both caches' fastest paths."""
    time.sleep(SETTLE_SECONDS)


def empty_folder(path: Path) -> Path:
    if path.exists():
        shutil.rmtree(path)
    path.mkdir(parents=True)
    return path


def objects_under(folder: Path) -> dict[Path, bytes]:
    objects = {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.o")}
    if not objects:
        raise BenchError(f"the build left no object in {folder}")
    return objects


def count_same(expected: Mapping[Path, bytes], actual: Mapping[Path, bytes]) -> int:
    return sum(actual.get(path) == content for path, content in expected.items())
