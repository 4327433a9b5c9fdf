"""Remote execution: what a compile costs the client, and the agent's size under load."""

import contextlib
import json
import os
import re
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from . import projects
from .contenders import Bench, Ccshim, Contender
from .process import (
    BenchError,
    adopting_orphans,
    reaped_cpu_seconds,
    count_same,
    neutral_environment,
    objects_under,
    run,
    settle,
)
from .remote_setup import Recc, Relay, agent_status, buildbox, buildbox_program, machine
from .report import Report
from .workloads import Workload, compile_commands, googletest, libiberty

MOST_CPU_RATIOS = {"first build": 1.0, "after an edit": 0.5}
JOBS = 8
IN_FLIGHT = 200
MOST_AGENT_BYTES = 300_000_000
WAIT_SECONDS = 120


@dataclass(frozen=True)
class Cost:
    cpu_ms_per_compile: float
    bytes_sent: int


def build(who: Contender, work: Workload) -> tuple[float, dict[Path, bytes]]:
    """CPU milliseconds per compile, with those of the agent's whole life, and the objects."""
    for path in work.folder.glob("*.o"):
        path.unlink()
    before = reaped_cpu_seconds()
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(lambda c: run([*who.launcher, *c], work.folder, who.env), work.commands))
    if isinstance(who, Ccshim):
        who.ask("agent", "flush")
        pid = agent_status(who)["pid"]
        who.ask("agent", "stop")
        os.waitpid(pid, 0)
    seconds = reaped_cpu_seconds() - before
    if isinstance(who, Ccshim):
        # A source that does not use the edited header is a hit.
        stats = who.stats()
        if stats["remote_executions"] < max(0.95 * stats["misses"], 0.9 * len(work.commands)):
            raise BenchError(f"too few compiles ran remotely: {stats}")
        who.take_counts()
    return 1000 * seconds / len(work.commands), objects_under(work.folder)


def measure(bench: Bench, work: Workload, costs: dict[tuple[str, str], list[Cost]]) -> None:
    """One round. On a shared server the second client would find its inputs uploaded."""
    original = work.header.read_text()
    with contextlib.ExitStack() as stack:
        relays = [stack.enter_context(Relay(stack.enter_context(buildbox(bench)))) for _ in "ab"]
        ccshim = stack.enter_context(machine(bench, relays[1].port, remote_exec="on"))
        clients = [(Recc(relays[0].port), relays[0]), (ccshim, relays[1])]
        for state in MOST_CPU_RATIOS:
            edit = "" if state == "first build" else "\nextern int added_by_an_edit;\n"
            work.header.write_text(original + edit)
            settle()
            cpu, expected = build(Contender(), work)
            costs[state, "bare"].append(Cost(cpu, 0))
            for who, relay in clients:
                relay.bytes_sent = 0
                cpu, objects = build(who, work)
                if count_same(expected, objects) != len(expected):
                    raise BenchError(f"{who.name}: the objects of {work.name} are not the local")
                costs[state, who.name].append(Cost(cpu, relay.bytes_sent))
    work.header.write_text(original)


def client_cost(bench: Bench, report: Report) -> None:
    """client CPU time and upload of a remote compile, beside recc"""
    rows = []
    for work in (libiberty(bench, "-O1"), googletest(bench)):
        costs: dict[tuple[str, str], list[Cost]] = defaultdict(list)
        with adopting_orphans():
            for _ in range(bench.rounds):
                measure(bench, work, costs)
        for state, most in MOST_CPU_RATIOS.items():
            series = [costs[state, name] for name in ("bare", "recc", "ccshim")]
            bare, recc, ours = (median(c.cpu_ms_per_compile for c in each) for each in series)
            sent = [f"{median(c.bytes_sent for c in each) / 1e6:.2f}" for each in series[1:]]
            times = [f"{value:.1f}" for value in (bare, recc, ours)]
            name = f"{work.name} ({len(work.commands)}), {state}"
            rows.append((name, *times, f"{ours / recc:.2f}", *sent, f"{bare / ours:.0f}"))
            wanted = f"{work.name}, {state}: client CPU time is at most {most:g} of recc's"
            report.target(wanted, f"{ours / recc:.2f}", ours / recc <= most)
    report.heading("Client cost of remote execution")
    report.paragraph(
        f"CPU time per compile, {JOBS} at a time, as medians of {bench.rounds} rounds. Each client "
        "starts with an empty buildbox-casd. ccshim's time includes its agent's, from start to "
        "exit, and sharing the results. The edit adds a line to a header that most sources use. "
        "Uploads are all bytes sent over TCP. The last column is an estimate of the worker cores "
        "that one client core can keep busy: the local compile's time over ccshim's."
    )
    headings = ["Build (compiles)", "Local, ms", "recc, ms", "ccshim, ms", "Ratio"]
    report.table([*headings, "recc, MB sent", "ccshim, MB sent", "Workers per core"], rows)


def kilobytes(file: str, name: str) -> int:
    match = re.search(rf"^{name}:\s*(\d+) kB", Path(file).read_text(), re.M)
    if not match:
        raise BenchError(f"{file} does not give {name}")
    return int(match[1])


def gated_runner(folder: Path) -> Path:
    """A runner for buildbox that starts no action until the file `open` exists."""
    runner = folder / "runner"
    wait = 'case $* in *--action*) until [ -e "${0%/*}/open" ]; do sleep 0.1; done ;; esac'
    runner.write_text(f'#!/bin/sh\n{wait}\nexec "${{0%/*}}/real" "$@"\n')
    runner.chmod(0o755)
    (folder / "real").symlink_to(buildbox_program("buildbox-run-hosttools"))
    return runner


def in_flight(bench: Bench, report: Report) -> None:
    """the agent's memory with 200 remote compiles in flight"""
    folder, gate = bench.folder(), bench.folder()
    log = folder / "calls.jsonl"
    names = [f"v{number}.c" for number in range(IN_FLIGHT)]
    for number, name in enumerate(names):
        (folder / name).write_text(f"{projects.gun_c().read_text()}\nint variant = {number};\n")
    with (
        buildbox(bench, f"--buildbox-run={gated_runner(gate)}") as port,
        machine(bench, port, remote_exec="on", remote_queue_timeout="10m", log=str(log)) as ccshim,
        contextlib.ExitStack() as stack,
    ):
        wrappers = []
        for command in compile_commands("gcc", [], names):
            env = neutral_environment() | ccshim.env | {"PWD": str(folder)}
            argv = [*ccshim.launcher, *command]
            wrapper = subprocess.Popen(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL)
            wrappers.append(stack.enter_context(wrapper))
            stack.callback(wrapper.kill)
        deadline = time.monotonic() + WAIT_SECONDS
        while (status := agent_status(ccshim)).get("executing") != IN_FLIGHT:
            if time.monotonic() > deadline:
                raise BenchError(f"{IN_FLIGHT} compiles never were in flight: {status}")
            time.sleep(0.2)
        waiting = sum(kilobytes(f"/proc/{each.pid}/smaps_rollup", "Pss") for each in wrappers)
        (gate / "open").touch()
        if any([wrapper.wait() for wrapper in wrappers]):
            raise BenchError("a compile failed")
        ccshim.ask("agent", "flush")
        peak = 1024 * kilobytes(f"/proc/{status['pid']}/status", "VmHWM")
        calls = [json.loads(line) for line in log.read_text().splitlines()]
    stayed = [call["why"] for call in calls if not call["remote"]]
    ran = f"{len(calls) - len(stayed)} of {IN_FLIGHT}"
    report.heading(f"{IN_FLIGHT} remote compiles in flight")
    report.paragraph(
        "Variants of `gun.c`, which the server holds until all have arrived. The agent's figure is "
        "its peak resident size; the wrappers' is their proportional size while they wait."
    )
    report.table(
        ["Ran remotely", "Agent, MB", "All wrappers, MB"],
        [(ran, f"{peak / 1e6:.0f}", f"{1024 * waiting / 1e6:.0f}")],
    )
    for why in sorted(set(stayed)):
        report.paragraph(f"A miss that stayed local: {why}.")
    wanted = f"With {IN_FLIGHT} compiles in flight the agent stays under"
    report.target(
        f"{wanted} {MOST_AGENT_BYTES / 1e6:g} MB", f"{peak / 1e6:.0f} MB", peak < MOST_AGENT_BYTES
    )


SECTIONS = {"execute": client_cost, "in-flight": in_flight}
