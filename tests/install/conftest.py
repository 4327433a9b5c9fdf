"""An installation of the program under test, made by `make install`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from install.making import make_install
from support.sandbox import Sandbox


@pytest.fixture(scope="session")
def prefix() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="ccshim-prefix-") as folder:
        make_install("install", f"PREFIX={folder}")
        yield Path(folder).resolve()


@pytest.fixture
def installed(box: Sandbox, prefix: Path) -> Sandbox:
    """A sandbox with the installation on PATH."""
    box.program = prefix / "bin/ccshim"
    box.env["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
    return box
