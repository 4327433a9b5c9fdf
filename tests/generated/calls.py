"""A build, which is one or more calls of a compiler, and all that a user can see of it."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from support.processes import TIMEOUT_SECONDS
from support.workspace import Effects

# The compilers' temporary files have random names.
TEMPORARY = re.compile(r"/cc\w{6}\.|-[0-9a-f]{6}\.(?=[os]\b)")
BYTES = "bytes of "
FIXED_NAME = re.compile("fixed.fixed")
# How precompiled headers, modules and bitcode start. These keep fixed names.
FOR_COMPILERS = ("CPCH", "BC\xc0\xde")


@dataclass(frozen=True)
class Call:
    argv: list[str]
    cwd: Path
    env: dict[str, str]
    response: str = ""  # The text of the file "flags" in cwd, if the command has one.

    def __str__(self) -> str:
        variables = [f"{name}={value}" for name, value in self.env.items()]
        line = f"cd {shlex.quote(str(self.cwd))}; {shlex.join([*variables, *self.argv])}"
        return f"{line} # flags: {self.response}" if self.response else line


@dataclass(frozen=True)
class Build:
    calls: list[Call]
    folders: list[Path]  # Where its files are looked for.
    program: Path | None = None  # What it links, which is then run.
    features: list[str] = field(default_factory=list)


def names_in(folders: list[Path]) -> set[str]:
    return {f"{folder}/{name}" for folder in folders for name in os.listdir(folder)}


def streams_of(argv: list[str], cwd: Path, env: dict[str, str]) -> Effects:
    done = subprocess.run(
        argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    return {
        "exit": str(done.returncode),
        "stdout": done.stdout.decode("latin-1"),
        "stderr": TEMPORARY.sub("/temporary.", done.stderr.decode("latin-1")),
    }


def describe_file(path: str) -> Effects:
    """Only keys that start with BYTES may differ from the bare compiler's under `relocate`."""
    with open(path, "rb", buffering=0) as file:
        effects = {f"mode of {path}": oct(os.fstat(file.fileno()).st_mode)}
        # gcc's precompiled header is a dump of its memory, and never the same twice.
        if not path.endswith(".gch"):
            label = "text of " if path.endswith(".d") else BYTES
            effects[label + path] = text = file.read().decode("latin-1")
            if FIXED_NAME.search(text) and not text.startswith(FOR_COMPILERS):
                effects[f"names in {path}"] = "a fixed one"
    return effects


def effects_of(build: Build, launcher: list[str], env: dict[str, str]) -> list[Effects]:
    """One item for each call, up to the first that fails. What was written is then removed."""
    for call in build.calls:
        if call.response:
            (call.cwd / "flags").unlink(missing_ok=True)
            (call.cwd / "flags").write_text(call.response)
    folders = [*build.folders, Path(env["TMPDIR"])]
    before = known = names_in(folders)
    steps = []
    for call in build.calls:
        steps.append(streams_of([*launcher, *call.argv], call.cwd, env | call.env))
        earlier, known = known, names_in(folders)
        for path in known - earlier:
            steps[-1] |= describe_file(path)
        if steps[-1]["exit"] != "0":
            break
    if build.program and str(build.program) in known:
        # From another folder than the build's, so that a relative path in it would show.
        ran = streams_of([str(build.program)], folders[-1], {})
        earlier, known = known, names_in(folders)
        ran["files"] = " ".join(sorted(known - earlier))
        steps[-1] |= {f"program's {key}": value for key, value in ran.items()}
    for path in known - before:
        os.unlink(path)
    return steps
