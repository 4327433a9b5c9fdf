"""Whatever the paths, the toolchain and the changes, each call gives what the compiler gives.

To hunt for longer, or from another seed:

    CCSHIM_TEST_HITS=50000 CCSHIM_TEST_SEED=1000 pytest -n 3 -m long -k many tests/generated

A fault names its seed. To play that history first, select its way with -k, and set
CCSHIM_TEST_SEED to the seed. With CCSHIM_TEST_KEEP=FOLDER, a copy of its files is left there.
"""

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from generated.history import play_builds, play_paths
from generated.judge import FIRST, Judge, Setup, Tally
from support.machine import CCSHIM, is_sanitized, tool
from support.sandbox import Sandbox
from support.servers import Server
from support.toolchains import conda_file

pytestmark = pytest.mark.usefixtures("seccomp")

FIRST_SEED = int(os.environ.get("CCSHIM_TEST_SEED", "0"))
PLAYS = {"paths": play_paths, "builds": play_builds}
# Each way to run, with its share of a long hunt's hits and its hits in a short one. A way names
# the kind of history, the compilers, and what is not as by default.
WAYS = {
    "builds-gcc-relocate": (0.20, 150),
    "builds-clang-relocate": (0.10, 50),
    "paths-gcc": (0.11, 300),
    "builds-gcc": (0.10, 50),
    "builds-conda-relocate": (0.07, 30),
    "paths-gcc-relocate": (0.08, 30),
    "paths-clang": (0.04, 30),
    "builds-gcc-relocate-remote": (0.04, 30),
    "paths-gcc-remote": (0.04, 30),
    "builds-clang": (0.03, 20),
    "builds-conda": (0.02, 20),
    "paths-clang-relocate": (0.015, 10),
    "builds-clang-relocate-remote": (0.01, 0),
    "paths-clang-remote": (0.01, 10),
    "paths-gcc-unobserved": (0.06, 40),
    "paths-clang-unobserved": (0.02, 20),
    "builds-gcc-unobserved": (0.02, 10),
    "builds-gcc-relocate-unobserved": (0.01, 0),
    "builds-clang-relocate-unobserved": (0.01, 0),
    "builds-conda-unobserved": (0.005, 0),
    "paths-gcc-unobserved-remote": (0.005, 10),
    "paths-clang-unobserved-remote": (0.005, 0),
}


def toolchains(name: str) -> tuple[list[str], list[str]]:
    """The compilers, and a flag for each other linker."""
    if name == "conda":
        compilers = [conda_file("gxx_linux-64", "bin/*-gcc"), conda_file("clangxx", "bin/clang")]
        mold = conda_file("mold", "libexec/mold/ld")
        # At fixed names, a folder behind a link keeps the name that gcc alone would resolve.
        return [f"{path.parent.resolve()}/{path.name}" for path in compilers], [f"-B{mold.parent}"]
    compilers = {"gcc": ["gcc"], "clang": ["clang", "clang-16"]}[name]
    for program in (*compilers, "ld.gold", "ld.lld"):
        tool(program)
    return compilers, ["-fuse-ld=gold", "-fuse-ld=lld"]


@contextlib.contextmanager
def set_up(box: Sandbox, way: str, program: Path) -> Iterator[Setup]:
    _, family, *options = way.split("-")
    compilers, linkers = toolchains(family)
    env = {name: value for name, value in box.env.items() if name.endswith("SAN_OPTIONS")}
    env["CCSHIM_OBSERVER"] = "compiler" if "unobserved" in options else "seccomp"
    env["CCSHIM_RELOCATE"] = "on" if "relocate" in options else "off"
    with contextlib.ExitStack() as stack:
        if "remote" in options:
            env |= stack.enter_context(Server("buildbox", box.root / "server")).settings()
        yield Setup(program, compilers, env, linkers)


def commands(box: Sandbox, way: str, program: Path = CCSHIM) -> Iterator[Tally]:
    """Plays one seed after another, and yields the tally so far after each command."""
    tally = Tally()
    with set_up(box, way, program) as setup:
        for seed in itertools.count(FIRST_SEED):
            root = box.root / str(seed)
            # Each way has histories of its own.
            own = seed + 100_000 * sum(way.encode()) * (way != "paths-gcc")
            with contextlib.closing(Judge(root, f"seed {seed}", setup, tally)) as judge:
                for _ in PLAYS[way.partition("-")[0]](root / "w", own, judge):
                    if tally.faults and (kept := os.environ.get("CCSHIM_TEST_KEEP")):
                        shutil.copytree(root / "w", kept, symlinks=True, dirs_exist_ok=True)
                    yield tally
            shutil.rmtree(root)


def hunt(box: Sandbox, way: str, hits: float) -> Tally:
    with contextlib.closing(commands(box, way)) as tallies:
        return next(t for t in tallies if t.faults or t.counts["hit"] >= hits)


@pytest.mark.parametrize("way", [way for way, (_, hits) in WAYS.items() if hits])
def test_a_few_histories(box: Sandbox, way: str) -> None:
    hits = min(WAYS[way][1], 40) if is_sanitized() else WAYS[way][1]
    tally = hunt(box, way, hits)
    assert not tally.faults, "\n".join(tally.faults[:5])
    assert tally.occasions[FIRST] or hits < 100


@pytest.mark.long
@pytest.mark.parametrize("way", WAYS)
def test_many_histories(box: Sandbox, way: str, record_property: Callable[..., None]) -> None:
    tally = hunt(box, way, WAYS[way][0] * int(os.environ.get("CCSHIM_TEST_HITS", "5000")))
    totals = {
        "calls": tally.counts,
        "hits by occasion": tally.occasions,
        "hits by what the build has": tally.features,
    }
    record_property("tally", {title: dict(counts) for title, counts in totals.items()})
    assert not tally.faults, "\n".join(tally.faults[:5])


@pytest.mark.long
def test_it_finds_the_faults_of_the_first_release(box: Sandbox, first_release: Path) -> None:
    """One wrong result through an -isystem with "..", and one through a path in a -D."""
    with contextlib.closing(commands(box, "paths-gcc", first_release)) as tallies:
        for tally in itertools.islice(tallies, 1800):
            calls = [fault.partition(": hit: ")[0] for fault in tally.faults]
            climbing = [c for c in calls if re.search(r"-isystem /\S*/\.\./", c) and "-D" not in c]
            defined = [c for c in calls if "-DCFG" in c and not re.search("-isys|-idir|-DTOP", c)]
            if climbing and defined:
                print(f"\n{climbing[0]}\n{defined[0]}\n{dict(tally.counts)}")
                return
    pytest.fail(f"found only: {tally.faults}")
