"""A server that is down, slow or hung: the build goes on, and says nothing on stderr."""

import itertools
import socket
import time

import pytest

from remote import faults
from remote.messages import new
from remote.proxy import Proxy
from remote.team import COMMAND, IMPATIENT, Machine, Team
from support.processes import wait_until
from support.servers import Server

RETRIED = "UNKNOWN DEADLINE_EXCEEDED ABORTED INTERNAL UNAVAILABLE RESOURCE_EXHAUSTED CANCELLED"


def assert_trouble_shows(machine: Machine) -> None:
    assert machine.log()[-1]["remote_error"]
    assert machine.stats()["remote_errors"] >= 1
    assert "remote" in machine.why()
    assert "remote" in machine.succeed([machine.program, "stats"]).lower()


def test_doctor_is_content_with_a_working_server(team: Team, server: Server) -> None:
    one = team.machine(server)
    result = one.doctor()
    assert result.exit == 0, result
    assert server.address in result.stdout


def test_a_server_that_is_down(team: Team) -> None:
    server = team.server()
    server.stop()
    one = team.machine(server)
    one.expect("miss")
    assert_trouble_shows(one)
    assert server.address in one.problem()
    assert one.flush().exit == 1
    one.expect("hit")


@pytest.mark.slow
def test_a_server_that_accepts_and_says_nothing(team: Team) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"grpc://127.0.0.1:{listener.getsockname()[1]}"
        one = team.machine(None, remote=address, **IMPATIENT)
        one.expect("miss", timeout=20)
        assert_trouble_shows(one)
        assert address in one.problem()


@pytest.mark.parametrize("method", ["GetCapabilities", "GetActionResult", "BatchReadBlobs", "Read"])
@pytest.mark.slow
def test_a_call_that_hangs(team: Team, proxy: Proxy, method: str) -> None:
    team.machine(proxy).share()
    (faults.streams_only if method == "Read" else faults.never_inline)(proxy)
    faults.hold(proxy, method)
    two = team.machine(proxy, **IMPATIENT)
    two.expect("miss", timeout=20)
    assert_trouble_shows(two)


@pytest.mark.slow
def test_an_upload_that_hangs_ends_the_flush(team: Team, proxy: Proxy) -> None:
    faults.hold(proxy, *faults.UPLOADS)
    one = team.machine(proxy, remote_retries="0", **IMPATIENT)
    one.expect("miss")
    assert one.flush().exit == 1


def test_a_slow_server_still_serves(team: Team, proxy: Proxy) -> None:
    team.machine(proxy).share()
    faults.delay(proxy, 0.15)
    team.machine(proxy).expect("remote hit")


@pytest.mark.slow
def test_a_download_that_trickles_is_given_up(team: Team, proxy: Proxy) -> None:
    team.machine(proxy).share()
    faults.streams_only(proxy)

    @proxy.on("Read")
    def _(call, forward):
        for part in forward(call):
            for byte in part.data:
                if call.over.wait(0.2):
                    return
                yield type(part)(data=bytes([byte]))

    team.machine(proxy, **IMPATIENT).expect("miss", timeout=20)


def test_an_outage_is_paid_for_once(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy)
    one.env |= IMPATIENT
    one.start_agent()
    faults.hold(proxy)
    first, *others = one.sources(11)
    one.compile(first)
    before = len(proxy.calls)
    for command in others:
        one.compile(command)
    assert len(proxy.calls) - before < len(others) / 2
    assert one.stats()["remote_errors"] == 11


@pytest.mark.slow
def test_the_server_is_used_again_once_it_is_back(team: Team) -> None:
    server = team.server()
    team.machine(server).share()
    server.stop()
    two = team.machine(server, cache="read-only")
    two.expect("miss")
    server.start()

    def hits() -> bool:
        two.compile(COMMAND)
        return two.outcomes()[-1] == "remote hit"

    wait_until(hits, "the breaker closes", 90)


@pytest.mark.slow
def test_passing_failures_are_retried(team: Team, proxy: Proxy) -> None:
    one, two = team.machine(proxy), team.machine(proxy)
    for value, code in enumerate(RETRIED.split()):
        for machine in (one, two):
            machine.define("v.h", value)
        for method in ("FindMissingBlobs", *faults.UPLOADS):
            faults.refuse(proxy, code, method, times=1)
        one.share()
        for method in ("GetActionResult", "BatchReadBlobs"):
            faults.refuse(proxy, code, method, times=1)
        two.expect("remote hit")


@pytest.mark.slow
def test_retries_are_few_and_back_off(team: Team, proxy: Proxy) -> None:
    faults.refuse(proxy, "UNAVAILABLE", "UpdateActionResult")
    one = team.machine(proxy, remote_retries="4")
    one.expect("miss")
    assert one.flush().exit == 1
    calls = proxy.seen("UpdateActionResult")
    times = [c.started for c in calls if c.request.action_digest == calls[0].request.action_digest]
    assert len(times) == 5
    # Load can only lengthen a pause, so only a least length is certain.
    assert max(later - earlier for earlier, later in itertools.pairwise(times)) > 0.05


def test_a_download_that_breaks_is_fetched_whole(team: Team, server: Server) -> None:
    """Bazel's worker ignores read_offset, so resuming there would repeat the start."""
    proxy = team.proxy(server)
    one, two = team.machine(proxy), team.machine(proxy)
    for machine in (one, two):
        machine.bulky("big", 5_000_000)
    one.share("gcc -c big.c")
    broken = []

    @proxy.on("Read")
    def _(call, forward):
        received = 0
        for part in forward(call):
            if received > 1_000_000 and not broken:
                broken.append(call)
                raise faults.Refusal("UNAVAILABLE")
            received += len(part.data)
            yield part

    two.may_wait = True
    two.expect("remote hit", "gcc -c big.c")
    assert broken


@pytest.mark.slow
def test_a_download_that_drips(team: Team, proxy: Proxy) -> None:
    one, two = team.machine(proxy), team.machine(proxy, remote_timeout="2s")
    one.write("a.c", "char large[50000000] = {1};\n")
    two.write("a.c", one.read("a.c"))
    one.compile(COMMAND)
    assert one.flush().exit == 0

    @proxy.on("Read")
    def _(call, forward):
        for _ in range(600):
            yield new("ReadResponse", data=b"x")
            time.sleep(0.2)

    two.compile(COMMAND)
    assert "stalled" in two.log()[-1]["remote_error"]
