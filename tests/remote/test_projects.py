"""libiberty and GoogleTest, shared between machines and built by remote execution."""

from pathlib import Path

import pytest

from projects.building import BUILD_TIMEOUT_SECONDS, forget_calls
from remote.builds import Project, unpack_libiberty
from remote.team import Machine, Remote, Team
from support.processes import wait_until
from support.servers import Certificates, Server

pytestmark = pytest.mark.slow

GOOGLETEST = Path("/usr/src/googletest")
WHOLE = [pytest.param(name, marks=pytest.mark.long) for name in ("libiberty", "googletest")]


@pytest.fixture(scope="session")
def libiberty(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return unpack_libiberty(tmp_path_factory.mktemp("libiberty"))


@pytest.fixture(params=["part", *WHOLE])
def project(request: pytest.FixtureRequest) -> Project:
    if request.param != "googletest":
        return Project(request.param, request.getfixturevalue("libiberty"))
    if not GOOGLETEST.is_dir():
        pytest.skip("needs googletest")
    return Project(request.param, GOOGLETEST)


def hide(machine: Machine) -> str:
    return f"mount -t tmpfs none {machine.root}"


def assert_second_machine_hits(team: Team, server: Remote, project: Project) -> None:
    one, two = (team.machine(server, relocate="on") for _ in range(2))
    for machine, other in ((one, two), (two, one)):
        project.check_out(machine)
        machine.mount(hide(other))
    expected = project.build(one, "-g")
    assert one.flush(timeout=BUILD_TIMEOUT_SECONDS).exit == 0
    assert project.build(two, "-g") == expected
    # A source that two targets compile comes from the remote once, and then from the local cache.
    calls = zip(two.outcomes(), two.log(), strict=True)
    fetched = {call["source"] for outcome, call in calls if outcome == "remote hit"}
    assert [call["outcome"] for call in two.log()] == ["hit"] * len(expected), two.log()
    assert fetched == {call["source"] for call in two.log()}


def test_a_second_machine_hits_every_compile(team: Team, server: Server, project: Project) -> None:
    assert_second_machine_hits(team, server, project)


@pytest.mark.long
def test_the_same_without_grpc(team: Team, store: Remote, project: Project) -> None:
    assert_second_machine_hits(team, store, project)


def test_the_same_with_client_certificates(
    team: Team, certificates: Certificates, project: Project
) -> None:
    server = team.server("bazel", tls=certificates, client_certificates=True)
    assert_second_machine_hits(team, server, project)


@pytest.mark.parametrize(
    ("flags", "confinement"),
    [
        ("-g", ""),
        pytest.param("-g0", "", marks=pytest.mark.long),
        pytest.param("-g", "no-namespaces", marks=pytest.mark.long),
    ],
)
def test_workers_that_cannot_see_the_checkout_build_it(
    team: Team, kind: str, project: Project, flags: str, confinement: str
) -> None:
    one = team.machine(None, remote_exec="on", remote_queue_timeout="15m")
    one.env |= team.server(kind, mounts=hide(one), via=team.confined(confinement)).settings()
    project.check_out(one)
    expected = project.build(one, flags, launcher=False)
    assert project.build(one, flags, jobs=100) == expected
    compiled = [outcome for outcome in one.outcomes() if outcome != "hit"]
    assert len(compiled) >= len({call["source"] for call in one.log()})
    assert compiled.count("remote run") >= 0.95 * len(compiled), one.log()


def test_the_server_is_killed_halfway(team: Team, server: Server, libiberty: Path) -> None:
    project = Project("part", libiberty)
    one = team.machine(server, remote_exec="on")
    project.check_out(one)
    expected = project.build(one, "-g", launcher=False)
    command = project.configure(one, "-g")
    forget_calls(one)
    process = one.start([*command, "-s", "-j3"], cwd="build")
    log = Path(one.env["CCSHIM_LOG"])
    wait_until(lambda: log.read_text().count("\n") >= 4, "some have been compiled", 120)
    server.stop()
    result = one.finish(process, timeout=120)
    assert (result.exit, result.stderr) == (0, "")
    assert project.products(one) == expected
    assert set(one.outcomes()) == {"remote run", "miss"}
