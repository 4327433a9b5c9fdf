"""The programs of faults.mk, built from the same objects as the ccshim under test."""

import subprocess
from pathlib import Path

from support.machine import TESTS, is_sanitized, tool

REPOSITORY = TESTS.parent


def build(program: Path) -> Path:
    variant = ["SANITIZE=1"] if is_sanitized() else []
    subprocess.run([tool("make"), "-s", "-C", REPOSITORY, *variant, program], check=True)
    return program
