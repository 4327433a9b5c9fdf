"""Flags from specs files and configuration files count on other machines too."""

import pytest

from remote.team import Machine, Team

COMMANDS = {"gcc": "gcc -specs=./added -c a.c", "clang": "clang-16 --config=./added -c a.c"}


def add(machine: Machine, compiler: str, flags: str) -> str:
    machine.write("added", f"*self_spec:\n+ {flags}\n" if compiler == "gcc" else flags)
    return COMMANDS[compiler]


@pytest.mark.long
@pytest.mark.parametrize("compiler", COMMANDS)
@pytest.mark.parametrize(("flags", "outcome"), [("-O2", "remote hit"), ("-g", "miss")])
def test_second_user(team: Team, compiler: str, flags: str, outcome: str) -> None:
    server = team.server()
    one, two = team.machine(server), team.machine(server)
    one.share(add(one, compiler, flags))
    two.expect(outcome, add(two, compiler, flags))


@pytest.mark.long
@pytest.mark.parametrize("compiler", COMMANDS)
def test_worker(team: Team, compiler: str) -> None:
    one = team.machine(team.server(), remote_exec="on")
    one.expect("remote run", add(one, compiler, "-O2"))
    one.expect("miss", add(one, compiler, "-march=native"))
    assert "processor" in one.why()


@pytest.mark.long
@pytest.mark.parametrize("name", ["LEVEL", "LC_ALL"])
def test_a_worker_lacks_the_variable_that_specs_read(team: Team, name: str) -> None:
    one = team.machine(team.server(), remote_exec="on")
    one.same_as_bare(add(one, "gcc", f"-DUNUSED=%:getenv({name} 0)"), env={name: "C"})


@pytest.mark.long
@pytest.mark.parametrize("setting", ["harmless_flags", "harmless_programs"])
def test_a_declaration_stays_with_those_who_made_it(team: Team, setting: str) -> None:
    value, command = {
        "harmless_flags": ("-fdump-noaddr", "gcc -fdump-noaddr -c a.c"),
        "harmless_programs": ("wrap", f"{team.root}/wrap -c a.c"),
    }[setting]
    server = team.server()
    one, two = team.machine(server, **{setting: value}), team.machine(server, **{setting: value})
    other = team.machine(server)
    one.script(f"{team.root}/wrap", 'exec gcc "$@"')
    one.share(command)
    two.expect("remote hit", command)
    other.expect("miss", command)
