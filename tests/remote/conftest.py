"""Each test gets empty servers of its own, so that none can hit what another stored."""

from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("remote.team", "remote.builds")

from remote.proxy import Proxy  # noqa: E402
from remote.team import Team  # noqa: E402
from support.servers import Certificates, Server  # noqa: E402


@pytest.fixture
def team(root: Path, seccomp: None) -> Iterator[Team]:
    with Team(root) as members:
        yield members


@pytest.fixture(
    params=["buildbox", pytest.param("bazel", marks=[pytest.mark.slow, pytest.mark.repeated])]
)
def kind(request: pytest.FixtureRequest) -> str:
    """Repeat a test for each real server."""
    return str(request.param)


@pytest.fixture
def server(team: Team, kind: str) -> Server:
    return team.server(kind)


@pytest.fixture
def proxy(team: Team) -> Proxy:
    """A proxy in front of buildbox."""
    return team.proxy()


@pytest.fixture(scope="session")
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Certificates:
    return Certificates.create(tmp_path_factory.mktemp("tls") / "team")
