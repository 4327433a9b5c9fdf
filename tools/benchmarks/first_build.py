"""What a build with an empty cache costs, or saves, beside the bare compiler."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from . import checkout, governor, projects, scale, workloads
from .contenders import Bench, Contender, in_turn
from .paired import Job, cpu_seconds
from .process import BenchError, empty_folder, objects_under, settle
from .report import Report, seconds_with_range

MOST_FOR_CXX, MOST_FOR_C, MOST_FOR_FOLDERS = 0.96, 1.05, 1.3
GOOGLETEST_SOURCES = ("src/gtest-all.cc", *(f"samples/sample{n}_unittest.cc" for n in (1, 2, 3, 6)))


@dataclass(frozen=True)
class Work:
    name: str
    folder: Path
    commands: list[list[str]]  # With no -o.
    most: float | None


def cxx_work(bench: Bench, compiler: str) -> Iterator[Work]:
    def commands(flags: Sequence[str], sources: Sequence[str]) -> list[list[str]]:
        return [[compiler, "-O2", "-g", *flags, "-c", source] for source in sources]

    folder = bench.folder()
    shutil.copytree(projects.googletest() / "googletest", folder, dirs_exist_ok=True)
    googletest = commands(["-Iinclude", "-I."], GOOGLETEST_SOURCES)
    yield Work(f"GoogleTest, `{compiler}`", folder, googletest, MOST_FOR_CXX)
    sources = {"heavy.cpp": governor.HEAVY, **{f"light{n}.cpp": governor.LIGHT for n in range(3)}}
    for name, text in sources.items():
        (folder / name).write_text(text.replace("NAME", Path(name).stem))
    eigen = commands([f"-I{projects.packaged(str(governor.EIGEN), 'libeigen3-dev')}"], [*sources])
    yield Work(f"Eigen, `{compiler}`", folder, eigen, MOST_FOR_CXX)


def c_work(bench: Bench) -> Iterator[Work]:
    libiberty = workloads.libiberty(bench, "-g", "-O2")
    commands = [command[:-2] for command in libiberty.commands]
    yield Work("libiberty, file by file", libiberty.folder, commands, MOST_FOR_C)
    for headers, folders in ((100, 500), (1250, 125)):
        sample = scale.project(bench, headers, folders)
        name = f"{headers:,} headers in {folders} folders"
        yield Work(name, sample.folder, [sample.command[:-2]], MOST_FOR_FOLDERS)
        # Only the first compile with an empty cache has to hash the compiler.
        sources = [f"a{number}.c" for number in range(10)]
        for source in sources:
            text = (sample.folder / "a.c").read_text()
            (sample.folder / source).write_text(f"{text}int {Path(source).stem};\n")
        commands = [[*sample.command[:-3], source] for source in sources]
        yield Work("The same, ten sources", sample.folder, commands, None)


def one_round(bench: Bench, work: Work) -> list[float]:
    """CPU seconds of the bare compiler, of that again as a control, of ccache and of ccshim."""
    contenders = [Contender(), *bench.contenders()]
    outputs = [empty_folder(bench.scratch / f"objects{n}") for n in range(len(contenders))]
    seconds = cpu_seconds(
        [
            [
                Job([*who.launcher, *command, "-o", output / f"{number}.o"], work.folder, who.env)
                for who, output in zip(contenders, outputs, strict=True)
            ]
            for number, command in enumerate(work.commands)
        ]
    )
    for who in contenders[2:]:
        if (counts := who.take_counts()).misses != len(work.commands):
            raise BenchError(
                f"{work.name}: {len(work.commands)} new compiles gave {who.name} {counts}"
            )
    if objects_under(outputs[-1]) != objects_under(outputs[0]):
        raise BenchError(f"{work.name}: ccshim's objects are not those of the bare compiler")
    return seconds


def measure(bench: Bench, report: Report, works: Sequence[Work]) -> None:
    settle()
    rows = []
    for work in works:
        rounds = [one_round(bench, work) for _ in range(bench.rounds)]
        ratios = [[each[place] / each[0] for each in rounds] for place in (1, 2, 3)]
        spreads = [f"{median(each):.3f} ({min(each):.3f}-{max(each):.3f})" for each in ratios]
        bare = median(each[0] for each in rounds)
        rows.append((work.name, len(work.commands), f"{bare:.2f}", *spreads))
        if work.most is None:
            continue
        report.target(
            f"{work.name}: a cold build takes at most {work.most} of the bare compiler's CPU time",
            f"{median(ratios[-1]):.3f}",
            median(ratios[-1]) <= work.most,
        )
    report.paragraph(
        "Each compile starts four times at once on one core, and is charged the CPU time of all "
        f"its processes. Medians and ranges of {bench.rounds} rounds, each with empty caches, as "
        "ratios to the bare compiler. ccshim's objects are the bare compiler's."
    )
    report.table(["Work", "Compiles", "Bare, s", "Bare again", "ccache", "ccshim"], rows)


def first_cxx(bench: Bench, report: Report) -> None:
    """CPU time of GoogleTest and Eigen with an empty cache, with gcc and clang"""
    report.heading("A first build of C++")
    measure(bench, report, [*cxx_work(bench, "g++"), *cxx_work(bench, "clang++")])


def first_c(bench: Bench, report: Report) -> None:
    """the same for libiberty, and for many include folders"""
    report.heading("A first build of C")
    measure(bench, report, [*c_work(bench)])


def wall_time(bench: Bench, report: Report) -> None:
    """wall time of a whole build of GoogleTest with an empty cache"""
    root = checkout.new_checkout(bench)
    settle()
    builds: dict[str, list[checkout.Build]] = {who.name: [] for who in bench.contenders()}
    for number in range(bench.rounds):
        for who in in_turn(bench.contenders(), number):
            builds[who.name].append(checkout.build(who, root))
    if any(each.objects != builds["bare"][0].objects for each in builds["ccshim"]):
        raise BenchError("ccshim's objects are not those of the bare compiler")
    seconds = {name: [each.seconds for each in runs] for name, runs in builds.items()}
    ratios = {
        name: median(own / bare for own, bare in zip(each, seconds["bare"], strict=True))
        for name, each in seconds.items()
    }
    report.heading("A first build in wall time")
    report.paragraph(
        "`ninja -j2` of a debug build of GoogleTest with its samples, links included. Medians and "
        f"ranges of {bench.rounds} interleaved rounds, each with empty caches."
    )
    report.table(
        ["Build", "Seconds", "Ratio to bare"],
        [(name, seconds_with_range(each), f"{ratios[name]:.2f}") for name, each in seconds.items()],
    )
    report.target(
        "A whole first build takes less wall time than the bare compiler's",
        f"{ratios['ccshim']:.2f}",
        ratios["ccshim"] < 1,
    )


SECTIONS = {"first-c++": first_cxx, "first-c": first_c, "first-wall": wall_time}
