"""Toolchains that are kept off PATH: those that tools/test puts under out/conda/."""

import re
from pathlib import Path

import pytest

from support.machine import TESTS

CONDA = TESTS.parent / "out/conda"


def conda_file(package: str, pattern: str, version: str = "") -> Path:
    """A file of a conda-forge package, in the first pinned version that starts with `version`."""
    pins = (TESTS.parent / "tools/lib/setup.sh").read_text()
    pin = re.search(rf"\]='?{re.escape(package)}=({re.escape(version)}[\d.]*)", pins)
    assert pin, f"tools/lib/setup.sh pins no {package} {version}"
    prefix = CONDA / f"{package}-{pin[1]}"
    if (prefix / ".complete").exists():
        for path in prefix.glob(pattern):
            return path
    pytest.skip(f"needs conda-forge's {package}, which tools/test installs")
