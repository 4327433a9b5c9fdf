"""Giving ccshim rules, and checking what it says when it mends, explains or falls back."""

import json
import re
import textwrap
from pathlib import Path
from typing import Any

from support.sandbox import Result, Sandbox

PREFIX = "ccshim: "
NOTE = "ccshim: note: "


def configure(box: Sandbox, text: str) -> Path:
    """Make `text` the settings file of all later calls."""
    path = box.write(box.root / "rules.conf", textwrap.dedent(text).lstrip("\n"))
    box.env["CCSHIM_CONFIG"] = str(path)
    return path


def explain(box: Sandbox, command: str, **options: Any) -> dict[str, Any]:
    argv = [box.program, "explain", "--json", *box.split(command)]
    return dict(json.loads(box.succeed(argv, **options)))


def fired(box: Sandbox, command: str, **options: Any) -> list[str]:
    return [rule["name"] for rule in explain(box, command, **options)["rules"]]


def own_lines(result: Result) -> list[str]:
    """The lines of stderr that are ccshim's."""
    return [line for line in result.stderr.splitlines() if line.startswith(PREFIX)]


def notices(text: str) -> list[str]:
    """The lines that say what a rule dropped."""
    return re.findall(r"^ccshim: rule \S+ dropped .*", text, re.M)


def mend(box: Sandbox, command: str, **options: Any) -> None:
    """Require a command to succeed through ccshim and be counted as mended. It may print only
    what was dropped."""
    before = box.stats()["mended"]
    result = box.run(box.launched(command), **options)
    assert (result.exit, result.stdout) == (0, ""), result.stderr
    assert result.stderr.splitlines() == notices(result.stderr)
    assert box.stats()["mended"] == before + 1


def rejected(box: Sandbox, command: str, **options: Any) -> Result:
    """Require the bare command to fail."""
    result = box.run(box.split(command), **options)
    assert result.exit != 0, f"bare `{command}` succeeded"
    return result


def note_after(box: Sandbox, command: str, bare: str = "", **options: Any) -> str:
    """Require the error of `bare`, by default the same command, then one note; return the note."""
    expected = rejected(box, bare or command, **options)
    actual = box.run(box.launched(command), **options)
    assert (actual.exit, actual.stdout) == (expected.exit, expected.stdout), actual.stderr
    assert actual.stderr.startswith(expected.stderr), actual.stderr
    added = actual.stderr.removeprefix(expected.stderr).splitlines()
    assert len(added) == 1 and added[0].startswith(NOTE), actual.stderr
    return added[0]
