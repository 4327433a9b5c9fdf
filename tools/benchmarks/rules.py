"""What rules add to a hit."""

import shutil
from dataclasses import dataclass
from statistics import median

from . import projects
from .contenders import Bench, Ccshim
from .hit import OUTPUTS, WARM_UP_RUNS, Sample, milliseconds
from .process import BenchError, run, settle
from .report import Report

MOST_OVERHEAD = 0.05
# Many short turns, since the machine's speed drifts by more than the target within a second.
TURNS_PER_ROUND = 20
RUNS_PER_TURN = 10

# Each is for another folder, so that all are read and tested, and none fires.
TEN_RULES = "".join(
    f"[rule quiet-vendor-{number}]\ncompiler = gcc\nversion = >=9\nstep = compile\n"
    f"source = third_party/library{number}/*\ndrop = -Werror\n"
    "why = Vendored code does not build cleanly with new compilers\n"
    for number in range(10)
)


@dataclass(frozen=True)
class Case:
    """`command` is the baseline, with mend=off. `mistakes` are added where rules are on."""

    name: str
    command: tuple[str, ...]
    mistakes: tuple[str, ...] = ()
    settings: str = ""


CASES = (
    Case("a plain compile", ("gcc",)),
    Case("a compile with `-mavx2`", ("gcc", "-mavx2")),
    Case("a compile under ten user rules", ("gcc", "-Werror"), settings=TEN_RULES),
    Case("a mended compile", ("clang",), mistakes=("-fno-canonical-system-headers",)),
)


def confirm(cache: Ccshim, runs: int, mended: bool, case: Case) -> None:
    stats = cache.stats()
    if (stats["hits"], stats["mended"]) != (runs, runs if mended else 0):
        counted = f"{stats['hits']} hits and {stats['mended']} mended"
        raise BenchError(f"{runs} runs of {case.name} gave {counted}")
    cache.take_counts()


def measure(bench: Bench, case: Case) -> tuple[float, float, float]:
    """Milliseconds without and with rules, and the median ratio of neighbouring turns."""
    folder = bench.folder()
    shutil.copy(projects.gun_c(), folder)
    settings = bench.folder() / "ccshim.conf"
    settings.write_text(case.settings)
    settle()
    correct = [*case.command, "-O2", "-MD", "-c", "gun.c", "-o", OUTPUTS[0]]
    samples = {
        "off": Sample(case.name, folder, correct),
        "on": Sample(case.name, folder, [*correct, *case.mistakes]),
    }
    run(correct, folder)
    expected = samples["off"].outputs()

    cache = bench.ccshim()
    cache.env["CCSHIM_CONFIG"] = str(settings)
    for mend, sample in samples.items():
        cache.env["CCSHIM_MEND"] = mend
        milliseconds(cache, sample, WARM_UP_RUNS, replace=False)
    cache.take_counts()

    times: dict[str, list[float]] = {mend: [] for mend in samples}
    for turn in range(bench.rounds * TURNS_PER_ROUND):
        for mend in sorted(samples, reverse=turn % 2 == 1):
            cache.env["CCSHIM_MEND"] = mend
            times[mend] += [median(milliseconds(cache, samples[mend], RUNS_PER_TURN, False))]
            confirm(cache, RUNS_PER_TURN, mend == "on" and bool(case.mistakes), case)
            if samples[mend].outputs() != expected:
                raise BenchError(f"outputs of {case.name} are not the bare compiler's")
    ratios = [on / off for on, off in zip(times["on"], times["off"], strict=True)]
    return median(times["off"]), median(times["on"]), median(ratios)


def overhead(bench: Bench, report: Report) -> None:
    """time that rules add to a hit"""
    rows = []
    for case in CASES:
        off, on, ratio = measure(bench, case)
        added = f"{ratio - 1:+.1%}"
        rows.append((case.name.capitalize(), f"{off:.3f}", f"{on:.3f}", added))
        report.target(
            f"Rules add under {MOST_OVERHEAD:.0%} to a hit on {case.name}",
            added,
            ratio - 1 < MOST_OVERHEAD,
        )
    report.heading("Cost of rules")
    report.paragraph(
        f"Hits on `gun.c` with `-O2 -MD`, in {bench.rounds * TURNS_PER_ROUND} alternating turns "
        f"of {RUNS_PER_TURN}. Times are medians; the last column is the median over pairs of "
        "turns. The mended compile gives clang a flag of gcc's, and is compared with the same "
        "command typed correctly."
    )
    report.table(["Case", "`mend=off`, ms", "`mend=on`, ms", "Added"], rows)
