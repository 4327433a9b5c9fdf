"""Seeding sends what the local cache has, and nothing whose inputs it cannot check."""

from pathlib import Path

import pytest

from archive.archives import carry
from remote.faults import refuse
from remote.team import COMMAND, Machine, Team
from support.machine import CCSHIM
from support.servers import Server
from support.sources import BROKEN, CALLS_F, WARNS

ABSOLUTE = "gcc -I$WORK -MD -MF $WORK/a.d -c $WORK/a.c -o $WORK/b.o"


@pytest.fixture
def server(team: Team) -> Server:
    return team.server()


def seed(machine: Machine, remote, *options: str, **more) -> str:
    machine.env |= remote.settings()
    return machine.succeed([machine.program, "seed", *options], **{"cwd": machine.home} | more)


def counts(sent: int, there: int, skipped: int) -> str:
    entries, were = "entry" if sent == 1 else "entries", "was" if there == 1 else "were"
    return f"Sent {sent} {entries}; {there} {were} there already; skipped {skipped}.\n"


def test_a_second_user_hits(team: Team, server: Server, one: Machine) -> None:
    two = team.machine(server)
    commands = [
        COMMAND,
        ABSOLUTE,
        "clang -isystem $WORK -include stddef.h '-DTEXT=\"a b\"' -c a.c -o d.o",
        "gcc -Wall -c warns.c",
        "gcc -fstack-usage -c a.c -o c.o",
        "gcc a.c main.c -o program",
    ]
    for machine in (one, two):
        machine.write("warns.c", WARNS)
        machine.write("main.c", CALLS_F)
    one.compile_at_once([command for command in commands if "warns" not in command])
    one.expect("miss", "gcc -Wall -c warns.c")
    assert seed(one, server) == counts(len(commands), 0, 0)
    assert seed(one, server) == counts(0, len(commands), 0)
    assert len(one.outcomes()) == len(commands)
    for command in commands:
        two.expect("remote hit", command)
    two.define("v.h", 2)
    two.expect("miss")


def test_over_http(team: Team, one: Machine) -> None:
    nginx = team.nginx()
    one.expect("miss")
    assert seed(one, nginx) == counts(1, 0, 0)
    assert seed(one, nginx) == counts(0, 1, 0)
    team.machine(nginx).expect("remote hit")


def test_it_agrees_with_what_builds_upload(team: Team, server: Server) -> None:
    one = team.machine(server)
    for command in (COMMAND, ABSOLUTE, "clang -c a.c"):
        one.share(command)
    assert seed(one, server) == counts(0, 3, 0)


def test_another_locale(team: Team, server: Server, one: Machine) -> None:
    one.expect("miss", env={"LANG": "C.UTF-8"})
    seed(one, server)
    team.machine(server).expect("remote hit")


def test_fixed_names(team: Team, server: Server, one: Machine) -> None:
    two = team.machine(server, relocate="on")
    one.env["CCSHIM_RELOCATE"] = "on"
    commands = ["gcc -g -c $WORK/a.c", "gcc -g -gsplit-dwarf -c $WORK/a.c -o $WORK/b.o"]
    one.compile_at_once(commands)
    assert seed(one, server) == counts(2, 0, 0)
    two.compile_at_once(commands)
    assert two.outcomes() == ["remote hit"] * 2


def test_changed_inputs_are_never_vouched_for(team: Team, server: Server, one: Machine) -> None:
    two = team.machine(server, remote_upload="off")
    one.write("broken.c", BROKEN)
    one.expect("miss")
    one.expect("miss", "gcc -c broken.c", fails=True)
    for machine in (one, two):
        machine.define("v.h", 2)
    said = seed(one, server)
    assert said.startswith(counts(0, 0, 2))
    assert "1  an input has changed or is gone" in said and "1  a kind of result that stays" in said
    two.expect("miss")
    one.write("v.h", "#define V 1\n")
    assert seed(one, server).startswith(counts(1, 0, 1))
    two.define("v.h", 1)
    two.expect("remote hit")


def test_since(server: Server, one: Machine) -> None:
    one.expect("miss")
    assert seed(one, server, "--since", "0s") == counts(0, 0, 0)
    assert seed(one, server, "--since", "1h") == counts(1, 0, 0)


def test_from_one_server_to_another(team: Team, server: Server) -> None:
    one, two, new = team.machine(server), team.machine(server), team.server()
    one.share(ABSOLUTE)
    two.expect("remote hit", ABSOLUTE)
    one.remove("a.c")
    assert seed(two, new) == counts(1, 0, 0)
    team.machine(new).expect("remote hit", ABSOLUTE)


def test_imported_entries_are_skipped(server: Server, one: Machine, two: Machine) -> None:
    one.compile_at_once([COMMAND, ABSOLUTE])
    carry(one, two)
    said = seed(two, server, cwd=two.work)
    assert said == counts(0, 0, 2) + "       2  it was imported, and an archive has no commands\n"


def test_the_first_release(team: Team, server: Server, one: Machine, first_release: Path) -> None:
    one.program = first_release
    one.compile(COMMAND)
    one.program = CCSHIM
    assert seed(one, server) == counts(1, 0, 0)
    team.machine(server).expect("remote hit")


@pytest.mark.parametrize("method", ["GetActionResult", "UpdateActionResult"])
def test_a_server_that_refuses(team: Team, one: Machine, method: str) -> None:
    proxy = team.proxy()
    one.expect("miss")
    one.env |= proxy.settings()
    refuse(proxy, "PERMISSION_DENIED", method)
    result = one.ccshim("seed")
    assert (result.exit, result.stdout) == (1, counts(0, 0, 0))
    assert "seeding stopped" in result.stderr and "injected" in result.stderr


def test_settings_that_forbid_it(one: Machine) -> None:
    remote = {"CCSHIM_REMOTE": f"unix:{one.root}/absent"}
    for env, cause in [
        ({}, "no remote is set"),
        (remote | {"CCSHIM_REMOTE_UPLOAD": "off"}, "remote_upload is off"),
        (remote | {"CCSHIM_CACHE": "read-only"}, "read-only"),
    ]:
        result = one.ccshim("seed", env=env)
        assert result.exit == 1 and cause in result.stderr
