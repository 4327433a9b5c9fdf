"""Seeing which compiles a call really ran, and how it reported a fallback."""

import re
from pathlib import Path
from typing import Any

import pytest

from support.machine import tool
from support.rules import NOTE, own_lines
from support.sandbox import Result, Sandbox

CRASHERS = Path(__file__).with_name("crashers")
# Like the real crashers, and unlike `__debug crash`, this gets through the preprocessor.
CRASHES_CLANG = "#pragma clang __debug parser_crash\n"
CRASHES_WHEN_OPTIMIZED = f"#ifdef __OPTIMIZE__\n{CRASHES_CLANG}#endif\n"
ONLY_INQUIRES = {"-###", "-E", "-M"}


def crasher(name: str) -> str:
    return (CRASHERS / name).read_text()


def attempts(box: Sandbox, command: str, **options: Any) -> tuple[Result, list[str]]:
    """Run a command with -c through ccshim; return the compiler of each attempt."""
    strace = [tool("strace"), "-fqqz", "-s256", "-etrace=execve", "-esignal=none"]
    record = box.root / "strace"
    if box.run([*strace, "-o", record, "true"]).exit:
        pytest.skip("needs ptrace")
    result = box.run([*strace, "-o", record, *box.launched(command)], **options)
    compilers = []
    for listed in re.findall(r"execve\(.*?\[(.*)\]", record.read_text())[1:]:
        argv = re.findall(r'"(.*?)"', listed)
        if "-c" in argv and not ONLY_INQUIRES.intersection(argv):
            compilers.append(Path(argv[0]).name)
    return result, compilers


def announcement(result: Result) -> str:
    """Require success, with one line of ccshim's as all of stderr; return that line."""
    assert result.exit == 0, result.stderr
    assert len(own_lines(result)) == 1, result.stderr
    assert result.stderr.splitlines() == own_lines(result)
    assert not result.stderr.startswith(NOTE)
    return result.stderr.strip()


def recover(box: Sandbox, command: str, **options: Any) -> str:
    """Require a command to succeed through a fallback; return the line that says so."""
    return announcement(box.run(box.launched(command), **options))
