import pytest

from governor.stage import Stage
from support.sandbox import Sandbox


@pytest.fixture
def stage(box: Sandbox) -> Stage:
    return Stage(box)
