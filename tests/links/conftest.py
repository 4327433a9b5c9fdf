"""Every test here runs with the observer that infers."""

import pytest

from support.sandbox import Sandbox


@pytest.fixture(autouse=True)
def inferring(box: Sandbox) -> None:
    box.env["CCSHIM_OBSERVER"] = "compiler"
