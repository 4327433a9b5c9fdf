"""The compiler observer, as on a Mac, beside ccache's direct mode."""

from dataclasses import replace
from statistics import median

from . import hit, workloads
from .contenders import Bench, Ccshim, Contender, in_turn
from .paired import Job, cpu_seconds
from .process import BenchError, count_same, objects_under, run, settle
from .report import Report

LEAST_SPEEDUP = 3.0
MOST_COLD_RATIO = 1.10


def inferring(bench: Bench) -> Ccshim:
    ccshim = bench.ccshim()
    ccshim.env["CCSHIM_OBSERVER"] = "compiler"
    return ccshim


def with_each_compiler(sample: hit.Sample) -> list[hit.Sample]:
    gcc, *arguments = sample.command
    clang = {"gcc": "clang", "g++": "clang++"}[gcc]
    return [sample, replace(sample, command=[clang, *arguments])]


def hits(bench: Bench, report: Report) -> None:
    """time of a hit with observer = compiler, for C and C++, with gcc and clang"""
    rows = []
    for sample in (each for one in hit.samples(bench) for each in with_each_compiler(one)):
        caches: list[Contender] = [bench.ccache(), inferring(bench)]
        expected = hit.warm_up(sample, caches)
        times: dict[str, list[float]] = {cache.name: [] for cache in caches}
        for number in range(bench.rounds):
            for cache in in_turn(caches, number):
                times[cache.name] += hit.milliseconds(cache, sample, hit.RUNS_PER_ROUND, False)
                hit.confirm_hits(cache, hit.RUNS_PER_ROUND, sample, expected)
        ccache, ccshim = (median(times[cache.name]) for cache in caches)
        name, speedup = f"`{sample.name}` with {sample.command[0]}", ccache / ccshim
        rows.append((name, f"{ccache:.2f}", f"{ccshim:.2f}", f"{speedup:.1f}"))
        report.target(
            f"An inferred hit on {name} is at least {LEAST_SPEEDUP:g} times as fast as ccache's",
            f"{speedup:.2f}",
            speedup >= LEAST_SPEEDUP,
        )
    report.heading("Time of a hit with observer = compiler")
    report.paragraph(
        f"With `-O2 -MD`. Medians of {bench.rounds} interleaved rounds of {hit.RUNS_PER_ROUND} "
        "hits. Both caches' counters show that every run was a direct hit."
    )
    report.table(["Source", "ccache, ms", "ccshim, ms", "Speed-up"], rows)


def cold(bench: Bench, report: Report) -> None:
    """CPU time of libiberty's compiles with observer = compiler and an empty cache"""
    work = workloads.libiberty(bench, "-g", "-O2")
    folders = [work.folder, bench.folder(), bench.folder()]
    for folder in folders[1:]:
        run(["cp", "-a", f"{work.folder}/.", folder], work.folder)
    settle()
    ratios: dict[str, list[float]] = {"ccache": [], "ccshim": []}
    for _ in range(bench.rounds):
        contenders = [Contender(), bench.ccache(), inferring(bench)]
        # So that the three folders give the same objects.
        maps = [f"-fdebug-prefix-map={folder}=." for folder in folders]
        turns = [
            [
                Job([*who.launcher, *command, flag], folder, who.env)
                for who, folder, flag in zip(contenders, folders, maps, strict=True)
            ]
            for command in work.commands
        ]
        bare, *others = cpu_seconds(turns)
        for who, seconds in zip(contenders[1:], others, strict=True):
            ratios[who.name].append(seconds / bare)
            if (counts := who.take_counts()).misses != len(turns):
                raise BenchError(f"{who.name}: {len(turns)} compiles gave {counts!r}")
        wanted = objects_under(folders[0])
        if count_same(wanted, objects_under(folders[2])) != len(wanted):
            raise BenchError("ccshim's objects are not the bare compiler's")
    report.heading("A cold libiberty with observer = compiler")
    report.paragraph(
        f"CPU time of {len(work.commands)} compiles with `-g -O2`, as a ratio to the bare "
        f"compiler's. Each runs together with the other two on one core. {bench.rounds} rounds."
    )
    report.table(
        ["Cache", "Median", "Range"],
        [(n, f"{median(r):.3f}", f"{min(r):.3f}-{max(r):.3f}") for n, r in ratios.items()],
    )
    ratio = median(ratios["ccshim"])
    report.target(
        f"A cold libiberty with inferred facts costs at most {MOST_COLD_RATIO:.2f} of bare",
        f"{ratio:.3f}",
        ratio <= MOST_COLD_RATIO,
    )


SECTIONS = {"direct-hit": hits, "direct-cold": cold}
