"""Rebuilding GoogleTest under Bazel after small changes, beside Bazel's own --disk_cache."""

import re
import shutil
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from .contenders import COUNTS_HEADING, Bench, Ccshim, Contender
from .process import BenchError, attempt, objects_under, run, timed
from .projects import googletest
from .report import Report, seconds_with_range

HERE = Path(__file__).parent
STAND_INS = ("rules_cc", "rules_java", "remote_coverage_tools")
OFFLINE = [
    "--experimental_repository_disable_download",
    "--nosandbox_debug",
    "--spawn_strategy=linux-sandbox",
    *(f"--override_repository={name}={HERE.parent}/offline/{name}" for name in STAND_INS),
]
UNUSED_HEADER = "googletest/include/gtest/unused.h"


@dataclass
class Workspace:
    """A checkout with a Bazel server of its own."""

    home: Path
    who: Contender
    options: list[str]
    varied: dict[str, str] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return self.home / "googletest"

    def command(self, *arguments: str) -> list[str]:
        startup = ["--nohome_rc", "--max_idle_secs=600", f"--output_user_root={self.home}/output"]
        return ["bazel-4", *startup, *arguments]

    def check_out(self) -> None:
        shutil.copytree(googletest(), self.root, ignore=shutil.ignore_patterns("BUILD*"))
        shutil.copy(HERE / "BUILD.googletest.bazel", self.root / "BUILD")
        (self.root / "WORKSPACE").write_text('workspace(name = "googletest")\n')
        (self.root / UNUSED_HEADER).write_text("")
        if isinstance(self.who, Ccshim):
            self.who.ask("bazel-init", "--no-check", str(self.root))

    def rebuild(self) -> float:
        """From no outputs, as in a fresh CI job, but with the server running."""
        run(self.command("clean"), self.root)
        options = [*OFFLINE, *self.options, *self.varied.values()]
        return timed(self.command("build", *options, "//:samples"), self.root, {})


def change_nothing(_workspace: Workspace, _number: int) -> None:
    pass


def change_action_env(workspace: Workspace, number: int) -> None:
    workspace.varied["env"] = f"--action_env=BUILD_NUMBER={number}"


def define_unused_macro(workspace: Workspace, number: int) -> None:
    workspace.varied["macro"] = f"--copt=-DNOBODY_USES_THIS_{number}"


def edit_unused_header(workspace: Workspace, number: int) -> None:
    (workspace.root / UNUSED_HEADER).write_text(f"int unused_{number}();\n")


def rename_target(workspace: Workspace, number: int) -> None:
    path = workspace.root / "BUILD"
    path.write_text(re.sub(r'("|":)gtest\d*"', rf'\1gtest{number}"', path.read_text()))


CHANGES: dict[str, Callable[[Workspace, int], None]] = {
    "None": change_nothing,
    "Another `--action_env`": change_action_env,
    "An unused `-D`": define_unused_macro,
    "An edit to an unused header": edit_unused_header,
    "A renamed library": rename_target,
}


def measure(bench: Bench, report: Report, theirs: Workspace, ours: Workspace) -> None:
    seconds: dict[tuple[str, Path], list[float]] = defaultdict(list)
    counts = {}
    different = []

    def build_both(name: str, number: int) -> None:
        for workspace in (theirs, ours) if number % 2 else (ours, theirs):
            seconds[name, workspace.home].append(workspace.rebuild())
        counts[name] = ours.who.take_counts()
        if objects_under(theirs.root / "bazel-bin") != objects_under(ours.root / "bazel-bin"):
            different.append(name)

    build_both("First build, with empty caches", 0)
    for number in range(bench.rounds):
        for name, change in CHANGES.items():
            change(theirs, number)
            change(ours, number)
            build_both(name, number)

    def ratio(name: str) -> float:
        return median(seconds[name, ours.home]) / median(seconds[name, theirs.home])

    report.heading("Bazel")
    report.paragraph(
        "Seconds for Bazel 4 to build GoogleTest and one sample under linux-sandbox, after "
        "`bazel clean` and one change. The counts include the link."
    )
    report.table(
        ["Change", "`--disk_cache`", "ccshim", "Ratio", COUNTS_HEADING],
        [
            (
                name,
                *(seconds_with_range(seconds[name, w.home]) for w in (theirs, ours)),
                f"{ratio(name):.2f}",
                counts[name],
            )
            for name in counts
        ],
    )
    report.target(
        "Under Bazel, every object is the bare compiler's",
        f"{len(different)} builds differ",
        not different,
    )
    worst = max(ratio(name) for name, change in CHANGES.items() if change is not change_nothing)
    report.target(
        "After each of the four changes, ccshim rebuilds faster than `--disk_cache`",
        f"at most {worst:.2f} of its time",
        worst < 1,
    )


def rebuilds(bench: Bench, report: Report) -> None:
    """rebuilds under Bazel after small changes, beside --disk_cache"""
    if not shutil.which("bazel-4"):
        raise BenchError("bazel-4 is missing; install Debian's bazel-bootstrap")
    theirs = Workspace(bench.folder(), Contender(), [f"--disk_cache={bench.folder()}"])
    ours = Workspace(bench.folder(), bench.ccshim(), [])
    theirs.check_out()
    ours.check_out()
    try:
        measure(bench, report, theirs, ours)
    finally:
        for workspace in (theirs, ours):
            attempt(workspace.command("clean", "--expunge"), workspace.root)


SECTIONS = {"bazel": rebuilds}
