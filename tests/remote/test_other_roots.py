"""A remote result moves to another checkout under the same conditions as a local one."""

from pathlib import Path

from remote.team import COMMAND, Team
from support.sources import USES_V

ABSOLUTE = "$CC -MD -c $WORK/a.c"


def test_system_folder_spelled_through_another(team: Team) -> None:
    server = team.server()
    one, two, three = (team.machine(server) for _ in range(3))
    for machine, value in ((one, 1), (two, 2), (three, 1)):
        machine.write("app/a.c", "#include <w.h>\n" + USES_V)
        machine.define("vendor/w.h", value)
    command = "gcc -isystem $WORK/app/../vendor -MD -c a.c"
    one.share(command, cwd="app")
    two.expect("miss", command, cwd="app")
    three.expect("remote hit", command, cwd="app")


def test_define_that_names_the_writers_checkout(team: Team) -> None:
    server = team.server()
    one, two = team.machine(server), team.machine(server)
    for machine in (one, two):
        machine.write("a.c", "#include CFG\n" + USES_V)
    command = f"{ABSOLUTE} -DCFG='\"{one.work}/v.h\"'"
    one.share(command)
    one.define("v.h", 2)
    two.expect("miss", command)


def test_entries_of_the_first_release(team: Team, first_release: Path) -> None:
    server = team.server()
    old, new, newer = (team.machine(server) for _ in range(3))
    old.program = first_release
    old.share(COMMAND)
    old.share(ABSOLUTE)
    new.expect("remote hit", COMMAND)
    new.share(ABSOLUTE)
    newer.expect("remote hit", ABSOLUTE)


def test_verify_checks_a_remote_hit(team: Team) -> None:
    server = team.server()
    one, two = team.machine(server), team.machine(server, cache="verify")
    one.share(ABSOLUTE)
    two.expect("remote hit", ABSOLUTE)
    assert (two.stats()["verified"], two.stats()["mismatches"]) == (1, 0)


def test_warning_names_the_readers_checkout(team: Team) -> None:
    server = team.server()
    one, two, three = (team.machine(server) for _ in range(3))
    source = "// %s\nint w(void) { int unused; return 0; } // %s\n"
    one.write("a.c", source % ("a", "b"))
    two.write("a.c", source % ("not quoted", "b"))
    three.write("a.c", source % ("a", "quoted"))
    command = f"{ABSOLUTE} -Wall"
    one.share(command)
    two.expect("remote hit", command)
    two.expect("hit", command)
    three.expect("miss", command)


def test_split_dwarf(team: Team) -> None:
    server = team.server()
    one, two = team.machine(server), team.machine(server)
    command = f"{ABSOLUTE} -g -gsplit-dwarf -ffile-prefix-map=$WORK=."
    one.share(command)
    two.expect("remote hit", command)
