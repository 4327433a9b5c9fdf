"""The remote cache: the time of a hit, its round trips, and what a remote costs when unused."""

import contextlib
import json
import shlex
import shutil
import socket
from collections import defaultdict
from pathlib import Path
from statistics import median

from . import hit, projects
from .contenders import Bench, Ccshim, Contender, in_turn
from .process import BenchError, attempt, count_same, objects_under, run, settle, timed
from .remote_setup import Recc, Relay, buildbox, free_port, machine, relayed_round_trip_ms
from .report import Report, seconds_with_range

LEAST_SPEEDUP = 5.0
MOST_ROUND_TRIPS = 4
DELAY_MS = 20
MOST_OUTAGE_SECONDS = 3.0
# Two series of the same hit differ by about this much.
NOISE = 1.05
# Short turns, since the speed of a shared machine drifts from second to second.
TURNS, HITS_PER_TURN = 60, 10
# The last release.
BASELINE_COMMIT = "ac73b60"
# A machine gets each entry from the server only once, so each timed hit has a source of its own.
VARIANTS = 9


class Variants:
    """Copies of one source that differ by a line. Number 0 is for warming up."""

    def __init__(self, bench: Bench, source: Path, compiler: list[str]) -> None:
        self.name, self.folder, self._suffix = source.name, bench.folder(), source.suffix
        self._compiler = [shutil.which(compiler[0]) or compiler[0], *compiler[1:]]
        for header in source.parent.glob("sample1.h"):
            shutil.copy(header, self.folder)
        for number in range(VARIANTS + 1):
            text = f"{source.read_text()}\nint variant = {number};\n"
            (self.folder / f"v{number}{self._suffix}").write_text(text)

    def command(self, number: object) -> list[str]:
        return [*self._compiler, "-c", f"v{number}{self._suffix}", "-o", f"v{number}.o"]

    def compile_all(self, who: Contender) -> dict[Path, bytes]:
        for number in range(VARIANTS + 1):
            run([*who.launcher, *self.command(number)], self.folder, who.env)
        return self._take_objects()

    def _take_objects(self) -> dict[Path, bytes]:
        objects = objects_under(self.folder)
        for path in objects:
            (self.folder / path).unlink()
        return objects

    def milliseconds(self, who: Contender, expected: dict[Path, bytes]) -> list[float]:
        run([*who.launcher, *self.command(0)], self.folder, who.env)
        export = self.folder.with_suffix(".json")
        options = ["-N", "--style=none", "--runs=1", f"--export-json={export}"]
        options += ["--parameter-scan", "n", "1", str(VARIANTS)]
        command = shlex.join([*who.launcher, *self.command("{n}")])
        run(["hyperfine", *options, command], self.folder, who.env)
        if self._take_objects() != expected:
            raise BenchError(f"{who.name}: the objects for {self.name} are not the compiler's")
        return [1000 * result["times"][0] for result in json.loads(export.read_text())["results"]]


def time_hits(bench: Bench, variants: Variants) -> dict[str, float]:
    """Median milliseconds for recc, and for ccshim by each route to the server."""
    times: dict[str, list[float]] = defaultdict(list)
    with buildbox(bench) as port, Relay(port) as near, Relay(port, DELAY_MS) as far:
        with machine(bench, port) as first:
            expected = variants.compile_all(first)
            first.ask("agent", "flush")
        recc = Recc(port)
        variants.compile_all(recc)
        recc.env["RECC_CACHE_ONLY"] = "1"
        if "action_cache_hit:1" not in recc.metrics(variants.command(VARIANTS), variants.folder):
            raise BenchError(f"recc does not hit on {variants.name}")
        for _ in range(bench.rounds):
            times["recc"] += variants.milliseconds(recc, expected)
            for route, door in (("direct", port), ("near", near.port), ("far", far.port)):
                with machine(bench, door) as ccshim:
                    times[route] += variants.milliseconds(ccshim, expected)
                    if ccshim.stats()["remote_hits"] != VARIANTS + 1:
                        raise BenchError(f"not every run was a remote hit: {ccshim.ask('why')}")
    return {name: median(values) for name, values in times.items()}


def remote_hit(bench: Bench, report: Report) -> None:
    """time and round trips of a remote hit, beside recc"""
    gtest = projects.googletest() / "googletest"
    sources = [
        Variants(bench, projects.gun_c(), ["gcc", "-O2"]),
        Variants(bench, gtest / "samples/sample1_unittest.cc", ["g++", "-I."]),
    ]
    # recc sends workers only what is under the working directory.
    shutil.copytree(gtest / "include", sources[1].folder, dirs_exist_ok=True)
    settle()
    added_ms = relayed_round_trip_ms(DELAY_MS) - relayed_round_trip_ms(0)
    rows = []
    for variants in sources:
        times = time_hits(bench, variants)
        speedup = times["recc"] / times["direct"]
        trips = (times["far"] - times["near"]) / added_ms
        figures = (times["recc"], times["direct"], speedup, times["near"], times["far"], trips)
        rows.append((f"`{variants.name}`", *(f"{figure:.1f}" for figure in figures)))
        wanted = f"A remote hit on `{variants.name}` is at least {LEAST_SPEEDUP:g} times as fast"
        report.target(f"{wanted} as recc's", f"{speedup:.2f}", speedup >= LEAST_SPEEDUP)
        wanted = f"It takes at most {MOST_ROUND_TRIPS} round trips one after another"
        report.target(wanted, f"{trips:.2f}", round(trips) <= MOST_ROUND_TRIPS)
    report.heading("Time of a remote hit")
    report.paragraph(
        f"From buildbox-casd on loopback. Medians of {bench.rounds * VARIANTS} hits, each on an "
        "entry new to the machine, after one that starts the agent. Round trips are the time that "
        f"a TCP relay adds by delaying each by {DELAY_MS} ms, divided by the {added_ms:.1f} ms "
        "that it adds to an echo."
    )
    headings = ["Source", "recc, ms", "ccshim, ms", "Speed-up", "Relayed, ms", "Delayed, ms"]
    report.table([*headings, "Round trips"], rows)


def outage(bench: Bench, report: Report) -> None:
    """what a dead server adds to libiberty's make -j2"""
    configured = bench.folder()
    run([projects.libiberty_configure(bench), "CC=gcc", "CFLAGS=-O0"], configured)
    seconds: dict[str, list[float]] = defaultdict(list)
    expected: dict[Path, bytes] = {}
    with socket.create_server(("127.0.0.1", 0), backlog=512) as silent:
        ports = {"none": 0, "refuses": free_port(), "never answers": silent.getsockname()[1]}
        for _ in range(bench.rounds):
            for name, port in ports.items():
                folder = bench.folder()
                shutil.copytree(configured, folder, dirs_exist_ok=True)
                settle()
                with machine(bench, port) as who:
                    if not port:
                        del who.env["CCSHIM_REMOTE"]
                    command = ["make", "-j2", "CC=" + shlex.join([*who.launcher, "gcc"])]
                    seconds[name].append(timed(command, folder, who.env))
                    if port and not who.stats()["remote_errors"]:
                        raise BenchError(f"a server that {name} went unnoticed")
                expected = expected or objects_under(folder)
                if count_same(expected, objects_under(folder)) != len(expected):
                    raise BenchError(f"the objects differ with a server that {name}")
    added = {name: median(values) - median(seconds["none"]) for name, values in seconds.items()}
    report.heading("A dead server")
    report.paragraph(
        f"libiberty's `make -j2` at `-O0`, with an empty cache, no agent running and default "
        f"settings. Medians and ranges of {bench.rounds} interleaved rounds."
    )
    rows = [(name, seconds_with_range(seconds[name]), f"{added[name]:.2f}") for name in seconds]
    report.table(["Server", "Seconds", "Added"], rows)
    for name in list(added)[1:]:
        wanted = f"A server that {name} adds under {MOST_OUTAGE_SECONDS:g} s to a build"
        report.target(wanted, f"{added[name]:.2f} s", added[name] < MOST_OUTAGE_SECONDS)


def build_baseline(bench: Bench) -> Ccshim | None:
    """ccshim as it was before it had a remote, if this checkout's history goes back so far."""
    folder = bench.folder()
    archive = folder / "sources.tar"
    command = ["git", "archive", f"--output={archive}", BASELINE_COMMIT]
    if attempt(command, Path(__file__).parents[2]).returncode:
        return None
    run(["tar", "-xf", archive], folder)
    run(["make", "-s", "-j2", "out/bin/ccshim"], folder)
    return Ccshim(folder / "out/bin/ccshim", bench.folder())


def local_hit(bench: Bench, report: Report) -> None:
    """time of a local hit with a remote set, unset, and in the last release"""
    with contextlib.ExitStack() as stack:
        remote = stack.enter_context(machine(bench, stack.enter_context(buildbox(bench))))
        plain, baseline = bench.ccshim(), build_baseline(bench)
        remote.name, plain.name = "`remote` set", "`remote` unset"
        caches: list[Contender] = [plain, remote]
        if baseline:
            baseline.name = "The last release"
            caches.insert(0, baseline)
        rows = []
        for sample in hit.samples(bench):
            expected = hit.warm_up(sample, caches)
            remote.ask("agent", "flush")
            times: dict[str, list[float]] = {cache.name: [] for cache in caches}
            for number in range(TURNS * bench.rounds):
                for cache in in_turn(caches, number):
                    times[cache.name] += hit.milliseconds(cache, sample, HITS_PER_TURN, False)
                    hit.confirm_hits(cache, HITS_PER_TURN, sample, expected)
            medians = [median(values) for values in times.values()]
            ratio = max(medians[1:]) / medians[0]
            rows.append((f"`{sample.name}`", *(f"{value:.2f}" for value in (*medians, ratio))))
            wanted = f"A local hit on `{sample.name}` is no slower than before, within {NOISE:g}"
            report.target(wanted, f"{ratio:.3f}", ratio <= NOISE)
    report.heading("A local hit beside a remote")
    report.paragraph(
        f"Milliseconds, as medians of {TURNS * bench.rounds} interleaved turns of "
        f"{HITS_PER_TURN} hits. The ratio is that of the slowest other column to the first."
    )
    report.table(["Source", *(cache.name for cache in caches), "Ratio"], rows)


SECTIONS = {"remote": remote_hit, "outage": outage, "local": local_hit}
