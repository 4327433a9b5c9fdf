"""When pausing is not enough, the youngest is ended and queued again, if no one could tell."""

import contextlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest

from governor.stage import LIGHT, MIB, PAUSED, UNREPEATABLE, Stage, Step, family_of
from support.drivers import TIMEOUT_SECONDS
from support.machine import require_root, shell, tool
from support.processes import pids_named, wait_until
from support.rules import own_lines
from support.sandbox import Argv, Process
from support.sources import SLOW_CXX
from support.toolchains import conda_file

GREEDY = {"BUSY": "1", "GROWTH": "480"}
BRIEF_CXX = SLOW_CXX.replace("i < 3", "i < 1")
WARNS_FIRST = '#warning "once"\n' + BRIEF_CXX
PRODUCT = """#include <Eigen/Dense>
#include <regex>
Eigen::VectorXd f(Eigen::MatrixXd a, Eigen::VectorXd v) { return a * v; }
"""


@pytest.fixture
def older(stage: Stage) -> Step:
    """It leaves room for any guess, until it is told to grow."""
    stage.box.env["CCSHIM_MEMORY"] = "480M"
    stage.learn(older=LIGHT)
    stage.box.write("a.cc", WARNS_FIRST)
    return stage.start("older", env=GREEDY).runs()


def catch(call: Process, program: str) -> int:
    """Stop the program at its work, so that it cannot finish before memory runs short."""
    found: list[int] = []
    wait_until(lambda: found.extend(pids_named(call.pid, program, 0.03)) or found, "it works")
    os.kill(found[0], signal.SIGSTOP)
    return found[0]


def is_gone(pid: int) -> bool:
    return not Path(f"/proc/{pid}").exists()


def end(older: Step, call: Process, program: str = "cc1plus") -> None:
    compiler = catch(call, program)
    older.grows()
    wait_until(lambda: is_gone(compiler), "the younger step is ended")


WAYS = {
    "observed": ("g++", {"CCSHIM_CACHE": "on"}),
    "cache off": ("g++", {}),
    "compiler observer": ("g++", {"CCSHIM_CACHE": "on", "CCSHIM_OBSERVER": "compiler"}),
    "clang": ("clang++-16 -fconstexpr-steps=100000000", {}),
    "conda's gcc": ("CONDA", {"CCSHIM_CACHE": "on"}),
    "traced": ("./wrapper", {"CCSHIM_CACHE": "on"}),
    "fixed names": ("g++ -flto -frandom-seed=1", {"CCSHIM_CACHE": "on", "CCSHIM_RELOCATE": "on"}),
}


@pytest.mark.parametrize("way", WAYS)
def test_an_ended_step_runs_again_as_if_for_the_first_time(
    stage: Stage, older: Step, way: str
) -> None:
    box, (compiler, env) = stage.box, WAYS[way]
    box.script("wrapper", 'exec g++ "$@"')
    if compiler == "CONDA":
        compiler = str(conda_file("gxx_linux-64", "bin/*-g++"))
    if way == "clang":
        box.write("a.cc", f'#warning "once"\n{SLOW_CXX}')
    if way == "traced":
        box.write("a.cc", BRIEF_CXX)
    command = f"{compiler} -MD -c a.cc -o a.o"
    call = box.start(box.launched(command), env=env)
    end(older, call, "clang++-16" if way == "clang" else "cc1plus")
    assert call.poll() is None
    older.finish()
    result = box.finish(call)
    assert (result.exit, stage.latest()["restarts"], stage.latest()["fallback"]) == (0, 1, "")
    assert not list(box.tmp.iterdir()) and not list(box.work.glob("*.tmp"))
    outputs = box.read("a.o"), box.read("a.d")
    if env:
        box.compile(command, env=env)
        assert stage.latest()["outcome"] == "hit"
    said = [line for line in result.stderr.splitlines() if line not in own_lines(result)]
    if way != "fixed names":
        assert said == box.run(box.split(command)).stderr.splitlines()
        assert outputs == (box.read("a.o"), box.read("a.d"))


SCRIPTS = {
    "appends": "echo ran >> runs",
    "reads its input": "read -r line; test $line = input",
    "changes a file in place": "objcopy --add-section .more=a.cc old.o",
    "has printed": "date +%N; sleep 0.3",
}


@pytest.mark.parametrize(
    ("script", "cache"), [*((name, "on") for name in SCRIPTS), ("appends", "off")]
)
def test_a_step_that_cannot_be_repeated_is_only_paused(
    stage: Stage, older: Step, script: str, cache: str
) -> None:
    box = stage.box
    box.write("old.c", "int old;\n")
    box.prepare("gcc -c old.c")
    box.script("wrapper", f'case "$*" in *a.cc*) {SCRIPTS[script]} || exit ;; esac; exec g++ "$@"')
    with box.write("input", "input\n").open() as text:
        call = box.start(box.launched("./wrapper -c a.cc"), env={"CCSHIM_CACHE": cache}, stdin=text)
    compiler = catch(call, "cc1plus")
    older.grows()
    wait_until(lambda: stage.has_claim(UNREPEATABLE) and stage.has_claim(PAUSED), "it is paused")
    older.is_measured(480)
    assert not is_gone(compiler)
    older.finish()
    assert (box.finish(call).exit, stage.latest()["restarts"]) == (0, 0)
    assert script != "appends" or box.read("runs") == b"ran\n"


def test_a_signal_ends_a_step_that_is_queued_again(stage: Stage, older: Step) -> None:
    call = stage.box.start(stage.box.launched("g++ -c a.cc"))
    end(older, call)
    wait_until(lambda: family_of(call.pid) == [call.pid], "it is queued")
    call.send_signal(signal.SIGTERM)
    assert stage.box.finish(call, timeout=20).exit == -signal.SIGTERM
    assert not stage.box.exists("a.o")


def test_an_identical_step_waits_for_one_that_is_queued_again(stage: Stage, older: Step) -> None:
    box = stage.box
    box.env["CCSHIM_CACHE"] = "on"
    leader = box.start(box.launched("g++ -c a.cc -o first.o"))
    end(older, leader)
    follower = box.start(box.launched("g++ -c a.cc -o second.o"))
    older.finish()
    assert [box.finish(call).exit for call in (leader, follower)] == [0, 0]
    assert (box.counts()["miss"], box.counts()["hit"]) == (1, 1)


@pytest.mark.slow
@pytest.mark.usefixtures("seccomp")
def test_a_stage_of_nvcc_is_ended_by_itself(stage: Stage, older: Step) -> None:
    box = stage.box
    box.write("k.cu", "__global__ void kernel(int *p) { *p = 1; }\n")
    command = f"{tool('nvcc')} -c k.cu"
    call = box.start(box.launched(command), env={"CCSHIM_CACHE": "on"})
    end(older, call, "cicc")
    older.finish()
    result = box.finish(call, timeout=TIMEOUT_SECONDS)
    assert result.exit == 0 and "retry" not in result.stderr
    assert (box.stats()["stage_misses"], stage.latest()["outcome"]) == (4, "miss")
    assert not list(box.tmp.iterdir())


@contextlib.contextmanager
def memory_group(limit: int) -> Iterator[tuple[Path, Argv]]:
    """A version 1 cgroup below our own, and a prefix that runs a command in it."""
    require_root()
    own = [line for line in Path("/proc/self/cgroup").read_text().split() if ":memory:" in line]
    if not own:
        pytest.skip("needs the memory controller of cgroups v1")
    folder = Path(f"/sys/fs/cgroup/memory{own[0].split(':')[2]}/ccshim-test-{os.getpid()}")
    folder.mkdir()
    try:
        (folder / "memory.limit_in_bytes").write_text(str(limit))
        (folder / "memory.swappiness").write_text("0")
        yield folder, shell(f'echo $$ > {folder}/cgroup.procs && exec "$@"')
    finally:
        for pid in (folder / "cgroup.procs").read_text().split():
            os.kill(int(pid), signal.SIGKILL)
        wait_until(lambda: not (folder / "cgroup.procs").read_text(), "the group is empty")
        folder.rmdir()


@pytest.mark.long
@pytest.mark.parametrize("cache", ["on", "off"])
def test_the_kernel_kills_nothing_in_a_real_cgroup(stage: Stage, cache: str) -> None:
    """Eight compiles of about 280 MB in 600 MB, all taken for small by a neighbour's record."""
    box = stage.box
    box.env |= {"CCSHIM_MEMORY": "auto", "CCSHIM_CACHE": cache, "CCSHIM_FALLBACK": "off"}
    command = "g++ -O2 -g -I/usr/include/eigen3 -c"
    box.write("small.cc", "int small;\n")
    box.compile(f"{command} small.cc")
    for number in range(8):
        box.write(f"s{number}.cc", f"{PRODUCT}int v{number};\n")
    with memory_group(600_000_000) as (folder, inside):
        calls = [box.start(box.launched(f"{command} s{n}.cc"), via=inside) for n in range(8)]
        assert [box.finish(call, timeout=600).exit for call in calls] == [0] * 8
        assert "oom_kill 0\n" in (folder / "memory.oom_control").read_text()
    logged = box.log()[1:]
    assert min(call["peak_memory_bytes"] for call in logged) > 240 * MIB
    assert sum(call["restarts"] for call in logged) > 0
