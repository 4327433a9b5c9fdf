"""Two machines that share nothing, each with its own home, checkout and cache."""

from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("remote.team", "archive.archives")

from remote.team import Machine, Team  # noqa: E402


@pytest.fixture
def team(root: Path, seccomp: None) -> Iterator[Team]:
    with Team(root) as members:
        yield members


@pytest.fixture
def one(team: Team) -> Machine:
    return team.machine(None)


@pytest.fixture
def two(team: Team) -> Machine:
    return team.machine(None)
