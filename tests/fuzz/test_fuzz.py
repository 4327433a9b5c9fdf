"""Each target gets through its seeds and a little fuzzing. tools/fuzz runs them for longer."""

import re
import subprocess

import pytest

from support.machine import TESTS, tool


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [1, pytest.param(120, marks=pytest.mark.long)])
def test_fuzzers(seconds: int) -> None:
    tool("clang")
    command = [TESTS.parent / "tools/fuzz", "--fresh", "--seed", "1", "--seconds", str(seconds)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    passed = re.findall(r"^(\w+): no fault in [1-9]\d* inputs$", result.stdout, re.M)
    assert sorted(f"{name}_fuzz.c" for name in passed) == sorted(
        path.name for path in TESTS.glob("fuzz/*_fuzz.c")
    )
