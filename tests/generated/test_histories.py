"""Whatever the paths and the edits, each call gives what the bare compiler gives.

To hunt for longer, or from another seed:

    CCSHIM_TEST_HITS=50000 CCSHIM_TEST_SEED=1000 pytest -m long -s tests/generated
"""

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from generated.history import History, Setup, Tally
from support.machine import CCSHIM, tool
from support.sandbox import Sandbox
from support.servers import Server

pytestmark = pytest.mark.usefixtures("seccomp")

FIRST_SEED = int(os.environ.get("CCSHIM_TEST_SEED", "0"))
# Each way to run, with its share of a long hunt's hits.
WAYS = {
    "gcc-seccomp-local": 0.57,
    "gcc-seccomp-remote": 0.15,
    "gcc-compiler-local": 0.03,
    "gcc-compiler-remote": 0.01,
    "clang-seccomp-local": 0.17,
    "clang-seccomp-remote": 0.05,
    "clang-compiler-local": 0.01,
    "clang-compiler-remote": 0.01,
}


@contextlib.contextmanager
def set_up(box: Sandbox, way: str, program: Path) -> Iterator[Setup]:
    compiler, observer, where = way.split("-")
    tool(compiler)
    env = {name: value for name, value in box.env.items() if name.endswith("SAN_OPTIONS")}
    env["CCSHIM_OBSERVER"] = observer
    with contextlib.ExitStack() as stack:
        if where == "remote":
            env |= stack.enter_context(Server("buildbox", box.root / "server")).settings()
        yield Setup(program, compiler, env)


def histories(box: Sandbox, way: str, program: Path = CCSHIM) -> Iterator[Tally]:
    """Plays one seed after another, and yields the tally so far. Each way has seeds of its own."""
    tally = Tally()
    with set_up(box, way, program) as setup:
        for seed in itertools.count(FIRST_SEED + 100_000 * list(WAYS).index(way)):
            History(box.root / str(seed), seed, setup, tally).play()
            shutil.rmtree(box.root / str(seed))
            yield tally


def hunt(box: Sandbox, way: str, hits: float) -> Tally:
    with contextlib.closing(histories(box, way)) as tallies:
        tally = next(t for t in tallies if t.faults or t.counts["hit"] >= hits)
    assert not tally.faults, "\n".join(tally.faults[:5])
    return tally


@pytest.mark.parametrize("way", WAYS)
def test_a_few_histories(box: Sandbox, way: str) -> None:
    tally = hunt(box, way, 400 if way == "gcc-seccomp-local" else 30)
    assert tally.counts["moved"] or way != "gcc-seccomp-local"


@pytest.mark.long
@pytest.mark.parametrize("way", WAYS)
def test_many_histories(box: Sandbox, way: str) -> None:
    tally = hunt(box, way, WAYS[way] * int(os.environ.get("CCSHIM_TEST_HITS", "5000")))
    print(f"\n{way}: {dict(tally.counts)}")


@pytest.mark.long
def test_it_finds_the_faults_of_the_first_release(box: Sandbox, first_release: Path) -> None:
    """One wrong result through an -isystem with "..", and one through a path in a -D."""
    with contextlib.closing(histories(box, "gcc-seccomp-local", first_release)) as tallies:
        for tally in itertools.islice(tallies, 300):
            calls = [fault.partition(": hit: ")[0] for fault in tally.faults]
            climbing = [c for c in calls if re.search(r"-isystem /\S*/\.\./", c) and "-D" not in c]
            defined = [c for c in calls if "-DCFG" in c and not re.search("-isys|-idir|-DTOP", c)]
            if climbing and defined:
                print(f"\n{climbing[0]}\n{defined[0]}\n{dict(tally.counts)}")
                return
    pytest.fail(f"found only: {tally.faults}")
