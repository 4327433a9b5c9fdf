"""These tests run with the default for `fallback`, which the sandbox otherwise turns off."""

import pytest

from support.sandbox import Sandbox


@pytest.fixture(autouse=True)
def default_fallback(box: Sandbox) -> None:
    del box.env["CCSHIM_FALLBACK"]
    # A crashing clang starts its symbolizer, for which the observer runs the compile once more.
    box.env["LLVM_DISABLE_SYMBOLIZATION"] = "1"
