"""Markdown on standard output: tables as they are measured, then the targets."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

from .contenders import Bench
from .process import attempt, run

REFERENCE_CCACHE = "4.14"


class Report:
    def __init__(self) -> None:
        self.targets: list[tuple[str, str, bool]] = []

    def heading(self, title: str) -> None:
        self.paragraph(f"## {title}")

    def paragraph(self, text: str) -> None:
        print(text, end="\n\n", flush=True)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        lines = [f"| {' | '.join(map(str, row))} |" for row in (headings, *rows)]
        lines.insert(1, "|---" * len(headings) + "|")
        self.paragraph("\n".join(lines))

    def target(self, wanted: str, measured: str, met: bool) -> None:
        self.targets.append((wanted, measured, met))

    def finish(self) -> bool:
        """Prints the targets, and tells whether all were met."""
        self.heading("Targets")
        self.table(
            ["Target", "Measured", "Verdict"],
            [(*texts, "met" if met else "**missed**") for *texts, met in self.targets],
        )
        return all(met for _, _, met in self.targets)


def seconds_with_range(samples: Sequence[float]) -> str:
    return f"{median(samples):.2f} ({min(samples):.2f}-{max(samples):.2f})"


def describe_machine(bench: Bench, report: Report) -> None:
    def first_line(*command: str | Path) -> str:
        return run(command, bench.scratch).partition("\n")[0]

    processor = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    file_system = attempt(["df", "--output=fstype", "."], bench.scratch).stdout.decode().split()
    ccache = first_line(bench.ccache_program, "--version")
    report.heading("Machine")
    report.table(
        ["Part", "Used"],
        [
            ("Processor", processor[1] if processor else platform.machine()),
            ("Cores, memory", f"{len(os.sched_getaffinity(0))}, {memory:.0f} GiB"),
            ("System", f"{platform.freedesktop_os_release()['PRETTY_NAME']}"),
            ("Kernel", platform.release()),
            ("File system", file_system[-1] if file_system else "unknown"),
            ("Compiler", first_line("gcc", "--version")),
            ("Caches", f"{first_line(bench.ccshim_program, '--version')}; {ccache}"),
        ],
    )
    if not re.search(rf" {re.escape(REFERENCE_CCACHE)}\b", ccache):
        report.paragraph(f"The targets were set against ccache {REFERENCE_CCACHE}, not this one.")
