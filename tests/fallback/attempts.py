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


def traced(box: Sandbox, flags: list[str], command: str, **options: Any) -> tuple[Result, str]:
    """Run a command through ccshim, under strace with these flags; return its record too."""
    record = box.root / "strace"
    strace = [tool("strace"), "-fqq", "-esignal=none", *flags, "-o", str(record)]
    if box.run([*strace, "true"]).exit:
        pytest.skip("needs ptrace")
    return box.run([*strace, *box.launched(command)], **options), record.read_text()


def attempts(box: Sandbox, command: str, **options: Any) -> tuple[Result, list[str]]:
    """Run a command with -c through ccshim; return the compiler of each attempt."""
    result, calls = traced(box, ["-z", "-s256", "-etrace=execve"], command, **options)
    compilers = []
    for listed in re.findall(r"execve\(.*?\[(.*)\]", calls)[1:]:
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
