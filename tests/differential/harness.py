"""Check that ccshim changes nothing but speed.

Each case is played twice at the same path: with the bare compiler, then with ccshim in front and
an empty cache. Every step must give the same exit code, stdout, stderr and changes to the work
folder (names, modes and bytes).
"""

import enum
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from support.sandbox import Sandbox
from support.workspace import Effects, contrast

# Inputs older than the file system's tick let a cache trust their stamps, which is the risky path.
SETTLE_SECONDS = 0.02
LONG_SETTLE_SECONDS = 2.1
CLOCK_ATTEMPTS = 10
GCC_AND_CLANG = ("gcc", "clang")


@dataclass(frozen=True)
class Step:
    label: str
    attempts: list[Effects]


class Play(Sandbox):
    """One pass over a case, recording what each step did. No observer means the bare compiler."""

    def __init__(self, root: Path, cc: str, observer: str | None) -> None:
        super().__init__(root)
        self.cc = cc
        self.launcher = [str(self.program)] if observer else []
        self.steps: list[Step] = []
        if observer == "compiler":
            self.env["CCSHIM_OBSERVER"] = observer

    def build(self, command: str, *, fails: bool | None = False, **options: Any) -> None:
        """Compile and delete the outputs; ccshim does it twice, to reach its hit path."""
        self.wait(SETTLE_SECONDS)
        argv = self.launcher + self.split(command)
        attempts = [self.effects(argv, **options) for _ in range(2 if self.launcher else 1)]
        self._record(command, attempts, fails)

    def build_once(self, command: str, *, fails: bool | None = False, **options: Any) -> None:
        """Compile once, without a pause, and leave the outputs in place."""
        effects = self.effects(self.launcher + self.split(command), clean=False, **options)
        self._record(command, [effects], fails)

    def build_unchecked(self, command: str) -> None:
        """Compile once where more than one result is right."""
        self.wait(SETTLE_SECONDS)
        self.run(self.launcher + self.split(command))

    def build_together(self, commands: Sequence[str]) -> None:
        """Run all the commands at the same time."""
        with self.watch(clean=True) as effects:
            processes = [self.start(self.launcher + self.split(command)) for command in commands]
            for index, process in enumerate(processes):
                result = self.finish(process).effects()
                effects.update({f"{key} {index}": value for key, value in result.items()})
        self.steps.append(Step(commands[0], [effects]))

    def build_by_clock(self, command: str, **options: Any) -> None:
        """In a new second, compare with bare runs made just before and just after."""
        self.note(command, self._clock_difference(command, options) if self.launcher else "")

    def note(self, label: str, value: object) -> None:
        """Record any other fact that both passes must agree on."""
        self.steps.append(Step(label, [{"value": str(value)}]))

    def wait(self, seconds: float) -> None:
        if self.launcher:
            time.sleep(seconds)

    def cache_files(self) -> list[Path]:
        return [path for path in self.cache.rglob("*") if path.is_file()]

    def _clock_difference(self, command: str, options: dict[str, Any]) -> str:
        for _ in range(CLOCK_ATTEMPTS):
            time.sleep(1.02 - time.time() % 1)
            calls = (self.split(command), self.launched(command), self.split(command))
            before, actual, after = (self.effects(argv, **options) for argv in calls)
            if actual in (before, after):
                return ""
            if before == after:
                return contrast(before, actual)
        pytest.skip("the machine is too busy to compile three times in one second")

    def _record(self, command: str, attempts: list[Effects], fails: bool | None) -> None:
        bare = attempts[0]
        if not self.launcher and fails not in (None, bare["exit"] != "0"):
            pytest.skip(f"bare `{command}` exits {bare['exit']}: {bare['stderr'][:200]}")
        self.steps.append(Step(command, attempts))


def first_difference(expected: Sequence[Step], actual: Sequence[Step]) -> str | None:
    for index, (want, got) in enumerate(zip(expected, actual, strict=True)):
        for attempt, effects in enumerate(got.attempts, 1):
            if effects != want.attempts[0]:
                stale = any(effects == earlier.attempts[0] for earlier in expected[:index])
                where = f"step {index + 1}.{attempt}{' (stale)' if stale else ''}"
                return f"{where} `{want.label}`: {contrast(want.attempts[0], effects)}"
    return None


class Hit(enum.Enum):
    """When a case must reach a hit, so that bypassing everything does not pass."""

    ALWAYS = "with either observer"
    OBSERVED = "with the seccomp observer"
    OPTIONAL = "need not hit"


Body = Callable[[Play], None]


@dataclass(frozen=True)
class Case:
    body: Body
    hit: Hit
    cc: str


CASES: dict[str, Case] = {}


def register(name: str, hit: Hit, body: Body, compilers: Sequence[str] = ("gcc",)) -> None:
    """Add a case, once for each of the compilers that $CC stands for."""
    for cc in compilers:
        label = f"{name}-{cc}" if len(compilers) > 1 else name
        assert label not in CASES, f"two cases are named {label}"
        CASES[label] = Case(body, hit, cc)


def case(hit: Hit, compilers: Sequence[str] = ("gcc",)) -> Callable[[Body], Body]:
    def decorate(body: Body) -> Body:
        register(body.__name__, hit, body, compilers)
        return body

    return decorate
