"""Workers that allow no namespace, as in a container, and that cannot see the checkout."""

import shutil
from pathlib import Path

import pytest

from cuda.sources import KERNEL
from remote.team import SOURCE, Machine, Team
from support.machine import tool
from support.sources import BROKEN, NAMES_FILE, WARNS

pytestmark = pytest.mark.slow


def client_of_confined(team: Team, mode: str = "no-namespaces", over: str = "") -> Machine:
    """For the worker, the folder `over` lies at the client's checkout; or else an empty one."""
    one = team.machine(None, remote_exec="on")
    mounts = f"mount --bind {over} {one.work}" if over else f"mount -t tmpfs none {one.root}"
    one.env |= team.server(mounts=mounts, via=team.confined(mode)).settings()
    return one


@pytest.fixture
def laptop(team: Team) -> Machine:
    return client_of_confined(team)


def test_paths_in_outputs_are_the_clients(laptop: Machine, cc: str) -> None:
    laptop.cc = cc
    laptop.write("src/w.cc", '#include <cstddef>\n#include "../v.h"\n' + NAMES_FILE + WARNS)
    laptop.mkdir("build/deep")
    laptop.symlink("shortcut", laptop.work / "build")
    for flags, cwd, env in (
        ("-g -Wall -MD -c $WORK/src/w.cc -o $WORK/build/deep/w.o", "build", {}),
        ("-g3 -gsplit-dwarf -MMD -MF $WORK/w.d -c ../src/w.cc", "shortcut", {}),
        ("-g -O1 -c src/w.cc", ".", {"PWD": "/nowhere"}),
        ("--coverage -frandom-seed=1 -S src/w.cc", ".", {}),
    ):
        laptop.expect("remote run", f"$CXX {flags}", cwd=cwd, env=env)
        laptop.expect("hit", f"$CXX {flags}", cwd=cwd, env=env)


def test_a_sandbox_of_links(laptop: Machine, cc: str) -> None:
    laptop.write("real/deep/x.h", '#include "../y.h"\n')
    laptop.write("real/y.h", "char y[] = __FILE__;\n")
    laptop.write("sandbox/y.h", "#error the wrong one\n")
    laptop.write("b.c", "#include <x.h>\n" + SOURCE)
    for name, target in (("b.c", "b.c"), ("v.h", "v.h"), ("a/long/way/round", "real/deep")):
        laptop.symlink(f"sandbox/{name}", laptop.work / target)
    laptop.start_agent()
    command = f"{cc} -g -MD -isystem $WORK/sandbox/a/long/way/round -c b.c"
    laptop.expect("remote run", command, cwd="sandbox", env={"PWD": "/proc/self/cwd"})


def test_the_workers_own_files_are_not_touched(team: Team, root: Path) -> None:
    theirs = root / "theirs"
    theirs.mkdir()
    (theirs / "v.h").write_text("#define V 2\n")
    one = client_of_confined(team, over=str(theirs))
    one.expect("remote run", "gcc -MD -c $WORK/a.c -o $WORK/a.o")
    one.expect("remote run", "gcc -MD -MF /dev/null -c a.c")
    above_root = "../" * 64
    for way_out in ("/usr/lib/../..", "/" + above_root, above_root):
        one.compile(f"gcc -MD -MF {way_out}$WORK/b.d -c a.c")
    assert [path.name for path in theirs.iterdir()] == ["v.h"]


def test_a_namespace_that_allows_no_mount(team: Team) -> None:
    client_of_confined(team, "no-mounts").expect("remote run")


def test_nvcc(laptop: Machine) -> None:
    laptop.write("k.cu", '#include "v.h"\n' + KERNEL)
    laptop.expect("remote run", "nvcc -ptx $WORK/k.cu", timeout=300)


def test_what_it_cannot_do_is_done_locally(laptop: Machine) -> None:
    laptop.write("bad.c", BROKEN)
    laptop.expect("miss", "gcc -c bad.c", fails=True)
    laptop.write("clock.c", 'const char *f(void) { return __DATE__ "."; }\n')
    zone = laptop.write("zone", Path("/etc/localtime").read_bytes())
    laptop.expect("bypass", "gcc -c clock.c", env={"TZ": f":{zone}"})
    laptop.mkdir("tools")
    shutil.copy(tool("as"), laptop.work / "tools")
    laptop.expect("miss", "gcc -B$WORK/tools/ -c a.c")


def test_doctor_explains_a_compiler_that_it_cannot_run(laptop: Machine) -> None:
    laptop.mkdir("own/bin")
    shutil.copy(tool("gcc"), laptop.work / "own/bin")
    laptop.symlink("own/lib", "/usr/lib")
    laptop.expect("miss", "$WORK/own/bin/gcc -c a.c")
    assert "takes a namespace" in laptop.problem()
