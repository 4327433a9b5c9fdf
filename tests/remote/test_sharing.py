"""What one machine compiled is a hit on the next, if and only if the result would be the same."""

import re
from pathlib import Path

import pytest

from remote import faults
from remote.proxy import Proxy
from remote.team import COMMAND, SOURCE, Machine, Team
from support.machine import NOBODY, tool
from support.processes import wait_until
from support.servers import Server
from support.sources import BROKEN, MAIN, WARNS

STDIO = Path("/usr/include/stdio.h")


def pair(team: Team, remote: Server | Proxy | None = None, **settings: str) -> list[Machine]:
    remote = remote or team.server()
    return [team.machine(remote, **settings) for _ in range(2)]


def test_the_address_is_all_that_a_team_needs(team: Team, server: Server) -> None:
    one, two = pair(team, server)
    for machine in (one, two):
        address = machine.env.pop("CCSHIM_REMOTE")
        machine.write(machine.home / ".config/ccshim/ccshim.conf", f"remote = {address}\n")
    one.share()
    two.expect("remote hit")
    counters = ("hits", "remote_hits", "misses", "remote_uploads", "remote_errors")
    assert [one.stats()[name] for name in counters] == [0, 0, 1, 1, 0]
    assert [two.stats()[name] for name in counters] == [1, 1, 0, 0, 0]
    assert one.agent()["bytes_uploaded"] > 0
    assert two.agent()["bytes_downloaded"] > 0
    assert "remote" in two.why()


def test_a_miss_says_that_the_remote_had_a_result(team: Team) -> None:
    one, two = pair(team)
    one.share("gcc -g -c a.c")
    two.expect("miss", "gcc -g -c a.c")
    assert "the remote cache has a result" in two.why() and "tied to its folder" in two.why()


def test_warnings_and_dependency_files_are_shared(team: Team, cc: str) -> None:
    one, two = pair(team)
    for machine in (one, two):
        machine.cc = cc
        machine.write("w.c", '#include "v.h"\n' + WARNS)
    one.share("$CC -Wall -MD -I$WORK -c w.c")
    two.expect("remote hit", "$CC -Wall -MD -I$WORK -c w.c")


def test_a_link_is_shared_with_its_mode(team: Team) -> None:
    one, two = pair(team)
    for machine in (one, two):
        machine.write("main.c", MAIN)
        machine.prepare("gcc -c main.c", "main.o")
    one.share("gcc main.o -o main")
    two.expect("remote hit", "gcc main.o -o main")


def test_local_comes_first_and_keeps_a_remote_hit(team: Team, proxy: Proxy) -> None:
    one, two = pair(team, proxy)
    one.share()
    two.expect("remote hit")
    assert two.flush().exit == 0
    proxy.calls.clear()
    for machine in (one, two):
        machine.ccshim("agent", "stop")
        machine.expect("hit")
        assert not machine.agent()["running"]
    assert not proxy.calls


def test_a_remote_hit_runs_no_preprocessor(team: Team) -> None:
    one, two = pair(team)
    one.share()
    two.start_agent()
    programs = two.root / "programs"
    two.compile(COMMAND, via=[tool("strace"), "-f", "-e", "trace=execve", "-o", programs])
    assert two.outcomes() == ["remote hit"]
    assert re.findall(r'execve\("([^"]*)"', programs.read_text()) == [str(two.program)]


def test_one_key_holds_several_traces(team: Team, server: Server) -> None:
    """The header's content varies, and then so does the list of headers."""
    one, two = pair(team, server)
    headers = ["#define V 1\n", "#define V 2\n", "#include <errno.h>\n#define V EDOM\n"]
    for header in headers:
        one.write("v.h", header)
        one.share()
    for header in reversed(headers):
        two.write("v.h", header)
        two.expect("remote hit")
    two.define("v.h", 3)
    two.expect("miss")


def test_machines_that_upload_at_once_are_both_served(team: Team, server: Server) -> None:
    """Both find the key empty, and neither has written when the other looks."""
    proxy = team.proxy(server)
    one, two = pair(team, proxy)
    headers = ["#define V 1\n", "#include <errno.h>\n#define V EDOM\n"]
    released = faults.hold(proxy, "UpdateActionResult")
    for machine, header in zip((one, two), headers, strict=True):
        machine.write("v.h", header)
        machine.expect("miss")
    writers = lambda: {call.peer for call in proxy.seen("UpdateActionResult")}  # noqa: E731
    wait_until(lambda: len(writers()) == 2, "both are writing")
    released.set()
    assert one.flush().exit == two.flush().exit == 0
    outcomes = []
    for header in headers:
        reader = team.machine(proxy)
        reader.write("v.h", header)
        outcomes.append(reader.how(COMMAND))
        assert reader.flush().exit == 0
    assert "remote hit" in outcomes
    last = team.machine(proxy)
    for header in headers:
        last.write("v.h", header)
        last.expect("remote hit")


def test_a_header_that_would_now_be_found_first_is_a_miss(team: Team) -> None:
    one, two = pair(team)
    for machine in (one, two):
        machine.mkdir("first")
    one.share("gcc -Ifirst -c a.c")
    two.write("first/stdio.h", "int shadowed = 1;\n")
    two.expect("miss", "gcc -Ifirst -c a.c")
    two.remove("first/stdio.h")
    two.expect("remote hit", "gcc -Ifirst -c a.c")


def test_recorded_paths_need_relocate(team: Team) -> None:
    one, two = pair(team)
    one.share("gcc -g -c a.c")
    two.expect("miss", "gcc -g -c a.c")
    for machine in (one, two):
        machine.env["CCSHIM_RELOCATE"] = "on"
        machine.compile("gcc -g -c a.c")
        assert machine.flush().exit == 0
    assert two.outcomes()[-1] == "remote hit"
    assert one.read("a.o") == two.read("a.o")


@pytest.mark.usefixtures("seccomp")
def test_steps_at_fixed_names(team: Team, cc: str) -> None:
    header = "$CC -g -MD -x c-header $WORK/p.h -o $WORK/p.h.gch"
    source = "$CC -g -Wall --coverage -MD -include $WORK/p.h -c $WORK/w.c -o $WORK/w.o"
    for machine, outcome in zip(pair(team, relocate="on"), ("miss", "remote hit"), strict=True):
        machine.cc = cc
        machine.mkdir(".git")
        machine.write("p.h", "enum { V = 3 };\n", mtime=1_700_000_000 + len(outcome))
        machine.write("w.c", "int f(void) { int unused; return V; }\n")
        machine.compile(header)
        warnings = machine.run(machine.launched(source)).stderr
        assert machine.flush().exit == 0
        assert machine.outcomes() == [outcome] * 2, machine.why()
        assert f"{machine.work}/w.c:1" in warnings
        assert machine.read("w.d").startswith(f"{machine.work}/w.o:".encode())
        assert f"{machine.work}/w.gcda".encode() in machine.read("w.o")


def test_a_failed_step_is_not_shared(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy)
    one.write("a.c", BROKEN)
    one.same_as_bare(COMMAND, fails=True)
    assert one.flush().exit == 0
    assert not proxy.seen(*faults.UPLOADS)


def test_upload_off_only_reads(team: Team, proxy: Proxy) -> None:
    team.machine(proxy).share()
    proxy.calls.clear()
    reader = team.machine(proxy, remote_upload="off")
    reader.expect("remote hit")
    reader.define("v.h", 2)
    reader.expect("miss")
    assert reader.flush().exit == 0
    assert not proxy.seen(*faults.UPLOADS)


@pytest.mark.parametrize("mode", ["off", "refresh"])
def test_the_cache_setting_governs_remote_reads(team: Team, mode: str) -> None:
    one, two = pair(team)
    one.share()
    assert "hit" not in two.how(COMMAND, env={"CCSHIM_CACHE": mode})


def test_sharing_without_seccomp(team: Team) -> None:
    one, two = pair(team, observer="compiler")
    one.share()
    two.expect("remote hit")
    two.define("v.h", 2)
    two.expect("miss")


# Ways in which machines differ. Their homes and checkouts always do.


def another_user(machine: Machine) -> None:
    machine.install_programs()
    machine.env |= {"USER": "nobody", "LOGNAME": "nobody"}
    machine.become(NOBODY)


def other_inodes(machine: Machine) -> None:
    paths = [STDIO, Path(tool("gcc")).resolve(), Path(tool("as")).resolve()]
    machine.mount("; ".join(machine.substitute(path, path.read_bytes()) for path in paths))


def another_loader_cache(machine: Machine) -> None:
    cache = Path("/etc/ld.so.cache")
    machine.mount(machine.substitute(cache, cache.read_bytes() + bytes(64)))


def another_path(machine: Machine) -> None:
    machine.script(f"{machine.home}/bin/unrelated", ":")
    machine.env["PATH"] = f"{machine.home}/bin:{machine.home}/absent:{machine.env['PATH']}"


def another_processor(machine: Machine) -> None:
    text = Path("/proc/cpuinfo").read_text()
    poorer = re.sub(r"(?m)^((?:flags|Features)\s*:) \w+", r"\1", text)
    assert poorer != text
    machine.mount(machine.substitute("/proc/cpuinfo", poorer.encode()))


def another_compiler_build(machine: Machine) -> None:
    cc1 = Path(machine.prepare("gcc -print-prog-name=cc1"))
    machine.mount(machine.substitute(cc1, cc1.read_bytes() + b"rebuilt"))


def another_system_header(machine: Machine) -> None:
    machine.mount(machine.substitute(STDIO, STDIO.read_bytes() + b"int from_the_system = 1;\n"))


@pytest.mark.parametrize(
    ("differ", "flags", "outcome"),
    [
        (another_user, "", "remote hit"),
        (other_inodes, "", "remote hit"),
        (another_loader_cache, "", "remote hit"),
        (another_path, "", "remote hit"),
        (another_processor, "", "remote hit"),
        (another_path, "-march=native", "remote hit"),
        (another_processor, "-march=native", "miss"),
        (another_compiler_build, "", "miss"),
        (another_system_header, "", "miss"),
    ],
)
def test_machines_that_differ(team: Team, differ, flags: str, outcome: str) -> None:
    one, two = pair(team)
    one.share(f"gcc {flags} -c a.c")
    differ(two)
    two.expect(outcome, f"gcc {flags} -c a.c")


def test_path_that_leads_to_another_assembler_is_a_miss(team: Team) -> None:
    one, two = pair(team)
    one.share()
    two.script("bin/as", f'exec {tool("as")} --defsym extra=1 "$@"')
    two.expect("miss", env=two.path_with("bin"))


def test_upload_does_not_need_the_checkout(team: Team, proxy: Proxy) -> None:
    """By then a sandbox, or a configure script's source, is gone."""
    one, two = pair(team, proxy)
    released = faults.hold(proxy, "FindMissingBlobs", *faults.UPLOADS)
    one.compile(COMMAND)
    one.remove("a.c", "a.o")
    one.write("v.h", SOURCE)
    released.set()
    assert one.flush().exit == 0
    two.expect("remote hit")
