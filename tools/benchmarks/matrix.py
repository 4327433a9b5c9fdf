"""Counts the hits of both caches for each toolchain after each change, and judges every hit."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .contenders import Bench, Ccache, Ccshim, Contender
from .matrix_project import Step, Toolchain, check_out, edit_comment
from .process import BenchError, empty_folder, run
from .remote_setup import buildbox, machine
from .report import Report

REPOSITORY = Path(__file__).parents[2]
SLOPPINESS = "pch_defines,time_macros,include_file_mtime,include_file_ctime"
NO_TIMESTAMP = ("-Xclang", "-fno-pch-timestamp")


@dataclass(frozen=True)
class User:
    home: Path
    env: dict[str, str]
    ccache: Ccache
    ccshim: Ccshim


@dataclass
class Score:
    """One cache in one cell. Steps are named by their outputs."""

    right: list[str] = field(default_factory=list)
    wrong: dict[str, str] = field(default_factory=dict)  # What differed.
    missed: dict[str, str] = field(default_factory=dict)  # Why, if the cache says.
    verified: int = 0
    mismatches: int = 0

    def __str__(self) -> str:
        return f"{len(self.right)}" + (f", and {len(self.wrong)} wrong" if self.wrong else "")


@dataclass(frozen=True)
class Cell:
    ccache: Score
    ccshim: Score

    def lost(self) -> list[str]:
        return [name for name in self.ccache.right if name not in self.ccshim.right]


def conda(name: str) -> Path:
    script = 'source tools/lib/setup.sh && conda_prefix "$1"'
    return Path(run(["bash", "-c", script, "bash", name], REPOSITORY).strip())


def toolchains(bench: Bench) -> dict[str, Toolchain]:
    configuration = bench.folder() / "site.cfg"
    configuration.write_text("-fstack-protector-strong\n-fstack-clash-protection\n")
    gcc = next(conda("gxx").glob("bin/*-g++"))
    prefix = gcc.parent.parent
    return {
        "Debian's gcc": Toolchain("g++"),
        "Debian's clang": Toolchain("clang++", NO_TIMESTAMP),
        "conda-forge's gcc 14": Toolchain(gcc),
        "The same, activated": Toolchain(
            gcc,
            ("-pipe", "-isystem", f"{prefix}/include"),
            (f"-Wl,-rpath,{prefix}/lib", f"-L{prefix}/lib"),
            {"CONDA_PREFIX": str(prefix)},
        ),
        "conda-forge's clang 21": Toolchain(
            next(conda("clangxx").glob("bin/*-clang++")), NO_TIMESTAMP
        ),
        "clang 16 with `--config`": Toolchain(
            "clang++-16", (f"--config={configuration}", *NO_TIMESTAMP)
        ),
        "Debian's gcc with mold": Toolchain("g++", (), (f"-B{conda('mold')}/libexec/mold",)),
    }


@contextlib.contextmanager
def user(bench: Bench, home: Path, env: dict[str, str], port: int, store: Path) -> Iterator[User]:
    ccache = bench.ccache()
    ccache.env |= {
        "CCACHE_BASEDIR": str(home),
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_SLOPPINESS": SLOPPINESS,
        "CCACHE_REMOTE_STORAGE": f"file:{store}",
    }
    with machine(bench, port, relocate="on", remote_timeout="30s") as ccshim:
        yield User(home, env, ccache, ccshim)


def verify(ccshim: Ccshim, steps: list[Step], env: dict[str, str], score: Score) -> None:
    """Runs again the steps that hit. A copy of the cache keeps that from later cells."""
    copy = Ccshim(Path(ccshim.launcher[0]), empty_folder(ccshim.home / "copy"))
    run(["cp", "-a", ccshim.env["CCSHIM_DIR"], copy.env["CCSHIM_DIR"]], ccshim.home)
    env = env | copy.env | {"CCSHIM_CACHE": "verify", "CCSHIM_REMOTE": "none"}
    # In reverse, so that each reads what the cache delivered: gcc's PCH is never the same twice.
    for step in reversed(steps):
        if step.output.name in score.right:
            step.perform(copy.launcher, env)
    stats = copy.stats()
    score.verified, score.mismatches = stats["verified"], stats["mismatches"]


def build(
    who: Contender, steps: list[Step], env: dict[str, str], bare: list[dict[str, object]]
) -> Score:
    score, env = Score(), who.env | env
    for step in steps:
        step.clean()
    for step, expected in zip(steps, bare, strict=True):
        result, name = step.perform(who.launcher, env), step.output.name
        differences = [key for key in expected if result.get(key) != expected[key]]
        why = who.ask("why").strip().partition(": ")[2] if isinstance(who, Ccshim) else ""
        is_hit = bool(who.take_counts().hits)
        # A miss of ccache's may be wrong too, through an earlier hit. Only ours is held against it.
        if differences and (is_hit or isinstance(who, Ccshim)):
            score.wrong[name] = ", ".join(differences)
        elif is_hit:
            score.right.append(name)
        else:
            score.missed[name] = why
    if isinstance(who, Ccshim):
        verify(who, steps, env, score)
    return score


def measure(who: User, steps: list[Step], **variables: str) -> Cell:
    env = {"HOME": str(who.home), **who.env, **variables}
    for step in steps:
        step.clean()
    bare = [step.perform([], env) for step in steps]
    if not any("unused" in str(result["messages"]) for result in bare):
        raise BenchError("the compiler gave no warning")
    return Cell(build(who.ccache, steps, env, bare), build(who.ccshim, steps, env, bare))


def play(bench: Bench, toolchain: Toolchain) -> dict[str, Cell]:
    homes, store = bench.folder(), bench.folder()
    with (
        buildbox(bench) as port,
        user(bench, homes / "ann", toolchain.env, port, store) as ann,
        user(bench, homes / "bartholomew", toolchain.env, port, store) as other,
    ):
        first = check_out(ann.home / "shapes", toolchain)
        cells = {"The first build": measure(ann, first)}
        ann.ccshim.ask("agent", "flush")
        cells["A second user"] = measure(other, check_out(other.home / "src/shapes", toolchain))
        cells["A new variable"] = measure(ann, first, CI_JOB_ID="7")
        cells["A second checkout"] = measure(ann, check_out(ann.home / "shapes-fix", toolchain))
        edit_comment(ann.home / "shapes")
        cells["A comment edit"] = measure(ann, first)
    return cells


def toolchains_and_changes(bench: Bench, report: Report) -> None:
    """hits beside ccache's, for each toolchain after each change"""
    rows = {name: play(bench, toolchain) for name, toolchain in toolchains(bench).items()}
    changes = ["A new variable", "A second checkout", "A second user", "A comment edit"]
    report.heading("Toolchains and changes")
    report.paragraph("Right hits of 6 steps: ccshim's, then ccache's.")
    report.table(
        ["Toolchain", *changes],
        [
            (name, *(f"{row[change].ccshim} / {row[change].ccache}" for change in changes))
            for name, row in rows.items()
        ],
    )
    cells = {
        f"{name}, {change.lower()}": cell
        for name, row in rows.items()
        for change, cell in row.items()
    }
    notes = []
    for label, cell in cells.items():
        for who, score in (("ccache", cell.ccache), ("ccshim", cell.ccshim)):
            if score.wrong:
                wrong = "; ".join(f"`{name}` in its {what}" for name, what in score.wrong.items())
                notes.append(f"- {label}: {who} differs from the compiler: {wrong}.")
        for name in cell.lost():
            why = cell.ccshim.missed.get(name, "wrong").replace(f"{bench.scratch}/", "")
            notes.append(f"- {label}: **only ccache hits** on `{name}`: {why}")
    if notes:
        report.paragraph("\n".join(notes))

    ours = [cell.ccshim for cell in cells.values()]
    lost = sum(len(cell.lost()) for cell in cells.values())
    wrong_results = sum(len(score.wrong) for score in ours)
    hits, verified = sum(len(s.right) for s in ours), sum(s.verified for s in ours)
    mismatches = sum(score.mismatches for score in ours)
    report.target(
        "In the matrix, ccshim hits wherever ccache rightly does", f"{lost} lost", not lost
    )
    report.target("Its results there are right", f"{wrong_results} wrong", not wrong_results)
    report.target(
        "`cache = verify` finds no difference",
        f"{mismatches} in {verified} of {hits} hits",
        not mismatches and verified >= hits > 0,
    )


SECTIONS = {"matrix": toolchains_and_changes}
