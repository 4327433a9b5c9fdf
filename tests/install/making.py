"""Running the repository's Makefile, and reading what it must stay in step with."""

import os
import re
import subprocess
from pathlib import Path

from support.machine import CCSHIM, TESTS, tool
from support.sandbox import Sandbox

REPOSITORY = TESTS.parent
BUILD_SECONDS = 900
DROP_INS = ["ccshim-cc", "ccshim-c++", "ccshim-nvcc", "ccshim-computecpp"]
LINKS = ["cc", "c++", "gcc", "g++", "clang", "clang++"]


def make_install(*arguments: str, umask: int = 0o022) -> None:
    """Make a target with the programs under test as they are, however old."""
    out = CCSHIM.parent.parent
    subprocess.run(
        [tool("make"), "-s", "-C", REPOSITORY, f"OUT={out}", *arguments]
        + [f"--assume-old={out}/bin/{name}" for name in ("ccshim", "ccshim-agent")],
        env={"PATH": os.environ["PATH"]},
        umask=umask,
        check=True,
    )


def files_under(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def commands(box: Sandbox) -> dict[str, set[str]]:
    """Each command, with its options and fixed words, as --help gives them."""
    listed = re.findall(r"^  ccshim ([a-z][\w-]*)(.*)", box.ccshim("--help").stdout, re.M)
    assert len(listed) >= 12
    return {name: set(re.findall(r"(?<![\w.])[a-z-]{2,}", usage)) for name, usage in listed}


def settings() -> dict[str, set[str]]:
    """Each setting, with its choices if it has any."""
    source = (REPOSITORY / "cache/config/settings.c").read_text()
    rows = re.findall(r'\[SETTING_\w+\] =\s+\{"(\w+)",\s+"[^"]*",\s+\w+,\s+\{([^}]*)\}', source)
    assert len(rows) == len(re.findall(r"^ +\[SETTING_\w+\] =", source, re.M)) > 20
    return {name: set(re.findall(r'"(.*?)"', choices)) for name, choices in rows}


def recipes() -> dict[str, str]:
    """The first commands under each heading of docs/recipes.md."""
    text = (REPOSITORY / "docs/recipes.md").read_text()
    return dict(re.findall(r"^## (.*?)\n.*?^```sh\n(.*?)^```", text, re.M | re.S))
