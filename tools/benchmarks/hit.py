"""The time and the memory that one hit takes."""

import json
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from . import projects
from .contenders import Bench, Contender, in_turn
from .process import BenchError, run, settle
from .report import Report

LEAST_SPEEDUP = 5.0
MOST_BYTES_BEYOND_OUTPUTS = 8_000_000
WARM_UP_RUNS = 3
RUNS_PER_ROUND = 100
OUTPUTS = ("out.o", "out.d")


@dataclass(frozen=True)
class Sample:
    name: str
    folder: Path
    command: list[str]

    def outputs(self) -> list[bytes]:
        return [(self.folder / name).read_bytes() for name in OUTPUTS]


def samples(bench: Bench) -> list[Sample]:
    folder = bench.folder()
    gtest = projects.googletest() / "googletest"
    for source in (projects.gun_c(), *gtest.glob("samples/sample1[._]*")):
        shutil.copy(source, folder)
    settle()
    compilers = {"gun.c": ["gcc"], "sample1_unittest.cc": ["g++", f"-I{gtest}/include"]}
    return [
        Sample(name, folder, [*compiler, "-O2", "-MD", "-c", name, "-o", OUTPUTS[0]])
        for name, compiler in compilers.items()
    ]


def warm_up(sample: Sample, caches: list[Contender]) -> list[bytes]:
    """Fills the caches, and returns the bare compiler's outputs."""
    run(sample.command, sample.folder)
    expected = sample.outputs()
    for cache in caches:
        for _ in range(WARM_UP_RUNS):
            run([*cache.launcher, *sample.command], sample.folder, cache.env)
        cache.take_counts()
    return expected


def confirm_hits(cache: Contender, runs: int, sample: Sample, expected: list[bytes]) -> None:
    counts = cache.take_counts()
    if counts.direct_hits != runs:
        raise BenchError(f"{cache.name}: {runs} runs on {sample.name} gave {counts!r}")
    if sample.outputs() != expected:
        raise BenchError(f"{cache.name}: outputs for {sample.name} are not the bare compiler's")


def milliseconds(who: Contender, sample: Sample, runs: int, replace: bool) -> list[float]:
    """Times with hyperfine and no shell, since Python takes longer to spawn than a hit lasts."""
    export = sample.folder.with_suffix(".json")
    prepare = [] if replace else ["--prepare", shlex.join(["rm", "-f", *OUTPUTS])]
    options = ["-N", "--style=none", f"--runs={runs}", f"--export-json={export}", *prepare]
    command = shlex.join([*who.launcher, *sample.command])
    run(["hyperfine", *options, command], sample.folder, who.env)
    return [1000 * seconds for seconds in json.loads(export.read_text())["results"][0]["times"]]


def latency(bench: Bench, report: Report) -> None:
    """time of a hit, for a C and a C++ file"""
    rows = []
    for sample in samples(bench):
        bare, *caches = bench.contenders()
        expected = warm_up(sample, caches)
        compiles = []
        hits: dict[tuple[str, bool], list[float]] = {}
        for number in range(bench.rounds):
            compiles += milliseconds(bare, sample, 1, replace=False)
            for replace in (False, True):
                for cache in in_turn(caches, number):
                    times = milliseconds(cache, sample, RUNS_PER_ROUND, replace)
                    confirm_hits(cache, RUNS_PER_ROUND, sample, expected)
                    hits.setdefault((cache.name, replace), []).extend(times)
        for replace, outputs in ((False, "new"), (True, "replaced")):
            ccache, ccshim = (median(hits[cache.name, replace]) for cache in caches)
            speedup = ccache / ccshim
            figures = f"{median(compiles):.0f}", f"{ccache:.2f}", f"{ccshim:.2f}", f"{speedup:.1f}"
            rows.append((f"`{sample.name}`", outputs, *figures))
            report.target(
                f"A hit on `{sample.name}`, outputs {outputs}, is at least "
                f"{LEAST_SPEEDUP:g} times as fast as ccache's",
                f"{speedup:.2f}",
                speedup >= LEAST_SPEEDUP,
            )
    report.heading("Time of a hit")
    report.paragraph(
        f"With `-O2 -MD`. Medians of {bench.rounds} interleaved rounds, each of one bare compile "
        f"and {RUNS_PER_ROUND} hits. Both caches' counters show that every run was a direct hit."
    )
    report.table(["Source", "Outputs", "Bare, ms", "ccache, ms", "ccshim, ms", "Speed-up"], rows)


def peak_bytes(command: list[str], folder: Path, env: dict[str, str]) -> int:
    """Measures under GNU time: a child inherits its spawner's peak, and Python's is over 8 MB."""
    export = folder.with_suffix(".rss")
    run(["time", "--format=%M", f"--output={export}", *command], folder, env)
    return 1024 * int(export.read_text())


def memory(bench: Bench, report: Report) -> None:
    """peak memory of a hit"""
    rows = []
    for sample in samples(bench):
        _, *caches = bench.contenders()
        expected = warm_up(sample, caches)
        outputs = sum(map(len, expected))
        peaks = [peak_bytes(sample.command, sample.folder, {})]
        for cache in caches:
            command = [*cache.launcher, *sample.command]
            peaks += [
                max(peak_bytes(command, sample.folder, cache.env) for _ in range(bench.rounds))
            ]
            confirm_hits(cache, bench.rounds, sample, expected)
        rows.append((f"`{sample.name}`", *(f"{size / 1e6:.2f}" for size in (outputs, *peaks))))
        report.target(
            f"A hit on `{sample.name}` peaks below {MOST_BYTES_BEYOND_OUTPUTS / 1e6:g} MB plus "
            "its outputs",
            f"{peaks[-1] / 1e6:.2f} MB",
            peaks[-1] < MOST_BYTES_BEYOND_OUTPUTS + outputs,
        )
    report.heading("Memory of a hit")
    report.paragraph(f"Peak resident size, the highest of {bench.rounds} hits.")
    report.table(["Source", "Outputs, MB", "Bare, MB", "ccache, MB", "ccshim, MB"], rows)
