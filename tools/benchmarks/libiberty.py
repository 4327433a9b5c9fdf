"""Whole builds of libiberty, with autotools and make."""

import shlex
import shutil
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from . import projects
from .contenders import COUNTS_HEADING, Bench, Contender, Counts, in_turn
from .process import BenchError, count_same, empty_folder, objects_under, run, settle, timed
from .report import Report, seconds_with_range

MOST_COLD_RATIO = 1.04
MOST_WARM_RATIO = 0.5
MOST_WARM_RATIO_INFERRING = 0.6


@dataclass(frozen=True)
class Build:
    configure_seconds: float
    make_seconds: float
    counts: Counts
    objects: dict[Path, bytes]
    config_h: bytes


def compiler_setting(who: Contender) -> str:
    return "CC=" + shlex.join([*who.launcher, "gcc"])


def make(who: Contender, folder: Path, configure_seconds: float = 0) -> Build:
    seconds = timed(["make", "-j2", compiler_setting(who)], folder, who.env)
    config_h = (folder / "config.h").read_bytes()
    return Build(configure_seconds, seconds, who.take_counts(), objects_under(folder), config_h)


def fewest_same_objects(bare: Build, builds: list[Build]) -> int:
    return min(count_same(bare.objects, build.objects) for build in builds)


def cold_make(bench: Bench, report: Report) -> None:
    """libiberty's make -j2 with an empty cache, and again with a full one"""
    folder, configured = bench.folder(), bench.folder()
    run([projects.libiberty_configure(bench), "CC=gcc"], folder)
    shutil.copytree(folder, configured, dirs_exist_ok=True)

    builds: dict[tuple[str, str], list[Build]] = defaultdict(list)
    for number in range(bench.rounds):
        for who in in_turn(bench.contenders(), number):
            for state in ("cold", "warm") if who.launcher else ("cold",):
                shutil.copytree(configured, empty_folder(folder), dirs_exist_ok=True)
                settle()
                builds[who.name, state].append(make(who, folder))
            if who.launcher and not builds[who.name, "cold"][-1].counts.misses:
                raise BenchError(f"the cold build did not go through {who.name}")

    bare = builds["bare", "cold"][0]
    total = len(bare.objects)
    times = {key: [build.make_seconds for build in value] for key, value in builds.items()}
    ratios = {key: median(value) / median(times["bare", "cold"]) for key, value in times.items()}
    report.heading("libiberty: make -j2")
    report.paragraph(f"Medians and ranges of {bench.rounds} interleaved rounds.")
    report.table(
        ["Build", "Seconds", "Ratio to bare", COUNTS_HEADING, "Objects same as bare"],
        [
            (
                "bare" if key[0] == "bare" else ", ".join(key),
                seconds_with_range(times[key]),
                f"{ratios[key]:.3f}",
                value[-1].counts,
                f"{fewest_same_objects(bare, value)} of {total}",
            )
            for key, value in builds.items()
        ],
    )

    ratio = ratios["ccshim", "cold"]
    wanted = f"A cold libiberty `make -j2` takes at most {MOST_COLD_RATIO} of the bare one"
    report.target(wanted, f"{ratio:.3f}", ratio <= MOST_COLD_RATIO)
    same = fewest_same_objects(bare, builds["ccshim", "cold"] + builds["ccshim", "warm"])
    wanted = "Its objects are the bare build's, cold and warm"
    report.target(wanted, f"{same} of {total}", same == total)
    hits = min(build.counts.hits for build in builds["ccshim", "warm"])
    others = max(build.counts.misses + build.counts.bypassed for build in builds["ccshim", "warm"])
    all_hit = hits >= total and not others
    report.target("Every warm compile hits", f"{hits} of {hits + others}", all_hit)


def warm_configure_and_make(bench: Bench, report: Report) -> None:
    """libiberty's configure && make -j2 with a full cache"""
    configure, folder = projects.libiberty_configure(bench), bench.folder()

    def build(who: Contender) -> Build:
        seconds = timed([configure, compiler_setting(who)], empty_folder(folder), who.env)
        return make(who, folder, seconds)

    inferring = bench.ccshim()
    inferring.name = "ccshim, observer = compiler"
    inferring.env["CCSHIM_OBSERVER"] = "compiler"
    contenders = [*bench.contenders(), inferring]
    first = {who.name: build(who) for who in contenders if who.launcher}
    builds: dict[str, list[Build]] = defaultdict(list)
    for number in range(bench.rounds):
        for who in in_turn(contenders, number):
            builds[who.name].append(build(who))

    bare = builds["bare"][0]

    def exact(name: str) -> bool:
        return all((b.config_h, b.objects) == (bare.config_h, bare.objects) for b in builds[name])

    totals = {
        name: [b.configure_seconds + b.make_seconds for b in value]
        for name, value in builds.items()
    }
    ratios = {name: median(value) / median(totals["ccache"]) for name, value in totals.items()}
    report.heading("libiberty: warm configure && make -j2")
    cold = ", ".join(
        f"{name} {b.configure_seconds + b.make_seconds:.1f} s" for name, b in first.items()
    )
    report.paragraph(
        f"Seconds, as medians of {bench.rounds} interleaved rounds, each in an empty build folder. "
        f"The one cold run that filled each cache took: {cold}."
    )
    report.table(
        ["Build", "configure", "make", "Both", "Ratio to ccache", COUNTS_HEADING, "Same as bare"],
        [
            (
                name,
                f"{median(b.configure_seconds for b in value):.2f}",
                f"{median(b.make_seconds for b in value):.2f}",
                seconds_with_range(totals[name]),
                f"{ratios[name]:.2f}",
                value[-1].counts,
                "yes" if exact(name) else "**no**",
            )
            for name, value in builds.items()
        ],
    )
    for name, most in (("ccshim", MOST_WARM_RATIO), (inferring.name, MOST_WARM_RATIO_INFERRING)):
        wanted = f"A warm `configure && make` takes at most {most} of ccache's time ({name})"
        report.target(wanted, f"{ratios[name]:.3f}", ratios[name] <= most)
        wanted = f"Its `config.h` and objects are the bare build's ({name})"
        report.target(wanted, "yes" if exact(name) else "no", exact(name))
