"""The program under test, and what this machine offers; a missing tool skips the test."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent.parent
CCSHIM = Path(os.environ.get("CCSHIM_UNDER_TEST") or TESTS.parent / "out/bin/ccshim").absolute()
NOBODY = 65534
LINUX_SANDBOX = f"/usr/libexec/{os.uname().machine}-linux-gnu/bazel/linux-sandbox"


def tool(name: str) -> str:
    """The path of a program on PATH."""
    return shutil.which(name) or pytest.skip(f"needs {name}")


def require_root() -> None:
    if os.geteuid() != 0:
        pytest.skip("needs root")


def shell(script: str) -> list[str]:
    """A prefix under which bash runs `script` with the command as "$@"."""
    return [tool("bash"), "-c", script, "bash"]


def unshare(*flags: str) -> list[str]:
    """A prefix that runs a command in new namespaces."""
    prefix = [tool("unshare"), *([] if os.geteuid() == 0 else ["--map-root-user"]), *flags]
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode:
        pytest.skip(f"needs unshare {' '.join(flags)}")
    return prefix


def with_mounts(script: str) -> list[str]:
    """A prefix that runs a command after `script`, whose mounts no other process sees."""
    return [*unshare("--mount", "--propagation=private"), *shell(f'set -e; {script}; exec "$@"')]


@functools.cache
def is_sanitized() -> bool:
    return b"__asan_init" in CCSHIM.read_bytes()


@functools.cache
def build_fixture(name: str, *flags: str) -> bytes:
    """The program that fixtures/NAME.c compiles to."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, name)
        source = TESTS / "fixtures" / f"{name}.c"
        options = ["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-pthread", *flags]
        subprocess.run([tool("gcc"), *options, source, "-o", program], check=True)
        return program.read_bytes()


@functools.cache
def can_observe() -> bool:
    """Whether a process here may install a seccomp listener."""
    if os.uname().sysname != "Linux":
        return False
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "confine")
        program.write_bytes(build_fixture("confine"))
        program.chmod(0o755)
        done = subprocess.run([program, "listener", "true"], capture_output=True, check=False)
        return done.returncode == 0
