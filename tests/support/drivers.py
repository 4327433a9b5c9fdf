"""Calling ccshim-nvcc and ccshim-computecpp, for which no bare command does the same."""

import json
import shlex
from pathlib import Path
from typing import Any

from support.machine import CCSHIM
from support.sandbox import Result, Sandbox

# A compile that includes sycl.hpp takes most of a minute on a busy machine.
TIMEOUT_SECONDS = 300


class Driver:
    """One of the programs beside ccshim, or with `launcher` ccshim in front of a compiler."""

    def __init__(self, box: Sandbox, name: str, launcher: bool = False) -> None:
        self.box = box
        self.name = name
        self.start = [str(CCSHIM), name] if launcher else [str(CCSHIM.with_name(name))]
        self.last = Result(0, "", "")

    def run(self, arguments: str, **options: Any) -> Result:
        argv = [*self.start, *shlex.split(arguments)]
        self.last = self.box.run(argv, timeout=TIMEOUT_SECONDS, **options)
        return self.last

    def build(self, arguments: str, **options: Any) -> dict[str, int]:
        """Require success, and return how the call's steps were counted."""
        before = self.box.counts()
        result = self.run(arguments, **options)
        assert result.exit == 0, f"{self.name} {arguments}\n{result.stderr[-3000:]}"
        added = {name: count - before.get(name, 0) for name, count in self.box.counts().items()}
        return {name: count for name, count in added.items() if count}

    def warm(self, arguments: str, *outputs: str, steps: int = 1) -> None:
        """Require every step to miss and then to hit, with the same outputs and messages."""
        assert self.build(arguments) == {"miss": steps}, self.box.why()
        self.replay(arguments, *outputs, steps=steps)

    def replay(self, arguments: str, *outputs: str, steps: int = 1) -> None:
        """Require hits to bring back the outputs and the messages of the latest call."""
        expected = self.last, [self.box.read(name) for name in outputs]
        self.box.remove(*outputs)
        assert self.build(arguments) == {"hit": steps}, self.box.why()
        assert (self.last, [self.box.read(name) for name in outputs]) == expected

    def commands(self, arguments: str, **options: Any) -> list[list[str]]:
        """The commands that a call would run."""
        argv = [CCSHIM, "explain", "--json", self.name, *shlex.split(arguments)]
        return list(json.loads(self.box.succeed(argv, **options))["commands"])


def program(command: list[str]) -> str:
    return Path(command[0]).name


def value_after(command: list[str], flag: str) -> str:
    return command[command.index(flag) + 1]


def dependencies(box: Sandbox, name: str) -> tuple[str, set[str]]:
    """The target of a dependency file's first rule, and the file names of what it needs."""
    rule = box.read(name).decode().replace("\\\n", " ").splitlines()[0]
    target, _, needs = rule.partition(":")
    return target.strip(), {Path(path).name for path in needs.split()}


def files_in(box: Sandbox) -> set[str]:
    return {str(path.relative_to(box.work)) for path in box.work.rglob("*") if path.is_file()}
