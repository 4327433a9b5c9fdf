"""These tests run with the default for `fallback`, and some with gcc 15."""

import pytest

from support.sandbox import Sandbox
from support.toolchains import conda_file


@pytest.fixture(autouse=True)
def default_fallback(box: Sandbox) -> None:
    del box.env["CCSHIM_FALLBACK"]


@pytest.fixture
def relaxed(box: Sandbox) -> None:
    box.env["CCSHIM_MEND"] = "relaxed"


@pytest.fixture
def gcc15() -> str:
    return str(conda_file("gxx_linux-64", "bin/x86_64-conda-linux-gnu-gcc", "15"))
