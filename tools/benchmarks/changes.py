"""Plays each everyday change for each contender, and compares the result with the bare one."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .contenders import Bench, Contender
from .process import BenchError, attempt, empty_folder, run, settle
from .report import Report
from .scenarios import PROJECT, SCENARIOS, Step


@dataclass(frozen=True)
class Result:
    status: int
    stdout: bytes
    stderr: bytes
    files: dict[Path, bytes]


@dataclass(frozen=True)
class Outcome:
    verdict: str
    result: Result


def prepare(step: Step, root: Path) -> None:
    files = dict(step.files)
    if not root.exists():
        run(["git", "init", "-q", root], root.parent)
        files = PROJECT | files
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(text)
    for name in step.touch:
        (root / name).touch()


def perform(who: Contender, step: Step, root: Path) -> Outcome:
    """Runs the step, and takes away the files that it made."""
    before = set(root.iterdir())
    command = [word.replace("{root}", str(root)) for word in shlex.split(step.command)]
    done = attempt([*who.launcher, *command], root, who.env)
    if not who.launcher and bool(done.returncode) != step.fails:
        raise BenchError(f"{step.command} exited {done.returncode}: {done.stderr.decode()}")
    files = {path: path.read_bytes() for path in set(root.iterdir()) - before}
    for path in files:
        path.unlink()
    counts = who.take_counts()
    verdict = "hit" if counts.hits else "miss" if counts.misses else "not cached"
    return Outcome(verdict, Result(done.returncode, done.stdout, done.stderr, files))


def play(new_contender: Callable[[], Contender], folder: Path) -> dict[str, Outcome]:
    """Gives each scenario an empty cache. They advance together, to share the waits."""
    empty_folder(folder)
    homes = {name: empty_folder(folder / str(number)) for number, name in enumerate(SCENARIOS)}
    contenders = {name: new_contender() for name in SCENARIOS}
    outcomes = {}
    for index in range(max(map(len, SCENARIOS.values()))):
        due = {name: steps[index] for name, steps in SCENARIOS.items() if index < len(steps)}
        for name, step in due.items():
            prepare(step, homes[name] / step.checkout)
        settle()
        for name, step in due.items():
            outcomes[name] = perform(contenders[name], step, homes[name] / step.checkout)
    return outcomes


def everyday_changes(bench: Bench, report: Report) -> None:
    """hit or miss, and right or wrong, after everyday changes"""
    folder = bench.folder()
    bare = play(Contender, folder)
    ccache, ccshim = play(bench.ccache, folder), play(bench.ccshim, folder)

    def wrong(outcomes: dict[str, Outcome]) -> list[str]:
        return [name for name in SCENARIOS if outcomes[name].result != bare[name].result]

    def right_hits(outcomes: dict[str, Outcome]) -> list[str]:
        hits = [name for name in SCENARIOS if outcomes[name].verdict == "hit"]
        return [name for name in hits if name not in wrong(outcomes)]

    def cell(outcomes: dict[str, Outcome], name: str) -> str:
        return f"{outcomes[name].verdict}, {'**wrong**' if name in wrong(outcomes) else 'right'}"

    report.heading("Everyday changes")
    report.paragraph(
        "Both caches have their default settings. Right means that the exit status, stdout, stderr "
        "and every output file are the bare compiler's."
    )
    rows = [(name, cell(ccache, name), cell(ccshim, name)) for name in SCENARIOS]
    for label, select in (("**Right hits**", right_hits), ("**Wrong results**", wrong)):
        rows.append((label, str(len(select(ccache))), str(len(select(ccshim)))))
    report.table(["Change", "ccache", "ccshim"], rows)

    lost = [name for name in right_hits(ccache) if name not in right_hits(ccshim)]
    report.paragraph(f"Rows that ccache wins with a right result: {'; '.join(lost) or 'none'}.")
    right = len(SCENARIOS) - len(wrong(ccshim))
    wanted = "The result is right after every change"
    report.target(wanted, f"{right} of {len(SCENARIOS)}", not wrong(ccshim))
    report.target("ccshim hits wherever ccache rightly does", f"{len(lost)} rows lost", not lost)
