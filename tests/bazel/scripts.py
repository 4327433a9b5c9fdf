"""Running what bazel-init writes as Bazel would, without Bazel. The workspace is `ws`."""

import os
import shlex
from pathlib import Path

from bazel.project import rule
from support.sandbox import Result, Sandbox

LINE = "try-import %workspace%/.ccshim/bazelrc"
USER_FILE = "../home/.config/ccshim/ccshim.conf"


def init(box: Sandbox, *arguments: str, cwd: str = "ws", **options: object) -> Result:
    result = box.ccshim("bazel-init", "--no-check", "--wrappers", *arguments, cwd=cwd, **options)
    assert result.exit == 0, result.stderr
    return result


def snapshot(folder: Path) -> dict[str, object]:
    def describe(path: Path) -> object:
        if path.is_symlink():
            return os.readlink(path)
        return path.stat().st_mode, path.is_file() and path.read_bytes()

    return {str(path.relative_to(folder)): describe(path) for path in folder.rglob("*")}


def options(box: Sandbox, path: str = "ws/.ccshim/bazelrc") -> list[tuple[str, str]]:
    """Each section and option that Bazel would read from our rc files."""
    found = []
    for line in box.read(path).decode().splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["try-import"]:
            found += options(box, words[1]) if os.path.exists(words[1]) else []
        elif words:
            found.append((words[0], words[1]))
    return found


def option(box: Sandbox, start: str, section: str = "build", root: str = "ws") -> str:
    given = options(box, f"{root}/.ccshim/bazelrc")
    (value,) = (o.removeprefix(start) for s, o in given if s == section and o.startswith(start))
    return value


def compiler(box: Sandbox, section: str = "build") -> str:
    """The real compiler behind the section's wrapper."""
    return "/" + option(box, "--repo_env=CC=", section).split("/toolchain-")[1].partition("/")[2]


def action(box: Sandbox, *arguments: str, cc: str = "") -> Result:
    """Run the wrapper elsewhere, with an action's environment."""
    kept = [f"{name}={box.env[name]}" for name in ("PATH", "TMPDIR", "ASAN_OPTIONS")]
    via = ["env", "-i", "PWD=/proc/self/cwd", f"CC={cc}", *kept]
    return box.run([option(box, "--repo_env=CC="), *arguments], via=via, cwd="sandbox")


def value(box: Sandbox, source: str = "v.c") -> str:
    result = action(box, "-S", "-o-", "-xc", "-E", "-P", source)
    assert result.exit == 0, result.stderr
    assert not os.listdir(box.tmp)
    return result.stdout.strip()


def start_build(box: Sandbox, section: str = "build", root: str = "ws", **more: object) -> Result:
    command = option(box, "--workspace_status_command=", section, root)
    return box.run(["sh", "-c", command], cwd=root, **more)


def defines(number: int, more: str = "") -> str:
    return rule(number).replace("step = compile\n", more)
