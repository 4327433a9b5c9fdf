"""A work folder: writing inputs into it, and recording what a command changed there."""

import contextlib
import hashlib
import os
import random
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support.machine import build_fixture

OLD_TIME = 1_600_000_000
LINUX_NULL_DEVICE = os.makedev(1, 3)

Effects = dict[str, str]
Normalizer = Callable[[bytes], bytes]


def contrast(expected: Effects, actual: Effects) -> str:
    """The first few differences, or nothing."""
    parts = []
    for key in sorted(expected.keys() | actual.keys()):
        want, got = expected.get(key, "untouched"), actual.get(key, "untouched")
        if want != got:
            start = max(0, len(os.path.commonprefix([want, got])) - 40)
            parts.append(f"{key}: want {want[start:][:160]!a}, got {got[start:][:160]!a}")
    return "; ".join(parts[:4])


class Workspace:
    """Names are relative to `work`. `normalizers` maps a suffix to what is compared of a file."""

    def __init__(self, work: Path) -> None:
        self.work = work
        self.normalizers: dict[str, Normalizer] = {}
        self._clock = OLD_TIME

    def write(
        self, name: str | Path, content: str | bytes, mode: int = 0o644, mtime: int | None = None
    ) -> Path:
        """Write a file in place, dated in the past but later than earlier ones."""
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        self.backdate(name, mtime)
        return path

    def read(self, name: str | Path) -> bytes:
        return (self.work / name).read_bytes()

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.work / name)

    def backdate(self, name: str | Path, mtime: int | None = None) -> None:
        self._clock += 10
        when = self._clock if mtime is None else mtime
        os.utime(self.work / name, (when, when))

    def define(self, name: str, value: int, mtime: int | None = None) -> None:
        self.write(name, f"#define V {value}\n", mtime=mtime)

    def script(self, name: str, body: str, mtime: int | None = None) -> None:
        self.write(name, f"#!/bin/sh\n{body}\n", 0o755, mtime)

    def bulky(self, name: str, size: int) -> None:
        """Write NAME.c, whose object holds `size` bytes that do not compress."""
        self.write(f"{name}.bin", random.Random(name).randbytes(size))
        self.write(f"{name}.c", f'__asm__(".incbin \\"{name}.bin\\"");\n')

    def install(self, fixture: str, *flags: str) -> str:
        """Put a program from fixtures/ into bin/ and return its path."""
        return str(self.write(f"bin/{fixture}", build_fixture(fixture, *flags), 0o755))

    def symlink(self, name: str, target: str | Path) -> None:
        self.remove(name)
        (self.work / name).parent.mkdir(parents=True, exist_ok=True)
        (self.work / name).symlink_to(target)

    def mkdir(self, *names: str) -> None:
        for name in names:
            (self.work / name).mkdir(parents=True, exist_ok=True)

    def remove(self, *names: str) -> None:
        for name in names:
            (self.work / name).unlink(missing_ok=True)

    def null_device(self) -> str:
        """A null device to write to: a private one wherever /dev could be damaged."""
        if not os.access(os.path.dirname(os.devnull), os.W_OK):
            return os.devnull
        try:
            os.mknod(self.work / "null", stat.S_IFCHR | 0o666, LINUX_NULL_DEVICE)
            (self.work / "null").write_bytes(b"")
        except PermissionError:
            pytest.skip("cannot make a private null device")
        return "null"

    @contextlib.contextmanager
    def watch(self, clean: bool) -> Iterator[Effects]:
        """Record names, modes and bytes that change; with `clean`, then remove what is new."""
        effects: Effects = {}
        before = self._snapshot()
        yield effects
        after = self._snapshot()
        for name in sorted(before.keys() | after.keys(), reverse=True):
            if before.get(name) != after.get(name):
                effects[f"file {name}"] = after.get(name, "deleted")
            if clean and name not in before:
                path = self.work / name
                if stat.S_ISDIR(path.lstat().st_mode):
                    path.rmdir()
                else:
                    path.unlink()

    def _snapshot(self) -> dict[str, str]:
        return {str(p.relative_to(self.work)): self._describe(p) for p in self.work.rglob("*")}

    def _describe(self, path: Path) -> str:
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return f"link to {os.readlink(path)}"
        if not stat.S_ISREG(mode) or not os.access(path, os.R_OK):
            return stat.filemode(mode)
        data = path.read_bytes()
        if path.suffix in self.normalizers:
            data = self.normalizers[path.suffix](data)
        return f"{stat.filemode(mode)} {len(data)}B {hashlib.sha256(data).hexdigest()[:12]}"
