"""Plays one seed's history, and compares each call through ccshim with the bare compiler's."""

import contextlib
import json
import os
import random
import re
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from generated.commands import Call, Command
from generated.project import Project
from support.processes import TIMEOUT_SECONDS
from support.workspace import Effects, contrast

COMMANDS = 6
ROUNDS = 2


@dataclass(frozen=True)
class Setup:
    program: Path
    compiler: str
    env: dict[str, str]  # With a remote in it, each checkout gets a cache of its own.


@dataclass
class Tally:
    """`counts` has each outcome, and "moved" for the hits of a command's first call somewhere."""

    counts: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


def effects_of(argv: list[str], call: Call, env: dict[str, str]) -> Effects:
    done = subprocess.run(
        argv,
        cwd=call.cwd,
        env=env | call.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    effects = {"exit": str(done.returncode)}
    effects["stdout"] = done.stdout.decode("latin-1")
    # gcc's temporary files have random names.
    effects["stderr"] = re.sub(r"/cc\w{6}\.s", "/temporary.s", done.stderr.decode("latin-1"))
    for name in (call.argv[-1], "a.d"):
        with contextlib.suppress(FileNotFoundError):
            effects[name] = (call.cwd / name).read_bytes().decode("latin-1")
            (call.cwd / name).unlink()
    return effects


class History:
    def __init__(self, root: Path, seed: int, setup: Setup, tally: Tally) -> None:
        self.root, self.seed, self.setup, self.tally = root, seed, setup, tally
        self.rng = random.Random(seed)
        self.project = Project(root / "w", self.rng)
        self.is_remote = "CCSHIM_REMOTE" in setup.env
        (root / "tmp").mkdir()

    def env(self, checkout: Path) -> dict[str, str]:
        cache = f"cache{self.project.checkouts.index(checkout) if self.is_remote else ''}"
        return {
            "PATH": os.environ["PATH"],
            "TMPDIR": str(self.root / "tmp"),
            "CCSHIM_DIR": str(self.root / cache),
            "CCSHIM_LOG": str(self.root / "log"),
            "CCSHIM_FALLBACK": "off",
            "CCSHIM_MEMORY": "off",
            **self.setup.env,
        }

    def agent(self, checkout: Path, verb: str) -> None:
        command = [self.setup.program, "agent", verb]
        subprocess.run(command, env=self.env(checkout), capture_output=True, check=False)

    def compare(self, call: Call, checkout: Path, expected: Effects) -> str:
        """Returns how ccshim counted the call."""
        actual = effects_of([str(self.setup.program), *call.argv], call, self.env(checkout))
        logged = json.loads((self.root / "log").read_text())
        (self.root / "log").unlink()
        self.tally.counts[logged["outcome"]] += 1
        self.tally.counts["remote"] += logged["remote"]
        if actual != expected:
            self.tally.faults.append(
                f"seed {self.seed}: {call}: {logged['outcome']}: {contrast(expected, actual)};"
                f" after: {'; '.join(self.project.edits[-3:]) or 'no edit'}"
            )
        return str(logged["outcome"])

    def build(self, command: Command, checkout: Path, is_first: bool) -> None:
        call = command.call(checkout, self.rng.choice(["a.o"] * 3 + ["other.o"]))
        if call.response:
            (call.cwd / "flags").write_text(call.response)
        expected = effects_of(call.argv, call, self.env(checkout))
        outcome = self.compare(call, checkout, expected)
        self.tally.counts["moved"] += is_first and outcome == "hit"
        if self.is_remote and outcome == "miss":
            self.agent(checkout, "flush")
        # The second call finds what the first stored, whether a result or a proof.
        if outcome != "bypass":
            self.compare(call, checkout, expected)

    def play(self) -> None:
        checkouts = self.project.checkouts
        try:
            for _ in range(COMMANDS):
                command = Command(self.project, self.setup.compiler, self.rng.getrandbits(32))
                waiting = set(checkouts)
                self.project.pull()
                for _ in range(ROUNDS):
                    for checkout in self.rng.sample(checkouts, len(checkouts)):
                        self.build(command, checkout, checkout in waiting)
                        waiting.discard(checkout)
                        if self.rng.random() < 0.2:
                            self.project.edit()
                    self.project.edit()
        finally:
            for checkout in checkouts if self.is_remote else []:
                self.agent(checkout, "stop")
