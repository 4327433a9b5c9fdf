"""Fixtures of the fault tests."""

from collections.abc import Iterator

import pytest

from faults.mounts import Mounts
from support.sandbox import Sandbox


@pytest.fixture
def mounts(box: Sandbox) -> Iterator[Mounts]:
    made = Mounts(box)
    yield made
    made.unmount_all()
