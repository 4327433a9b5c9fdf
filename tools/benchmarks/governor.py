"""Builds of heavy and light Eigen sources at full width, under a memory budget."""

import contextlib
import json
import os
import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .contenders import Bench, Ccshim, Contender
from .process import BenchError, empty_folder, objects_under, settle, timed
from .report import Report, seconds_with_range

EIGEN = Path("/usr/include/eigen3")
MIB = 1 << 20
JOBS = 8
# Heavy steps take turns, so their share of the work, here a third, bounds the ratio.
HEAVY_COUNT, LIGHT_PER_HEAVY = 2, 12
# The budget holds the heaviest step and this many light ones, with a twentieth to spare.
LIGHT_IN_BUDGET = 2
# For the build of heavy sources alone: more than are let in on the first guess.
ONLY_HEAVY_COUNT = 5
MOST_TIME, MOST_FIRST_TIME, MOST_FIRST_PEAK = 0.65, 0.62, 1.05
SAMPLE_SECONDS = 0.05

HEAVY = """\
#include <Eigen/Dense>
Eigen::VectorXd NAME(const Eigen::MatrixXd &a, const Eigen::VectorXd &b) {
    return a.colPivHouseholderQr().solve(b);
}
"""
LIGHT = """\
#include <Eigen/Core>
Eigen::Vector3d NAME(const Eigen::Matrix3d &a, const Eigen::Vector3d &b) { return a * b + b; }
"""
MAKEFILE = """\
all: {objects}
objects/%.o: %.cpp
\t$(LAUNCHER) g++ -O2 -g -I{eigen} -c $< -o $@
"""

SERIAL = "Bare, `-j1`"
BARE = f"Bare, `-j{JOBS}`"
CCACHE = f"ccache, `-j{JOBS}`"
UNGOVERNED = f"`-j{JOBS}`, `memory = off`"
UNLEARNED = f"`-j{JOBS}`, governed, first build"
LEARNED = f"`-j{JOBS}`, governed, sizes known"


@dataclass(frozen=True)
class Build:
    seconds: float
    peak: int
    objects: dict[Path, bytes]


def mixed_names() -> list[str]:
    """Each heavy source lies in the middle of its light ones, so the order favours no one."""
    names = []
    for group in range(HEAVY_COUNT):
        lights = [f"light{group}_{number}" for number in range(LIGHT_PER_HEAVY)]
        middle = LIGHT_PER_HEAVY // 2
        names += [*lights[:middle], f"heavy{group}", *lights[middle:]]
    return names


def write_project(folder: Path, names: list[str]) -> Path:
    for name in names:
        source = HEAVY if name.startswith("heavy") else LIGHT
        (folder / f"{name}.cpp").write_text(source.replace("NAME", name))
    objects = " ".join(f"objects/{name}.o" for name in names)
    (folder / "Makefile").write_text(MAKEFILE.format(objects=objects, eigen=EIGEN))
    settle()
    return folder


def resident_below(pid: int) -> int:
    """The resident bytes of all descendants. A page that they share counts for each."""
    total = 0
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                pages = int(Path(f"/proc/{child}/statm").read_text().split()[1])
                total += pages * os.sysconf("SC_PAGE_SIZE") + resident_below(int(child))
    return total


def build(folder: Path, contender: Contender, jobs: int, env: Mapping[str, str] = {}) -> Build:
    objects = empty_folder(folder / "objects")
    samples = [0]
    done = threading.Event()

    def sample() -> None:
        while not done.wait(SAMPLE_SECONDS):
            samples.append(resident_below(os.getpid()))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        command = ["make", "-s", f"-j{jobs}", f"LAUNCHER={' '.join(contender.launcher)}"]
        seconds = timed(command, folder, {**contender.env, **env})
    finally:
        done.set()
        sampler.join()
    if contender.take_counts().hits:
        raise BenchError("a build that should compile everything had hits")
    return Build(seconds, max(samples), objects_under(objects))


def sizes_in(log: Path, kind: str) -> list[int]:
    calls = map(json.loads, log.read_text().splitlines())
    return [call["peak_memory_bytes"] for call in calls if call["source"].startswith(kind)]


def budget_for(heavy: list[int], light: list[int]) -> int:
    budget = round(1.05 * (max(heavy) + LIGHT_IN_BUDGET * max(light)) / MIB) * MIB
    if budget >= 2 * min(heavy):
        raise BenchError("with this compiler the budget would hold two heavy steps")
    return budget


def governed(folder: Path, ccshim: Ccshim, budget: int) -> Build:
    """`clear` forgets results and keeps sizes."""
    ccshim.ask("clear")
    return build(folder, ccshim, JOBS, {"CCSHIM_MEMORY": str(budget)})


def peak_of(runs: list[Build]) -> int:
    return max(each.peak for each in runs)


def ratio_of(builds: dict[str, list[Build]], name: str, base: str) -> float:
    return median(b.seconds for b in builds[name]) / median(b.seconds for b in builds[base])


def tabulate(builds: dict[str, list[Build]], base: str, budget: int, report: Report) -> None:
    if any(each.objects != builds[base][0].objects for runs in builds.values() for each in runs):
        raise BenchError("a build's objects are not those of the bare compiler")
    report.table(
        ["Build", "Seconds", "Ratio to the first row", "Peak, MiB", "Peak, against the budget"],
        [
            (
                name,
                seconds_with_range([each.seconds for each in builds[name]]),
                f"{ratio_of(builds, name, base):.2f}",
                peak_of(builds[name]) // MIB,
                f"{peak_of(builds[name]) / budget:.2f}",
            )
            for name in (SERIAL, BARE, CCACHE, UNGOVERNED, UNLEARNED, LEARNED)
            if name in builds
        ],
    )


def mixed_build(bench: Bench, report: Report) -> int:
    """Returns the budget, which follows from this compiler's sizes."""
    folder = write_project(bench.folder(), mixed_names())
    log = folder / "calls.jsonl"
    builds: dict[str, list[Build]] = defaultdict(list)
    for number in range(bench.rounds):
        settings = {"CCSHIM_MEMORY": "off", "CCSHIM_LOG": str(log)}
        builds[UNGOVERNED].append(build(folder, bench.ccshim(), JOBS, settings))
        if not number:
            heavy, light = sizes_in(log, "heavy"), sizes_in(log, "light")
            budget = budget_for(heavy, light)
        ccshim = bench.ccshim()
        builds[UNLEARNED].append(governed(folder, ccshim, budget))
        builds[SERIAL].append(build(folder, Contender(), 1))
        builds[LEARNED].append(governed(folder, ccshim, budget))
        builds[CCACHE].append(build(folder, bench.ccache(), JOBS))
    report.paragraph(
        f"{len(heavy)} heavy Eigen sources of {max(heavy) // MIB} MiB each and {len(light)} light "
        f"ones of {max(light) // MIB} MiB, at `-O2 -g` with no hits. The budget, "
        f"{budget // MIB} MiB, holds one heavy step and {LIGHT_IN_BUDGET} light ones. The peak is "
        f"the resident memory of make and all below it, read every {SAMPLE_SECONDS * 1000:.0f} ms."
    )
    tabulate(builds, SERIAL, budget, report)
    for name, most, which in ((UNLEARNED, MOST_FIRST_TIME, "first"), (LEARNED, MOST_TIME, "later")):
        ratio = ratio_of(builds, name, SERIAL)
        claim = f"A {which} governed build takes at most {most} of the time of `-j1`"
        report.target(claim, f"{ratio:.2f}", ratio <= most)
    report.target(
        "Its peak memory stays inside the budget once sizes are known",
        f"{peak_of(builds[LEARNED]) // MIB} of {budget // MIB} MiB",
        peak_of(builds[LEARNED]) <= budget,
    )
    return budget


def heavy_build(bench: Bench, report: Report, budget: int) -> None:
    folder = write_project(bench.folder(), [f"heavy{number}" for number in range(ONLY_HEAVY_COUNT)])
    builds: dict[str, list[Build]] = defaultdict(list)
    for _ in range(bench.rounds):
        builds[BARE].append(build(folder, Contender(), JOBS))
        builds[UNLEARNED].append(governed(folder, bench.ccshim(), budget))
        builds[CCACHE].append(build(folder, bench.ccache(), JOBS))
    report.paragraph(f"{ONLY_HEAVY_COUNT} heavy sources and no light ones, in the same budget:")
    tabulate(builds, BARE, budget, report)
    ratio = peak_of(builds[UNLEARNED]) / budget
    report.target(
        f"A first build of unknown heavy steps peaks at {MOST_FIRST_PEAK} of the budget at most",
        f"{ratio:.2f}",
        ratio <= MOST_FIRST_PEAK,
    )


def governor(bench: Bench, report: Report) -> None:
    """time and peak memory of heavy and light Eigen compiles under a budget"""
    if not EIGEN.is_dir():
        raise BenchError(f"{EIGEN} is missing: install libeigen3-dev")
    report.heading("The memory governor")
    heavy_build(bench, report, mixed_build(bench, report))


SECTIONS = {"governor": governor}
