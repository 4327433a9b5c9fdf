"""Running compilers and ccshim with a private cache, HOME and TMPDIR.

Most tests need only `outcome`, which checks a call against the bare compiler and says how ccshim
counted it:

    box.write("a.c", PLAIN)
    assert box.outcome("gcc -c a.c") == "miss"
    assert box.outcome("gcc -c a.c -o b.o") == "hit"

A command is split as a shell would, and $CC, $CXX and $WORK in it are replaced.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pytest

from support.machine import CCSHIM, NOBODY, require_root, tool
from support.processes import TIMEOUT_SECONDS, Terminal
from support.workspace import Effects, Workspace, contrast

# Daemons often force this umask; sharing it confines that fault to the tests of modes.
UMASK = 0o027
SANITIZER_EXIT = 86
SUPPRESSIONS = f"suppressions={Path(__file__).with_name('asan.supp')}"
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")
CXX = {"gcc": "g++", "clang": "clang++"}
COUNTERS = {"hit": "hits", "miss": "misses", "bypass": "bypassed"}

Argv = Sequence[str | Path]
Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Result:
    exit: int
    stdout: str
    stderr: str

    def effects(self) -> Effects:
        return {"exit": str(self.exit), "stdout": self.stdout, "stderr": self.stderr}


class Sandbox(Workspace):
    """Leaving it ends the processes that it started and fails on any sanitizer report."""

    def __init__(self, root: Path) -> None:
        super().__init__(root / "work")
        self.root = root
        self.cache = root / "cache"
        self.home = root / "home"
        self.tmp = root / "tmp"
        self.program = CCSHIM
        self.cc = "gcc"
        self.prefix: list[str] = []
        self._reports = root / "reports"
        self._processes: list[Process] = []
        for folder in (self.work, self.home, self.tmp, self._reports):
            folder.mkdir(parents=True)
        # Leak checking needs ptrace and is moot for an arena; some tests set LD_PRELOAD.
        sanitizer = f"log_path={self._reports}/report:exitcode={SANITIZER_EXIT}"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "CCSHIM_DIR": str(self.cache),
            # A retry adds to stderr on purpose.
            "CCSHIM_FALLBACK": "off",
            "ASAN_OPTIONS": f"{sanitizer}:detect_leaks=0:verify_asan_link_order=0:{SUPPRESSIONS}",
            "UBSAN_OPTIONS": f"{sanitizer}:print_stacktrace=1",
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            with process:
                pass
        reports = [path.read_text(errors="replace") for path in self._reports.iterdir()]
        assert not reports, "\n".join(reports)

    # Setting the scene

    def path_with(self, *folders: str) -> dict[str, str]:
        """An environment in which folders under `work` come first on PATH."""
        return {"PATH": os.pathsep.join([*(str(self.work / f) for f in folders), self.env["PATH"]])}

    def wrap_tool(self, name: str, before: str = ":", flags: str = "") -> None:
        """Make `gcc -Btools/` run a shell command, and then its own cc1 or as with more flags."""
        real = shlex.quote(tool(self.prepare(f"gcc -print-prog-name={name}")))
        self.script(f"tools/{name}", f'{before}\nexec {real} {flags} "$@"')

    def drop_privileges(self) -> None:
        """Run all later commands as a user whom file modes bind."""
        if os.geteuid() == 0:
            self.become(NOBODY)

    def become(self, user: int) -> None:
        """Give the sandbox to a user, who runs all later commands."""
        require_root()
        if self.program == CCSHIM:
            self.program = Path(shutil.copy(CCSHIM, self.root / "ccshim"))
        for path in (self.root, *self.root.rglob("*")):
            os.chown(path, user, user, follow_symlinks=False)
        self.prefix = [tool("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups"]

    # Running anything

    def split(self, command: str) -> list[str]:
        names = {"$CXX": CXX[self.cc], "$CC": self.cc, "$WORK": str(self.work)}
        argv = shlex.split(re.sub(r"\$(CXX|CC|WORK)\b", lambda match: names[match[0]], command))
        if "/" not in argv[0]:
            tool(argv[0])
        return argv

    def launched(self, command: str) -> list[str]:
        return [str(self.program), *self.split(command)]

    def start(
        self,
        argv: Argv,
        *,
        via: Argv = (),
        env: Mapping[str, str] | None = None,
        cwd: str | Path = ".",
        umask: int = UMASK,
        **streams: Any,
    ) -> Process:
        """Start a process in a session of its own; `via` is a prefix such as machine.shell."""
        folder = self.work / cwd
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        streams = pipes | streams
        process: Process = subprocess.Popen(
            [*self.prefix, *via, *argv],
            cwd=folder,
            env={**self.env, "PWD": str(folder), **(env or {})},
            umask=umask,
            start_new_session=True,
            **streams,
        )
        self._processes.append(process)
        return process

    def finish(
        self, process: Process, stdin: str | None = None, timeout: float = TIMEOUT_SECONDS
    ) -> Result:
        try:
            streams = process.communicate(None if stdin is None else stdin.encode(), timeout)
        except subprocess.TimeoutExpired:
            pytest.fail(f"hung: {process.args!r}")
        result = Result(process.returncode, *((s or b"").decode("latin-1") for s in streams))
        assert result.exit != SANITIZER_EXIT, result.stderr
        assert not SANITIZER_REPORT.search(result.stderr), result.stderr
        return result

    def run(
        self,
        argv: Argv,
        *,
        stdin: str | None = None,
        columns: int = 0,
        timeout: float = TIMEOUT_SECONDS,
        **options: Any,
    ) -> Result:
        """Run to the end. With `columns`, stderr is a terminal of that width."""
        if stdin is not None:
            options["stdin"] = subprocess.PIPE
        if not columns:
            return self.finish(self.start(argv, **options), stdin, timeout)
        terminal = Terminal(columns)
        # gcc asks stdin for the width, and clang asks stderr.
        options = {"stdin": terminal.writer, "stderr": terminal.writer, **options}
        result = self.finish(self.start(argv, **options), stdin, timeout)
        return Result(result.exit, result.stdout, terminal.close().decode("latin-1"))

    def succeed(self, argv: Argv, **options: Any) -> str:
        result = self.run(argv, **options)
        assert result.exit == 0, f"{argv}\n{result.stdout[-2000:]}{result.stderr[-2000:]}"
        return result.stdout

    def prepare(self, command: str, *products: str, **options: Any) -> str:
        """Run a set-up command without ccshim, backdate its products and return its stdout."""
        stdout = self.succeed(self.split(command), **options)
        for name in products:
            self.backdate(name)
        return stdout.strip()

    def effects(self, argv: Argv, clean: bool = True, **options: Any) -> Effects:
        """All that a user can see of one call."""
        temporaries = len(os.listdir(self.tmp))
        with self.watch(clean) as effects:
            effects.update(self.run(argv, **options).effects())
        effects["left in TMPDIR"] = str(len(os.listdir(self.tmp)) - temporaries)
        return effects

    # Running ccshim

    def ccshim(self, *arguments: str | Path, **options: Any) -> Result:
        return self.run([self.program, *arguments], **options)

    def compile(self, command: str, **options: Any) -> str:
        """Run a command through ccshim, keep its outputs and return its stdout."""
        return self.succeed(self.launched(command), **options)

    def stats(self, **options: Any) -> dict[str, Any]:
        return dict(json.loads(self.succeed([self.program, "stats", "--json"], **options)))

    def counts(self, **options: Any) -> dict[str, int]:
        """The calls so far by outcome, without the outcomes that did not occur."""
        stats = self.stats(**options)
        return {outcome: stats[key] for outcome, key in COUNTERS.items() if stats[key]}

    def bypass_reasons(self) -> list[str]:
        return [reason for reason, count in self.stats()["bypassed_by_reason"].items() if count]

    def why(self, *file: str, **options: Any) -> str:
        lines = self.succeed([self.program, "why", *file], **options).splitlines()
        assert len(lines) == 1, lines
        return lines[0]

    def start_log(self) -> None:
        self.env["CCSHIM_LOG"] = str(self.root / "calls.jsonl")

    def log(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.read(self.env["CCSHIM_LOG"]).splitlines()]

    # Comparing the two

    def same_as_bare(
        self, command: str, *, call: Argv = (), fails: bool | None = False, **options: Any
    ) -> Effects:
        """Require `call`, by default ccshim in front of `command`, to do what `command` does."""
        expected = self.effects(self.split(command), **options)
        assert fails in (None, expected["exit"] != "0"), f"bare `{command}`: {expected}"
        actual = self.effects(call or self.launched(command), **options)
        difference = contrast(expected, actual)
        assert not difference, f"`{command}`: {difference}"
        return actual

    def outcome(self, command: str, **options: Any) -> str:
        """As same_as_bare; returns how the call was counted: "hit", "miss" or "bypass"."""
        before = self.counts()
        self.same_as_bare(command, **options)
        after = self.counts()
        counted = [name for name in after for _ in range(after[name] - before.get(name, 0))]
        assert len(counted) == 1, f"`{command}` was counted as {counted}"
        return counted[0]

    def warm(self, command: str, **options: Any) -> None:
        """Require a miss and then a hit."""
        outcomes = [self.outcome(command, **options) for _ in range(2)]
        assert outcomes == ["miss", "hit"], f"`{command}`: {outcomes}: {self.why()}"

    def bypassed(self, command: str, **options: Any) -> None:
        """Require two calls to be bypassed, with a named reason."""
        assert [self.outcome(command, **options) for _ in range(2)] == ["bypass", "bypass"]
        assert self.bypass_reasons()
        assert all(self.bypass_reasons())
