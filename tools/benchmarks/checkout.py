"""A debug build of GoogleTest, with CMake and Ninja, in a second checkout."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from . import projects
from .contenders import COUNTS_HEADING, Bench, Contender, Counts
from .process import count_same, empty_folder, objects_under, run, settle, timed
from .report import Report

# It expands __FILE__, so its object really holds the checkout's path.
SOURCE_WITH_PATH = "googletest/src/gtest-all.cc"


@dataclass(frozen=True)
class Build:
    seconds: float
    counts: Counts
    objects: dict[Path, bytes]


def new_checkout(bench: Bench) -> Path:
    root = bench.folder() / "googletest"
    shutil.copytree(projects.googletest(), root)
    run(["git", "init", "-q"], root)
    return root


def build(who: Contender, root: Path, prefix_map: bool = False) -> Build:
    folder = empty_folder(root / "build")
    settings = {
        "CMAKE_BUILD_TYPE": "Debug",
        "CMAKE_C_COMPILER": "gcc",
        "CMAKE_CXX_COMPILER": "g++",
        "CMAKE_CXX_COMPILER_LAUNCHER": ";".join(who.launcher),
        "CMAKE_CXX_FLAGS": f"-ffile-prefix-map={root}=." if prefix_map else "",
        "gtest_build_samples": "ON",
    }
    run(["cmake", "-GNinja", *(f"-D{k}={v}" for k, v in settings.items()), root], folder)
    seconds = timed(["ninja", "-j2"], folder, who.env)
    return Build(seconds, who.take_counts(), objects_under(folder))


def second_checkout(bench: Bench, report: Report) -> None:
    """GoogleTest in a second checkout, with and without relocate"""
    first, second = new_checkout(bench), new_checkout(bench)
    settle()

    def build_both(who: Contender, prefix_map: bool = False) -> Build:
        build(who, first, prefix_map)
        return build(who, second, prefix_map)

    ccache_tuned, ccshim, relocating = bench.ccache(), bench.ccshim(), bench.ccshim()
    ccache_tuned.env["CCACHE_BASEDIR"] = str(bench.scratch)
    relocating.env["CCSHIM_RELOCATE"] = "on"

    bare = build(Contender(), second)
    mapped = build(Contender(), second, prefix_map=True)
    relocated = build_both(relocating)
    plain = build_both(ccshim)
    why = ccshim.ask("why", str(second / SOURCE_WITH_PATH)).strip()
    rows = [
        ("bare", bare, bare),
        ("ccache", build_both(bench.ccache()), bare),
        ("ccshim", plain, bare),
        ("bare, prefix map", mapped, mapped),
        ("ccache, prefix map and `base_dir`", build_both(ccache_tuned, prefix_map=True), mapped),
        ("ccshim, `relocate = on`", relocated, mapped),
    ]

    total = len(bare.objects)
    report.heading("GoogleTest in a second checkout")
    report.paragraph(
        "One `ninja -j2` of a debug build with the samples, links included, after the same build "
        "in another checkout. The prefix map is `-ffile-prefix-map=CHECKOUT=.`; the last three "
        "rows are compared with the bare build that has it."
    )
    report.table(
        ["Build", "Seconds", COUNTS_HEADING, "Objects same as bare"],
        [
            (name, f"{b.seconds:.1f}", b.counts, f"{count_same(to.objects, b.objects)} of {total}")
            for name, b, to in rows
        ],
    )
    shown = why.replace(str(first), "FIRST").replace(str(second), "SECOND")
    report.paragraph(f"Without the setting, `ccshim why` says:\n\n```\n{shown}\n```")

    hits = relocated.counts.hits
    wanted = "With `relocate = on`, every compile of GoogleTest in a second checkout hits"
    report.target(wanted, f"{hits} of {total}", hits == total)
    for wanted, same in (
        (
            "Its objects are a bare build's with the map",
            count_same(mapped.objects, relocated.objects),
        ),
        (
            "Without the setting they are a plain bare build's",
            count_same(bare.objects, plain.objects),
        ),
    ):
        report.target(wanted, f"{same} of {total}", same == total)
    named = "relocate" in why
    report.target("Without it, `why` points to the setting", "yes" if named else "no", named)
