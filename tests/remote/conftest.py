"""Each test gets empty servers of its own, so that none can hit what another stored."""

from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("remote.team", "remote.builds")

from remote.proxy import Proxy  # noqa: E402
from remote.team import Remote, Team  # noqa: E402
from support.servers import Certificates, Server  # noqa: E402
from support.stores import Bucket, Minio, Seaweed  # noqa: E402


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


@pytest.fixture(scope="session")
def minio(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Minio]:
    with Minio(tmp_path_factory.mktemp("minio")) as running:
        yield running


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Seaweed]:
    with Seaweed(tmp_path_factory.mktemp("seaweed")) as running:
        yield running


@pytest.fixture
def bucket(minio: Minio) -> Bucket:
    return minio.bucket()


@pytest.fixture(
    params=["nginx", "minio", "folder", pytest.param("seaweed", marks=pytest.mark.long)]
)
def store(request: pytest.FixtureRequest, team: Team) -> Remote:
    """Repeat a test for each real store that does not speak gRPC."""
    if request.param == "nginx":
        return team.nginx()
    if request.param == "folder":
        return team.shared_folder()
    return request.getfixturevalue(request.param).bucket()
