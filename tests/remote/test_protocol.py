"""What the agent owes a server: its limits, its instance name, compression and metadata."""

import re

import pytest

from remote import faults
from remote.messages import METADATA_HEADER, digest_of, new, parse
from remote.proxy import Proxy, Refusal
from remote.team import Machine, Team
from support.machine import is_sanitized
from support.servers import Server, free_port

BULKY = "gcc -c big.c"
MEGABYTE = 1_000_000


def bulky_pair(team: Team, remote: Server | Proxy, size: int, **settings: str) -> list[Machine]:
    machines = [team.machine(remote, **settings) for _ in range(2)]
    for machine in machines:
        machine.bulky("big", size)
    return machines


def share_both_sizes(team: Team, proxy: Proxy, **settings: str) -> None:
    """One object suits a batch, and the other needs a stream."""
    one, two = bulky_pair(team, proxy, 5 * MEGABYTE, **settings)
    for command in ("gcc -c a.c", BULKY):
        one.share(command)
        two.expect("remote hit", command)


@pytest.mark.parametrize("size", [(4 << 20) - 2000, pytest.param(9 * MEGABYTE, id="stream")])
def test_outputs_near_and_past_the_message_limit(team: Team, server: Server, size: int) -> None:
    one, two = bulky_pair(team, server, size)
    one.share(BULKY)
    two.expect("remote hit", BULKY)


@pytest.mark.long
def test_a_200_megabyte_output_streams_through_the_agent(team: Team, server: Server) -> None:
    one, two = bulky_pair(team, server, 200 * MEGABYTE)
    one.share(BULKY, timeout=600)
    two.expect("remote hit", BULKY, timeout=600)
    if not is_sanitized():
        assert max(one.agent_peak_bytes(), two.agent_peak_bytes()) < 150 * MEGABYTE


def test_a_small_batch_limit_is_kept(team: Team, proxy: Proxy) -> None:
    limit = 64 << 10
    faults.advertise(proxy, max_batch_total_size_bytes=limit)
    faults.never_inline(proxy)
    one, two = bulky_pair(team, proxy, limit - 1500)
    one.share(BULKY)
    two.expect("remote hit", BULKY)
    for machine in (one, two):
        machine.bulky("big", 2 * limit)
    one.share(BULKY)
    two.expect("remote hit", BULKY)
    writes = [call.request.requests for call in proxy.seen("BatchUpdateBlobs")]
    reads = [call.request.digests for call in proxy.seen("BatchReadBlobs")]
    assert max(sum(len(item.data) for item in batch) for batch in writes) <= limit
    assert max(sum(digest.size_bytes for digest in batch) for batch in reads) <= limit


def test_a_blob_above_the_servers_limit_is_not_sent(team: Team, proxy: Proxy) -> None:
    faults.advertise(proxy, max_cas_blob_size_bytes=100_000)
    one, two = bulky_pair(team, proxy, 200_000)
    one.compile(BULKY)
    one.flush()
    assert digest_of(one.read("big.o")).hash not in proxy.uploads()
    two.expect("miss", BULKY)


def test_a_server_without_sha256_is_not_used(team: Team, proxy: Proxy) -> None:
    faults.advertise(proxy, digest_functions=[3])
    one = team.machine(proxy)
    one.expect("miss")
    one.flush()
    assert not proxy.seen(*faults.UPLOADS)
    assert re.search("SHA-?256", one.problem())


def test_every_call_names_the_instance_and_the_tool(team: Team) -> None:
    instance = "teams/blue"
    proxy = team.proxy(team.server(flags=(f"--local-server-instance={instance}",)))
    share_both_sizes(team, proxy, remote_instance_name=instance)
    cache_methods = {"GetCapabilities", "GetActionResult", "FindMissingBlobs", "Read"}
    assert {call.method for call in proxy.calls} >= {*cache_methods, *faults.UPLOADS}
    blob = "blobs/[0-9a-f]{64}/[0-9]+"
    resources = {
        "Read": f"{instance}/{blob}",
        "Write": f"{instance}/uploads/[-0-9a-f]{{36}}/{blob}",
    }
    for call in proxy.calls:
        if call.method in resources:
            assert re.fullmatch(resources[call.method], call.request.resource_name)
        else:
            assert call.request.instance_name == instance
        (metadata,) = call.header(METADATA_HEADER)
        tool = parse("RequestMetadata", metadata).tool_details
        assert tool.tool_name == "ccshim"
        assert tool.tool_version


def test_an_unknown_instance_is_a_problem(team: Team) -> None:
    one = team.machine(team.server(), remote_instance_name="unheard-of")
    one.expect("miss")
    assert "instance" in one.problem()


def test_a_strict_server_accepts_the_entries(team: Team, proxy: Proxy) -> None:
    """Others check what the two real ones let pass."""
    complaints = []

    @proxy.on("UpdateActionResult")
    def _(call, forward):
        result = call.request.action_result
        paths = [file.path for file in result.output_files]
        try:
            action = parse("Action", proxy.blob(call.request.action_digest))
            command = parse("Command", proxy.blob(action.command_digest))
            for file in result.output_files:
                proxy.blob(file.digest)
        except Refusal as refusal:
            complaints.append(f"a blob came late: {refusal}")
            raise
        if paths != sorted(paths) or any(path.startswith("/") for path in paths):
            complaints.append(f"paths: {paths}")
        if result.exit_code or action.do_not_cache or not command.arguments:
            complaints.append(f"not cacheable: {action} {command}")
        return forward(call)

    team.machine(proxy).share()
    team.machine(proxy).expect("remote hit")
    assert not complaints
    assert digest_of(b"").hash not in proxy.uploads()


def test_a_large_blob_that_the_server_has_is_not_sent_again(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy)
    one.bulky("big", MEGABYTE)
    one.share(BULKY)
    one.share(f"{BULKY} -fno-common")
    one.compile(BULKY)
    assert proxy.uploads().count(digest_of(one.read("big.o")).hash) == 1


@pytest.mark.parametrize("batches", [True, False])
def test_zstd_is_used_where_offered(team: Team, proxy: Proxy, batches: bool) -> None:
    used = faults.offer_zstd(proxy, batches)
    faults.never_inline(proxy)
    share_both_sizes(team, proxy)
    assert set(used) == {"Read", "Write", "BatchReadBlobs", *["BatchUpdateBlobs"] * batches}


def test_zstd_can_be_turned_off(team: Team, proxy: Proxy) -> None:
    used = faults.offer_zstd(proxy)
    share_both_sizes(team, proxy, remote_cache_compression="off")
    assert not used


def test_a_server_that_refuses_updates_is_still_read(team: Team, proxy: Proxy) -> None:
    team.machine(proxy).share()
    faults.advertise(proxy, action_cache_update_capabilities=new("ActionCacheUpdateCapabilities"))
    faults.refuse(proxy, "PERMISSION_DENIED", *faults.UPLOADS)
    reader = team.machine(proxy)
    for command in reader.sources(6):
        reader.compile(command)
        reader.flush()
    reader.expect("remote hit")


def test_a_unix_socket(team: Team) -> None:
    proxy = team.proxy(unix=team.root / "server.sock")
    team.machine(proxy).share()
    team.machine(proxy).expect("remote hit")
    odd = team.root / "a%41?b#c"
    odd.symlink_to("server.sock")
    for address in (f"unix:/{team.root}/server.sock", f"unix://{odd}"):
        team.machine(proxy, remote=address).expect("remote hit")


def test_proxy_variables_do_not_apply_to_loopback(team: Team) -> None:
    one = team.machine(team.server())
    nowhere = f"http://127.0.0.1:{free_port()}"
    one.env |= dict.fromkeys(("http_proxy", "https_proxy", "grpc_proxy"), nowhere)
    one.share()
