"""Differences between machines that no header shows: programs, locales, processors and toolkits."""

import shutil
import platform
import re
from pathlib import Path

import pytest

from remote.proxy import Proxy
from remote.team import COMMAND, Machine, Team
from support.sources import WARNS
from support.wrappers import CALL, UNRELATED, c_wrapper, python

LOCALE = {"LANG": "C.UTF-8"}


def shared_between_two(team: Team) -> tuple[Machine, Machine]:
    server = team.server()
    return team.machine(server), team.machine(server)


def test_the_locale_counts_only_for_what_is_printed(team: Team) -> None:
    one, two = shared_between_two(team)
    for machine in (one, two):
        machine.write("w.c", WARNS)
    one.share(env=LOCALE)
    one.share("gcc -Wall -c w.c", env=LOCALE)
    two.expect("remote hit")
    two.expect("miss", "gcc -Wall -c w.c")


def test_a_worker_without_our_locale(team: Team) -> None:
    server = team.server(mounts="mount -t tmpfs none /usr/lib/locale")
    one = team.machine(server, remote_exec="on")
    one.write("w.c", WARNS)
    one.expect("remote run", env=LOCALE)
    one.expect("miss", "gcc -Wall -c w.c", env=LOCALE)


def test_clang_takes_no_notice_of_what_else_is_in_opt(team: Team) -> None:
    one, two = shared_between_two(team)
    one.mount("mount -t tmpfs none /opt")
    two.mount("mount -t tmpfs none /opt && mkdir /opt/editor")
    one.share("clang -c a.c")
    two.expect("remote hit", "clang -c a.c")


@pytest.mark.parametrize(("text", "outcome"), [("1", "remote hit"), ("sizeof __FILE__", "miss")])
def test_absolute_sources_without_relocate(team: Team, text: str, outcome: str) -> None:
    one, two = shared_between_two(team)
    for machine in (one, two):
        machine.write("p.c", f"int n = {text};\n")
    one.share("gcc -c $WORK/p.c")
    two.expect(outcome, "gcc -c $WORK/p.c")


def test_the_worker_uses_our_assembler_or_none(team: Team) -> None:
    one = team.machine(team.server(), remote_exec="on")
    one.script("bin/as", f'exec {shutil.which("as")} --defsym OURS=1 "$@"')
    one.expect("miss", env=one.path_with("bin"))
    assert "local" in one.why()


@pytest.mark.parametrize("mode", ["on", "race"])
def test_a_script_runs_once_although_a_worker_is_free(team: Team, mode: str) -> None:
    one = team.machine(team.server(), remote_exec=mode)
    one.wrap_tool("cc1", f"echo run >> {one.root}/runs")
    one.compile("gcc -c a.c", env={"COMPILER_PATH": "tools"})
    assert one.read(one.root / "runs") == b"run\n"


@pytest.mark.parametrize("kind", ["script", "program"])
def test_only_the_variables_that_a_wrapper_names_must_agree(team: Team, kind: str) -> None:
    one, two = shared_between_two(team)
    if kind == "script":
        python(one, 'v = os.environ.get("MY_LEVEL")')
    else:
        c_wrapper(one, 'v = getenv("MY_LEVEL");')
    one.share(CALL, env={"CI_JOB_ID": "1"})
    two.expect("remote hit", CALL, cwd=one.work, env=UNRELATED)
    two.expect("hit", CALL, cwd=one.work)
    two.expect("miss", CALL, cwd=one.work, env={"MY_LEVEL": "3"})
    assert b'"3"' in one.read("a.s")


def test_native_from_a_variable_stays_local(team: Team) -> None:
    one = team.machine(team.server(), remote_exec="on")
    one.expect("miss", "clang -c a.c", env={"CCC_OVERRIDE_OPTIONS": "#+-march=native"})
    assert "processor" in one.why()


def test_a_variable_of_key_env_stays_here(team: Team) -> None:
    one = team.machine(team.server(), remote_exec="on", key_env="OUR_TOKEN")
    one.expect("miss", env={"OUR_TOKEN": "s3cr3t-value"})
    assert "key_env" in one.why()
    assert one.flush().exit == 0
    stored = [p for p in team.root.glob("server*/**/*") if p.is_file()]
    assert stored
    assert not [p for p in stored if b"s3cr3t-value" in p.read_bytes()]


@pytest.mark.parametrize("mode", ["", "no-namespaces"])
def test_the_worker_keeps_its_shared_memory_to_itself(team: Team, root: Path, mode: str) -> None:
    theirs, ours = root / "their-shm", root / "our-shm"
    for folder in (theirs / "out", ours / "out"):
        folder.mkdir(parents=True)
    server = team.server(mounts=f"mount --bind {theirs} /dev/shm", via=team.confined(mode))
    one = team.machine(server, remote_exec="on")
    one.mount(f"mount --bind {ours} /dev/shm")
    one.compile(f"{COMMAND} -o /dev/shm/out/a.o")
    assert one.outcomes() == ["remote run"]
    assert (ours / "out/a.o").exists()
    assert not list((theirs / "out").iterdir())


@pytest.mark.parametrize("mode", ["", "no-namespaces"])
def test_the_worker_keeps_what_it_lends_unchanged(team: Team, root: Path, mode: str) -> None:
    if not mode and tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (5, 12):
        pytest.skip("needs Linux 5.12")
    theirs, ours, lent = root / "theirs", root / "ours", "/usr/share/misc"
    for folder in (theirs, ours):
        folder.mkdir()
        (folder / "a.d").write_text("old")
    server = team.server(mounts=f"mount --bind {theirs} {lent}", via=team.confined(mode))
    one = team.machine(server, remote_exec="on")
    one.mount(f"mount --bind {ours} {lent}")
    one.compile(f"gcc -MD -MF {lent}/a.d -c a.c")
    assert "v.h" in (ours / "a.d").read_text()
    assert [path.read_text() for path in theirs.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "command",
    [
        "gcc -Wp,-MD,deps/a.pp -c a.c -o obj/a.o",
        "gcc -fcallgraph-info -c a.c -o obj/a.o",
    ],
)
def test_side_outputs_come_back(team: Team, command: str) -> None:
    one = team.machine(team.server(), remote_exec="on")
    one.write("deps/keep", "")
    one.write("obj/keep", "")
    one.expect("remote run", command)


def test_the_scan_leaves_nothing_behind(team: Team) -> None:
    one = team.machine(team.server(), remote_exec="on")
    one.write("obj/keep", "")
    one.compile("clang -save-stats=obj -c a.c -o obj/b.o")
    assert [p.name for p in one.work.rglob("*.stats")] == ["a.stats"]
    assert (one.work / "obj/a.stats").exists()


@pytest.mark.parametrize("compiler", ["gcc", "clang", "arm-linux-gnueabihf-gcc"])
def test_one_execution_is_enough(team: Team, proxy: Proxy, compiler: str) -> None:
    one = team.machine(proxy, remote_exec="on")
    one.expect("remote run", f"{compiler} -c a.c")
    assert len(proxy.seen("Execute")) == 1
