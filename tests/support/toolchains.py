"""Toolchains that are kept off PATH: those that tools/test puts under out/conda/."""

from pathlib import Path

import pytest

from support.machine import TESTS

CONDA = TESTS.parent / "out/conda"


def conda_file(package: str, pattern: str) -> Path:
    """A file of a conda-forge package."""
    for marker in sorted(CONDA.glob(f"{package}-[0-9]*/.complete"), reverse=True):
        for path in marker.parent.glob(pattern):
            return path
    pytest.skip(f"needs conda-forge's {package}, which tools/test installs")
