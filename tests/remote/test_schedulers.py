"""What BuildBuddy, Buildbarn, Buildfarm and NativeLink need, going by their sources. A proxy in
front of buildbox plays their part."""

import os

import pytest

from remote import faults
from remote.messages import EXECUTING, METADATA_HEADER, METHODS, SHA256, new, parse
from remote.proxy import Call, Proxy, Refusal
from remote.team import Team
from support.processes import wait_until


def action_of(proxy: Proxy, call: Call):
    return parse("Action", proxy.blob(call.request.action_digest))


def last_command(proxy: Proxy) -> tuple[str, str, str]:
    """Its digest, its first output, and the target that it was sent for."""
    call = proxy.seen("Execute")[-1]
    digest = action_of(proxy, call).command_digest
    metadata = parse("RequestMetadata", call.header(METADATA_HEADER)[0])
    return digest.hash, parse("Command", proxy.blob(digest)).output_paths[0], metadata.target_id


def test_a_command_names_its_step_across_edits_and_checkouts(team: Team, proxy: Proxy) -> None:
    one, two = (team.machine(proxy, remote_exec="on") for _ in range(2))
    odd = os.fsdecode(b"\xff.c")
    one.write(odd, "int odd;\n")
    commands = []
    for command in (["-c", "a.c"], ["-c", "a.c", "-O2"], ["-c", odd, "-o", "odd.o"]):
        one.succeed([one.program, "gcc", *command])
        commands.append(last_command(proxy))
    assert one.stats()["remote_executions"] == 3
    digests, outputs, targets = zip(*commands, strict=True)
    assert len(set(digests)) == len(set(outputs)) == 3
    assert targets == ("a.c", "a.c", "?.c")
    two.define("v.h", 2)
    two.expect("remote run", "gcc -c $WORK/a.c")
    assert last_command(proxy) == commands[0]


def test_every_request_names_its_digest_function(team: Team, proxy: Proxy) -> None:
    faults.never_inline(proxy)
    one = team.machine(proxy, remote_exec="on")
    one.expect("remote run")
    assert one.flush().exit == 0
    methods = {m for m in METHODS if hasattr(new(f"{m}Request"), "digest_function")}
    assert len(methods) == 6
    assert {call.method for call in proxy.seen(*methods)} == methods
    assert {call.request.digest_function for call in proxy.seen(*methods)} == {SHA256}


@pytest.mark.parametrize(
    ("code", "in_result"),
    [("INVALID_ARGUMENT", False), ("INVALID_ARGUMENT", True), ("FAILED_PRECONDITION", False)],
    ids=["Buildbarn", "NativeLink", "Buildfarm"],
)
def test_a_timeout_above_the_maximum_is_left_out(team: Team, proxy: Proxy, code, in_result) -> None:
    @proxy.on("Execute")
    def _(call, forward):
        if action_of(proxy, call).timeout.seconds <= 1200:
            return forward(call)
        if not in_result:
            raise Refusal(code, "the Timeout is out of range")
        response = new("ExecuteResponse", status=new("Status", code=3, message="timeout too long"))
        return [
            new("Operation", done=True, response=new("Any", value=response.SerializeToString()))
        ]

    one = team.machine(proxy, remote_exec="on", remote_exec_timeout="2h")
    for command in one.sources(2):
        one.expect("remote run", command)
    timeouts = [action_of(proxy, call).timeout.seconds for call in proxy.seen("Execute")]
    assert timeouts[0] == 7200
    assert set(timeouts[1:]) == {0}
    if in_result:
        assert "refuses remote_exec_timeout" in one.doctor().stdout


def test_a_server_that_cannot_cancel(team: Team, proxy: Proxy) -> None:
    faults.stall_operations(proxy, EXECUTING)
    faults.refuse(proxy, "UNIMPLEMENTED", "CancelOperation")
    one = team.machine(proxy, remote_exec="on", remote_exec_timeout="300ms")
    one.expect("miss", "gcc -c a.c")
    one.expect("miss", "clang -c a.c")
    assert len(proxy.seen("Execute")) == 2
    assert len(proxy.seen("CancelOperation")) == 1
    wait_until(lambda: all(c.over.is_set() for c in proxy.seen("Execute")), "the streams end")
    one.env["CCSHIM_REMOTE_EXEC"] = "race"
    assert "cannot cancel" in one.doctor().stdout


@pytest.mark.parametrize("way", ["advertised", "refused", "dropped"])
def test_doctor_finds_that_only_workers_may_write(team: Team, proxy: Proxy, way: str) -> None:
    if way == "advertised":
        closed = new("ActionCacheUpdateCapabilities")
        faults.advertise(proxy, action_cache_update_capabilities=closed)
    elif way == "refused":
        faults.refuse(proxy, "PERMISSION_DENIED", "UpdateActionResult")
    else:
        proxy.on("UpdateActionResult")(lambda call, forward: [call.request.action_result])
    problem = team.machine(proxy, remote_exec="on").problem()
    assert "nothing built here is shared, not even what its workers compile" in problem


def test_doctor_writes_nothing_for_a_reader(team: Team, proxy: Proxy) -> None:
    assert team.machine(proxy, remote_upload="off").doctor().exit == 0
    assert not proxy.seen(*faults.UPLOADS)
