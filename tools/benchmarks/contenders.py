"""The three ways to run a compiler that are compared, each with a cache of its own."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .process import run


@dataclass(frozen=True)
class Counts:
    hits: int = 0
    # ccache's hits that ran no preprocessor. ccshim does not tell kinds of hit apart.
    direct_hits: int = 0
    misses: int = 0
    bypassed: int = 0

    def __str__(self) -> str:
        return f"{self.hits} / {self.misses} / {self.bypassed}"


COUNTS_HEADING = "Hits / misses / bypassed"


class Contender:
    """The bare compiler. The caches add a launcher, settings and counters to it."""

    name = "bare"

    def __init__(self, launcher: Sequence[str] = ()) -> None:
        self.launcher = list(launcher)
        self.env: dict[str, str] = {}

    def take_counts(self) -> Counts:
        """What the cache has done since the last call."""
        return Counts()


class Ccshim(Contender):
    name = "ccshim"

    def __init__(self, program: Path, home: Path) -> None:
        super().__init__([str(program)])
        self.home = home
        self.env = {"CCSHIM_DIR": str(home / "cache"), "XDG_CONFIG_HOME": str(home)}

    def ask(self, *arguments: str) -> str:
        return run([*self.launcher, *arguments], self.home, self.env)

    def stats(self) -> dict[str, Any]:
        return dict(json.loads(self.ask("stats", "--json")))

    def take_counts(self) -> Counts:
        stats = self.stats()
        self.ask("stats", "--zero")
        return Counts(stats["hits"], stats["hits"], stats["misses"], stats["bypassed"])


class Ccache(Contender):
    name = "ccache"

    # The reasons for which it runs the compiler and stores nothing.
    BYPASSES = (
        "autoconf_test bad_compiler_arguments bad_input_file bad_output_file called_for_link "
        "called_for_preprocessing compile_failed compiler_produced_empty_output "
        "compiler_produced_no_output could_not_use_modules could_not_use_precompiled_header "
        "multiple_source_files no_input_file output_to_stdout preprocessor_error "
        "unsupported_code_directive unsupported_compiler_option unsupported_environment_variable "
        "unsupported_source_language"
    ).split()

    def __init__(self, program: Path, home: Path) -> None:
        super().__init__([str(program)])
        self.home = home
        self.env = {"CCACHE_DIR": str(home / "cache"), "CCACHE_CONFIGPATH": str(home / "empty")}

    def take_counts(self) -> Counts:
        lines = run([*self.launcher, "--print-stats"], self.home, self.env).splitlines()
        run([*self.launcher, "--zero-stats"], self.home, self.env)
        stats = {name: int(value) for name, value in map(str.split, lines)}
        direct = stats["direct_cache_hit"]
        bypassed = sum(stats.get(name, 0) for name in self.BYPASSES)
        return Counts(
            direct + stats["preprocessed_cache_hit"], direct, stats["cache_miss"], bypassed
        )


@dataclass(frozen=True)
class Bench:
    """One run's scratch folder and options."""

    scratch: Path
    ccshim_program: Path
    ccache_program: Path
    rounds: int

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def ccshim(self) -> Ccshim:
        """ccshim with default settings and an empty cache."""
        return Ccshim(self.ccshim_program, self.folder())

    def ccache(self) -> Ccache:
        """ccache with default settings and an empty cache."""
        return Ccache(self.ccache_program, self.folder())

    def contenders(self) -> list[Contender]:
        """All three, the bare compiler first."""
        return [Contender(), self.ccache(), self.ccshim()]


def in_turn(contenders: Sequence[Contender], round_number: int) -> Iterator[Contender]:
    """Each round starts with another contender, so that no place in the order favours one."""
    for offset in range(len(contenders)):
        yield contenders[(round_number + offset) % len(contenders)]
