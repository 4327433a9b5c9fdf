"""Terminals, waiting, and finding the processes that a test started."""

import contextlib
import fcntl
import os
import pty
import signal
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Callable
from pathlib import Path

import pytest

TIMEOUT_SECONDS = 60


def wait_until(condition: Callable[[], object], what: str, seconds: float = 20) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            pytest.fail(f"timed out waiting until {what}")
        time.sleep(0.01)


def _session_members(session: int) -> list[tuple[int, str, float]]:
    """The pid, name and user CPU seconds of each live process in a session."""
    members = []
    # A glob would fail on a process that ends meanwhile.
    for path in (Path("/proc", name, "stat") for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError):
            head, _, tail = path.read_text(errors="replace").rpartition(") ")
            fields = tail.split()
            if fields and fields[0] != "Z" and int(fields[3]) == session:
                seconds = int(fields[11]) / os.sysconf("SC_CLK_TCK")
                members.append((int(path.parent.name), head.partition("(")[2], seconds))
    return members


def programs_in_session(session: int) -> list[str]:
    """The names of the live processes in a session that Sandbox.start began."""
    return [name for _, name, _ in _session_members(session)]


def pids_named(session: int, program: str, cpu_seconds: float = 0) -> list[int]:
    members = _session_members(session)
    return [pid for pid, name, cpu in members if name == program and cpu >= cpu_seconds]


def _busy_compilers(process: subprocess.Popen[bytes]) -> list[int]:
    assert process.poll() is None, "the compile ended too soon"
    members = _session_members(process.pid)
    return [pid for pid, name, cpu in members if name.startswith(("cc1", "clang")) and cpu >= 0.1]


def wait_until_compiling(process: subprocess.Popen[bytes]) -> None:
    """Wait until a call's compiler is well into SLOW_CXX, and so past any preprocessor run."""
    wait_until(lambda: _busy_compilers(process), "the compiler is at work")


def kill_compiler(process: subprocess.Popen[bytes]) -> None:
    """End the compiler proper of a call on SLOW_CXX, as the kernel does when memory runs out."""
    wait_until_compiling(process)
    os.kill(_busy_compilers(process)[0], signal.SIGKILL)


class Terminal:
    """A pseudo-terminal that keeps what is written to `writer`."""

    def __init__(self, columns: int) -> None:
        self._reader, self.writer = pty.openpty()
        fcntl.ioctl(self.writer, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self._data = b""
        self._thread = threading.Thread(target=self._drain, daemon=True)
        self._thread.start()

    def _drain(self) -> None:
        with contextlib.suppress(OSError):
            while chunk := os.read(self._reader, 65536):
                self._data += chunk

    def close(self) -> bytes:
        os.close(self.writer)
        self._thread.join(TIMEOUT_SECONDS)
        os.close(self._reader)
        return self._data
