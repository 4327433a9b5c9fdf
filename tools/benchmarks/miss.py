"""What a miss adds to a compile, timed in turns too short for the machine's speed to drift."""

from concurrent.futures import ThreadPoolExecutor
from statistics import median

from .contenders import Bench, in_turn
from .process import BenchError, settle, timed
from .report import Report
from .workloads import Workload, libiberty

JOBS = 2


def one_round(bench: Bench, work: Workload, number: int) -> dict[str, float]:
    """The seconds that each contender takes for all the compiles, with an empty cache."""
    contenders = bench.contenders()

    def compile_in_turn(index: int) -> dict[str, float]:
        return {
            who.name: timed([*who.launcher, *work.commands[index]], work.folder, who.env)
            for who in in_turn(contenders, number + index)
        }

    with ThreadPoolExecutor(JOBS) as pool:
        times = list(pool.map(compile_in_turn, range(len(work.commands))))
    for who in contenders[1:]:
        if (counts := who.take_counts()).misses != len(work.commands):
            raise BenchError(f"{who.name}: {len(work.commands)} new compiles gave {counts}")
    return {who.name: sum(each[who.name] for each in times) for who in contenders}


def overhead(bench: Bench, report: Report) -> None:
    """libiberty's compiles as misses, each beside the bare one"""
    work = libiberty(bench, "-g", "-O2")
    settle()
    rounds = [one_round(bench, work, number) for number in range(bench.rounds)]
    rows = []
    for name in rounds[0]:
        each = 1000 * median(times[name] for times in rounds) / len(work.commands)
        ratios = [times[name] / times["bare"] for times in rounds]
        spread = f"{median(ratios):.3f} ({min(ratios):.3f}-{max(ratios):.3f})"
        rows.append((name, f"{each:.1f}", spread))
    report.heading("Cost of a miss")
    report.paragraph(
        f"libiberty's {len(work.commands)} compiles at `-g -O2`, {JOBS} at a time. Each is run all "
        "three ways before the next, so drift cancels. Medians and ranges of "
        f"{bench.rounds} rounds, each with empty caches."
    )
    report.table(["Compile", "Mean, ms", "Ratio to bare"], rows)


SECTIONS = {"miss": overhead}
