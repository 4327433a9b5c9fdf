"""The first release, built from the repository's history: its caches must go on working."""

import fcntl
import subprocess
from pathlib import Path

import pytest

from support.machine import TESTS, tool

COMMIT = "ac73b60"


def build_first_release() -> Path:
    folder = TESTS.parent / "out" / f"release-{COMMIT}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "Makefile").exists():
            command = [tool("git"), "-C", TESTS.parent, "archive", COMMIT]
            archive = subprocess.run(command, capture_output=True, check=False)
            if archive.returncode:
                pytest.skip(f"needs commit {COMMIT} in the repository's history")
            subprocess.run([tool("tar"), "-x", "-C", folder], input=archive.stdout, check=True)
        subprocess.run([tool("make"), "-s", "-j2", "-C", folder, "CFLAGS=-O0"], check=True)
    return folder / "out/bin/ccshim"
