"""Compiles that run on a worker give what the local compiler gives; the rest stay local."""

import os
import re
import shlex
from collections import Counter

import pytest

from cuda.sources import KERNEL
from remote import faults
from remote.messages import digest_of, parse
from remote.proxy import Proxy
from remote.team import COMMAND, SOURCE, Machine, Team
from support.machine import CCSHIM, tool, with_mounts
from support.processes import programs_in_session, wait_until
from support.servers import Server
from support.sources import BROKEN, MAIN, NAMES_FILE, WARNS

pytestmark = pytest.mark.slow

PERIOD = "cpu/cpu.cfs_period_us"


@pytest.fixture
def laptop(team: Team, proxy: Proxy) -> Machine:
    return team.machine(proxy, remote_exec="on")


def test_a_miss_runs_remotely_and_enters_both_caches(team: Team, server: Server, cc: str) -> None:
    one, two = team.machine(server, remote_exec="on"), team.machine(server)
    one.cc = two.cc = cc
    one.expect("remote run")
    stats = one.stats()
    assert [stats[n] for n in ("misses", "remote_executions", "remote_errors")] == [1, 1, 0]
    one.expect("hit")
    assert one.flush().exit == 0
    two.expect("remote hit")
    assert one.doctor().exit == 0


def test_nothing_runs_remotely_by_default(team: Team, proxy: Proxy) -> None:
    team.machine(proxy).share()
    assert not proxy.seen("Execute")


def test_debug_paths_dependencies_and_diagnostics(laptop: Machine, cc: str) -> None:
    laptop.cc = cc
    laptop.write("src/w.cc", '#include <cstddef>\n#include "../v.h"\n' + NAMES_FILE + WARNS)
    laptop.mkdir("build/deep")
    for flags in (
        "-g -Wall -MD -MP -c $WORK/src/w.cc -o deep/w.o",
        "-g3 -O2 -Wall -fdiagnostics-color=always -MMD -MF $WORK/w.d -c ../src/w.cc",
        "-g -gsplit-dwarf -c ../src/w.cc -o $WORK/w.o",
        "-S ../src/w.cc",
    ):
        laptop.expect("remote run", f"$CXX {flags}", cwd="build")


def test_colours_on_a_terminal(laptop: Machine) -> None:
    laptop.write("w.c", WARNS)
    effects = laptop.same_as_bare("gcc -Wall -c w.c", columns=80, env={"TERM": "xterm"})
    assert "\x1b[" in effects["stderr"]


def test_the_environment_goes_along(laptop: Machine) -> None:
    laptop.write("w.c", "#include <far.h>\n" + WARNS)
    laptop.write("far away/far.h", "int far = 1;\n")
    env = {"CPATH": str(laptop.work / "far away"), "LC_ALL": "C.UTF-8"}
    laptop.expect("remote run", "gcc -Wall -c w.c", env=env)


def test_secrets_do_not_go_along(team: Team) -> None:
    server = team.server()
    one = team.machine(server, remote_exec="on", remote_header="x-api-key=s3cr3t-key")
    one.expect("remote run", env={"DEPLOY_TOKEN": "s3cr3t-token"})
    assert one.flush().exit == 0
    stored = [path for path in server.folder.rglob("*") if path.is_file()]
    assert not [path for path in stored if b"s3cr3t" in path.read_bytes()]


def test_inputs_behind_links_and_dots(team: Team, server: Server) -> None:
    """A sandbox links to each file, and `..` after a link leads to the target's parent."""
    one = team.machine(server, remote_exec="on")
    one.write("real/deep/x.h", '#include "../y.h"\n')
    one.write("real/y.h", "char y[] = __FILE__;\n")
    one.write("sandbox/y.h", "#error the wrong one\n")
    one.write("b.c", "#include <x.h>\n" + SOURCE)
    one.symlink("sandbox/b.c", one.work / "b.c")
    one.symlink("sandbox/v.h", "../v.h")
    one.symlink("sandbox/external", "../real/deep")
    one.mkdir("empty")
    command = "gcc -g -MD -I../empty/../sandbox/external -c b.c"
    one.expect("remote run", command, cwd="sandbox")
    one.symlink("shortcut", "sandbox")
    one.expect("remote run", f"{command} -O1", cwd="shortcut")


def test_a_bazel_action(laptop: Machine) -> None:
    laptop.start_agent()
    laptop.write("flags", "-g -c a.c -o 'a b.o' -frandom-seed=a.o\n")
    laptop.expect("remote run", "gcc @flags", env={"PWD": "/proc/self/cwd"})


def test_nvcc(laptop: Machine) -> None:
    laptop.write("k.cu", '#include "v.h"\n' + KERNEL)
    laptop.expect("remote run", "nvcc -ptx k.cu", timeout=300)
    toolkit = re.search(r"_HERE_=(.*)", laptop.run(["nvcc", "--dryrun", "k.cu"]).stderr)
    assert toolkit
    laptop.script("bin/nvcc", f'exec {os.path.realpath(toolkit[1])}/nvcc "$@"')
    laptop.compile("bin/nvcc -c k.cu", timeout=300)
    assert laptop.outcomes()[-1] == "remote run"
    assert "kernel" in laptop.prepare("nm k.o")


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("gcc main.o -o main", {}),
        ("gcc -c conftest.c", {}),
        ("gcc -march=native -c a.c", {}),
        ("gcc -x c -c - -o in.o", {"stdin": MAIN}),
    ],
    ids=["link", "probe", "native", "stdin"],
)
def test_what_stays_local_says_so(laptop: Machine, proxy: Proxy, command: str, options) -> None:
    laptop.write("conftest.c", MAIN)
    laptop.prepare("gcc -c conftest.c -o main.o", "main.o")
    outcome = laptop.how(command, **options)
    assert not proxy.seen("Execute")
    assert outcome == "bypass" or "local" in laptop.why()


def test_only_local_steps_wait_for_memory(laptop: Machine, proxy: Proxy) -> None:
    laptop.env["CCSHIM_MEMORY"] = "1M"
    released = faults.hold(proxy, "Execute")
    processes = [laptop.start(laptop.launched(command)) for command in laptop.sources(3)]
    wait_until(lambda: len(proxy.seen("Execute")) == 3, "all three are in flight")
    assert laptop.agent()["executing"] == 3
    released.set()
    assert [laptop.finish(process).exit for process in processes] == [0] * 3

    laptop.write("slow.cc", "#include <regex>\n")
    laptop.compile_at_once(
        [f"g++ -march=native -O{level} -c slow.cc -o {level}.o" for level in "01"]
    )
    assert max(call["waited_ms"] for call in laptop.log()[-2:]) > 0


def test_a_rebuild_takes_its_inputs_from_the_last_trace(laptop: Machine) -> None:
    laptop.expect("remote run")
    programs = laptop.root / "programs"
    for name, text in (("v.h", "#define V 2\n"), ("a.c", SOURCE + "int added;\n")):
        laptop.write(name, text)
        laptop.compile(COMMAND, via=[tool("strace"), "-f", "-e", "trace=execve", "-o", programs])
        assert laptop.outcomes()[-1] == "remote run"
        assert "cc1" not in programs.read_text(), name
        laptop.expect("hit")


def test_a_last_trace_that_is_out_of_date(laptop: Machine) -> None:
    laptop.expect("remote run")
    laptop.define("new.h", 2)
    laptop.write("v.h", '#include "new.h"\n')
    laptop.expect("remote run")
    laptop.define("v.h", 3)
    laptop.remove("new.h")
    laptop.expect("remote run")


def test_a_remote_result_depends_on_absent_paths(laptop: Machine) -> None:
    command = "gcc -Ifirst -c a.c"
    laptop.mkdir("first")
    laptop.expect("remote run", command)
    laptop.write("first/stdio.h", "int shadowed = 1;\n")
    assert "hit" not in laptop.how(command)
    laptop.remove("first/stdio.h")
    laptop.expect("hit", command)


@pytest.mark.parametrize(
    "source",
    [
        '#if __has_include("extra")\nint has = 1;\n#endif\n',
        '__asm__(".incbin \\"extra\\"");\n',
    ],
    ids=["has-include", "incbin"],
)
def test_an_input_that_no_scan_lists(laptop: Machine, source: str) -> None:
    laptop.write("a.c", source)
    for content in ("one", "two"):
        laptop.write("extra", content)
        laptop.same_as_bare(f"{COMMAND} -pipe")
    laptop.remove("extra")
    # The assembler's complaint names a temporary file, unless it reads from a pipe.
    laptop.same_as_bare(f"{COMMAND} -pipe", fails=None)


def test_a_compile_error_is_the_local_compilers(team: Team, server: Server) -> None:
    one = team.machine(server, remote_exec="on")
    for source in (BROKEN, '#include "absent.h"\n'):
        one.write("a.c", source)
        one.expect("miss", fails=True)
    one.write("absent.h", "")
    one.expect("remote run")


def test_shared_inputs_are_uploaded_once(laptop: Machine, proxy: Proxy) -> None:
    header = laptop.write("v.h", "#define V 1\n" + "extern int padding;\n" * 5000).read_bytes()
    laptop.compile_at_once(laptop.sources(8))
    assert laptop.outcomes() == ["remote run"] * 8
    sent = Counter(proxy.uploads())
    assert sent[digest_of(header).hash] == 1
    assert max(sent.values()) == 1

    laptop.ccshim("agent", "stop")
    laptop.expect("remote run")
    assert proxy.uploads().count(digest_of(header).hash) == 1


def test_the_worker_gets_no_debug_information(laptop: Machine, proxy: Proxy) -> None:
    laptop.expect("remote run")
    action = parse("Action", proxy.blob(proxy.seen("Execute")[0].request.action_digest))
    root = parse("Directory", proxy.blob(action.input_root_digest))
    [size] = [node.digest.size_bytes for node in root.files if node.name == "ccshim"]
    assert laptop.program.read_bytes().rfind(b".shstrtab") > size > 0


def test_actions_are_well_formed(laptop: Machine, proxy: Proxy) -> None:
    laptop.env["CCSHIM_REMOTE_DEFAULT_EXEC_PROPERTIES"] = "pool=a=b\ncontainer-image=docker://x"
    laptop.env["CCSHIM_REMOTE_EXEC_TIMEOUT"] = "7m"
    laptop.write("a.c", "".join(f'#include "{name}.h"\n' for name in "bZa_"))
    for name in "bZa_":
        laptop.write(f"{name}.h", f"int {name};\n")
    laptop.same_as_bare(COMMAND)
    action = parse("Action", proxy.blob(proxy.seen("Execute")[0].request.action_digest))
    command = parse("Command", proxy.blob(action.command_digest))
    for platform in (action.platform, command.platform):
        properties = [(item.name, item.value) for item in platform.properties]
        assert properties == [("container-image", "docker://x"), ("pool", "a=b")]
    assert action.timeout.seconds == 7 * 60
    assert list(command.output_files) == list(command.output_paths) == sorted(command.output_paths)
    assert not any(re.match(r"/|\.\.", path) for path in command.output_paths)

    folders = [action.input_root_digest]
    for digest in folders:
        folder = parse("Directory", proxy.blob(digest) if digest.size_bytes else b"")
        for nodes in (folder.files, folder.directories):
            names = [node.name.encode() for node in nodes]
            assert names == sorted(set(names))
        folders += [node.digest for node in folder.directories]


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/a/b\n", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}, 1),
        ("0::/\n", {"cpu.max": "150000 100000"}, 2),
        ("2:cpuset:/\n1:cpu,cpuacct:/a\n", {"cpu/cpu.cfs_quota_us": "9", PERIOD: "10"}, 1),
        ("1:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1", PERIOD: "10"}, 1 << 20),
    ],
)
def test_local_work_heeds_a_cpu_quota(laptop: Machine, groups: str, files, quota: int) -> None:
    for name, text in files.items():
        laptop.write(f"groups/{name}", f"{text}\n")
    real = CCSHIM.with_name("ccshim-agent")
    laptop.install_programs()
    mounts = f"mount --bind {laptop.write('cgroup', groups)} /proc/$$/cgroup"
    mounts += f" && mount --bind {laptop.work}/groups /sys/fs/cgroup"
    laptop.script(
        "../bin/ccshim-agent", f'exec {shlex.join([*with_mounts(mounts), str(real)])} "$@"'
    )
    laptop.start_agent()
    assert laptop.agent()["local_cores"] == min(quota, len(os.sched_getaffinity(0)))


def test_scanning_does_not_swamp_the_cores(laptop: Machine, proxy: Proxy) -> None:
    count = 16
    core = str(min(os.sched_getaffinity(0)))
    faults.stall_operations(proxy)
    processes, scanning = [], []

    def all_in_flight() -> bool:
        scanning.append(sum("cc1plus" in programs_in_session(p.pid) for p in processes))
        return len(proxy.seen("Execute")) == count

    for number in range(count):
        laptop.write(f"s{number}.cc", f"#include <regex>\nint number = {number};\n")
        # With a sysroot the scan reads the system's headers too, and lasts long enough to be seen.
        argv = laptop.launched(f"g++ --sysroot=/ -c s{number}.cc")
        processes.append(laptop.start(argv, via=[tool("taskset"), "-c", core]))
        all_in_flight()
    wait_until(all_in_flight, "all are in flight", 120)
    # A census takes time, in which one scan can give way to the next.
    assert 0 < max(scanning) <= count / 3
