"""Bazel, offline. A server lasts until its `with` block ends."""

import contextlib
import hashlib
import json
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import pytest

from bazel.offline import offline
from support.machine import TESTS
from support.sandbox import Result, Sandbox

REPOSITORY = TESTS.parent
VERSIONS = ("4", "7")
BUILD_SECONDS = 1500
# For a test whose `server` fixture has both versions, where the slower one adds little.
SEVEN_IS_LONG = pytest.mark.parametrize(
    "server", ["4", pytest.param("7", marks=pytest.mark.long)], indirect=True
)


@contextlib.contextmanager
def private_sandbox() -> Iterator[Sandbox]:
    """A sandbox outside /tmp, which Bazel 4 would let every action write to."""
    root = Path(tempfile.mkdtemp(prefix="ccshim-test-", dir="/var/tmp")).resolve()
    try:
        with Sandbox(root) as box:
            yield box
    finally:
        subprocess.run(["chmod", "-R", "u+w", root], check=False, capture_output=True)
        shutil.rmtree(root, ignore_errors=True)


class Bazel:
    """One Bazel in one workspace, a folder under the sandbox's `work`."""

    def __init__(self, box: Sandbox, version: str, folder: str) -> None:
        self.box, self.version, self.folder = box, version, folder
        self.workspace = box.work / folder
        self.output_base = Path(tempfile.mkdtemp(prefix="output-", dir=box.root))
        program, options = offline(version, self.output_base.with_suffix(".modules"))
        options += ["--experimental_convenience_symlinks=ignore", "--spawn_strategy=linux-sandbox"]
        self._rc = self.output_base.with_suffix(".bazelrc")
        self.add_options(options)
        self._command = [
            *program,
            f"--bazelrc={self._rc}",
            f"--output_user_root={box.root}/bazel",
            f"--output_base={self.output_base}",
            "--max_idle_secs=600",
            "--host_jvm_args=-XX:TieredStopAtLevel=1",
            "--host_jvm_args=-XX:+UseSerialGC",
        ]
        self._started = self._needs_cleaning = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._started:
            self.run("shutdown")

    def add_options(self, options: list[str]) -> None:
        """For every later build."""
        with self._rc.open("a") as rc:
            rc.writelines(f"build {option}\n" for option in options)

    def run(self, *arguments: str, env: dict[str, str] | None = None) -> Result:
        """Bazel gets none of ccshim's variables: bazel-init must have passed them on."""
        self._started = True
        if self._needs_cleaning:
            self._needs_cleaning = False
            self.clean()
        env = {"USER": "tester", **(env or {})}
        unset = [f"--unset={n}" for n in self.box.env if n.startswith("CCSHIM_") and n not in env]
        return self.box.run(
            [*self._command, *arguments],
            via=["env", *unset],
            cwd=self.folder,
            env=env,
            timeout=BUILD_SECONDS,
        )

    def build(self, *arguments: str, env: dict[str, str] | None = None) -> str:
        """Build, with ccshim's counters at zero, and return what Bazel said."""
        if self.box.cache.exists():
            self.box.succeed([self.box.program, "stats", "--zero"])
        result = self.run("build", *arguments, env=env)
        assert result.exit == 0, result.stderr[-4000:]
        return result.stderr

    def clean(self, *arguments: str) -> None:
        assert self.run("clean", *arguments).exit == 0

    def clean_before_next_run(self) -> None:
        """By then bazel-init may have run. The server restarts whenever that is done or undone."""
        self._needs_cleaning = True

    def path_with_bazel(self) -> dict[str, str]:
        """With this environment, the `bazel` on PATH is this one. Its server is left to us."""
        self._started = True
        command = shlex.join(self._command)
        self.box.script("bazel-bin/bazel", f'shift; USER=tester exec {command} "$@"')
        return self.box.path_with("bazel-bin")

    def init(self, *arguments: str, env: dict[str, str] | None = None) -> str:
        command = [self.box.program, "bazel-init", "--no-check", *arguments]
        return self.box.succeed(command, cwd=self.folder, env=env)

    def empty_workspace(self) -> None:
        """The folder itself stays, since the server runs in it."""
        self.workspace.mkdir(parents=True, exist_ok=True)
        for entry in self.workspace.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            self.box.write(f"{self.folder}/{name}", text)

    def outputs(self, pattern: str) -> list[Path]:
        """Files under the bin folder of any configuration."""
        found = self.output_base.glob(f"execroot/*/bazel-out/*/bin/{pattern}")
        return sorted(path for path in found if path.is_file() and ".runfiles" not in str(path))

    def output(self, name: str, configuration: str = "-fastbuild") -> Path:
        (path,) = (path for path in self.outputs(name) if f"{configuration}/bin/" in str(path))
        return path

    def printed_by(self, program: str) -> str:
        return self.box.succeed([self.output(program)]).strip()

    def products(self) -> dict[str, str]:
        """The digests of all objects, libraries and programs."""
        return {
            str(path).partition("/bazel-out/")[2]: hashlib.sha256(data).hexdigest()
            for path in self.outputs("**/*")
            if (data := path.read_bytes()).startswith((b"\x7fELF", b"!<arch>"))
        }

    def toolchain_flags(self) -> list[str]:
        """What autoconfiguration found, with the wrappers' folder left out of its paths."""
        text = (self.output_base / "external/local_config_cc/BUILD").read_text()
        wrappers = re.escape(f"{self.workspace}/.ccshim/") + r"toolchain-\w+"
        return re.sub(wrappers, "", text).splitlines()


def processes(said: str) -> dict[str, int]:
    """From Bazel's summary: how many actions each strategy ran, its own internal ones aside."""
    summary = re.findall(r"^INFO: \d+ process(?:es)?[:.](.*)", said, re.M)[-1]
    counts = {name: int(count) for count, name in re.findall(r"(\d+) ([\w -]+)", summary)}
    return {name: count for name, count in counts.items() if name != "internal"}


def read_log(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]
