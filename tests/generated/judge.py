"""Runs a build through ccshim, and decides whether what it gave is right.

The bare compiler is the oracle. With `relocate = on` the bytes of an output may differ from the
bare compiler's, and must then be what ccshim gives in the same checkout when it serves no hit.
Exit status, diagnostics, dependency files, the files written and what the linked program does
must be the bare compiler's in any case.
"""

import itertools
import json
import os
import subprocess
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path

from generated.calls import BYTES, Build, effects_of
from support.workspace import Effects, contrast

FIRST = "first call in a checkout"
CHANGED = "after a change"
CHANGED_BACK = "after a change back"
NEW_VARIABLE = "with only a new variable"


@dataclass(frozen=True)
class Setup:
    program: Path
    compilers: list[str]
    env: dict[str, str]  # With a remote in it, each checkout gets a cache of its own.
    linkers: list[str] = field(default_factory=list)  # A flag that chooses each.
    revisits: bool = True  # Without them, the calls of a history do not depend on their outcomes.


@dataclass
class Tally:
    """`counts` has each outcome. A hit also counts under its occasion and under each feature."""

    counts: Counter[str] = field(default_factory=Counter)
    occasions: Counter[str] = field(default_factory=Counter)
    features: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


@dataclass
class Answer:
    """What the oracles said of one build in one state."""

    bare: list[Effects]
    uncached: list[Effects] | None = None
    random: set[str] = field(default_factory=set)  # The keys that differ from run to run.


def differing(one: list[Effects], other: list[Effects]) -> set[str]:
    pairs = zip(one, other, strict=False)
    return {key for a, b in pairs for key in a.keys() & b.keys() if a[key] != b[key]}


class Judge:
    def __init__(self, root: Path, label: str, setup: Setup, tally: Tally) -> None:
        self.root, self.label, self.setup, self.tally = root, label, setup, tally
        self.is_remote = "CCSHIM_REMOTE" in setup.env
        self.relocates = setup.env.get("CCSHIM_RELOCATE") == "on"
        self.launcher = [str(setup.program)]
        self.jobs = itertools.count()
        self.users: set[int] = set()
        self.answers: dict[Hashable, Answer] = {}
        self.latest: dict[int, Hashable] = {}
        (root / "tmp").mkdir(parents=True)
        self.log = (root / "log").open("a+b", buffering=0)

    def close(self) -> None:
        self.log.close()
        for user in self.users if self.is_remote else []:
            self.agent(user, "stop")

    def start_command(self) -> None:
        self.answers.clear()
        self.latest.clear()

    def env(self, user: int) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "TMPDIR": f"{self.root}/tmp",
            "CCSHIM_DIR": f"{self.root}/cache{user if self.is_remote else ''}",
            "CCSHIM_LOG": f"{self.root}/log",
            "CCSHIM_FALLBACK": "off",
            "CCSHIM_MEMORY": "off",
            **self.setup.env,
        }

    def agent(self, user: int, verb: str) -> None:
        command = [*self.launcher, "agent", verb]
        subprocess.run(command, env=self.env(user), capture_output=True, check=False)

    def uncached(self, build: Build, user: int) -> list[Effects]:
        """`refresh` is as good as an empty cache, and need not hash the compiler each time."""
        apart = {"CCSHIM_DIR": f"{self.root}/oracle", "CCSHIM_CACHE": "refresh"}
        env = self.env(user) | apart | {"CCSHIM_REMOTE": "none", "CCSHIM_LOG": "none"}
        return effects_of(build, self.launcher, env)

    def wanted(self, answer: Answer, actual: list[Effects]) -> list[Effects]:
        steps = [dict(step) for step in answer.bare]
        for number, (step, got) in enumerate(zip(steps, actual, strict=False)):
            for key in step.keys() & got.keys():
                if key in answer.random:
                    step[key] = got[key]
                elif key.startswith(BYTES) and step[key] != got[key] and answer.uncached:
                    step[key] = "".join(s.get(key, "") for s in answer.uncached[number:][:1])
        return steps

    def expect(
        self, build: Build, user: int, answer: Answer, actual: list[Effects], has_hit: bool
    ) -> list[Effects]:
        """Asks the oracles no more than it takes to accept `actual`."""
        if actual != answer.bare and self.relocates and not answer.uncached:
            answer.uncached = self.uncached(build, user) if has_hit else actual
        if actual != self.wanted(answer, actual):
            first, again = answer.bare, effects_of(build, [], self.env(user))
            answer.random |= {key for key in differing(first, again) if key.startswith(BYTES)}
        return self.wanted(answer, actual)

    def check(self, build: Build, user: int, state: Hashable, story: str) -> list[str]:
        """Returns how ccshim counted each call. The oracles are asked once for each `state`, which
        must tell apart all that the build can depend on."""
        key = (user, state, str(build.calls))
        occasion = CHANGED_BACK if key in self.answers else CHANGED
        occasion = NEW_VARIABLE if self.latest.get(user) == key else occasion
        occasion = occasion if user in self.latest else FIRST
        self.latest[user] = key
        self.users.add(user)
        if key not in self.answers:
            self.answers[key] = Answer(effects_of(build, [], self.env(user)))

        # Nothing reads this variable, so it is no part of the state.
        job = next(self.jobs)
        noise = {"CI_JOB_ID": str(job)} if occasion == NEW_VARIABLE or job % 3 == 0 else {}
        start = self.log.seek(0, os.SEEK_END)
        actual = effects_of(build, self.launcher, self.env(user) | noise)
        self.log.seek(start)
        logged = [json.loads(line) for line in self.log.read().splitlines()]
        outcomes = [call["outcome"] for call in logged]
        assert len(logged) == len(actual), f"{self.label}: {build.calls}: logged {logged}"

        expected = self.expect(build, user, self.answers[key], actual, "hit" in outcomes)
        for call, outcome, want, got in zip(build.calls, outcomes, expected, actual, strict=False):
            if want != got:
                self.tally.faults.append(
                    f"{self.label}: {call}: {outcome}: {contrast(want, got)};"
                    f" {occasion}; outcomes: {outcomes}; after: {story or 'no edit'}"
                )
                break
        self.count(build, logged, occasion)
        if self.is_remote and "miss" in outcomes:
            self.agent(user, "flush")
        return outcomes

    def count(self, build: Build, logged: list[dict], occasion: str) -> None:
        for call in logged:
            self.tally.counts[call["outcome"]] += 1
            if call["outcome"] == "hit":
                self.tally.counts["remote hit"] += call["remote"]
                self.tally.counts["hit on a failure"] += call["exit"] != 0
                self.tally.occasions[occasion] += 1
                self.tally.features.update(build.features)
                if occasion == FIRST:
                    self.tally.features.update(f"{name}/first" for name in build.features)
