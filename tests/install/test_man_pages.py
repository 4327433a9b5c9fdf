"""The man pages render cleanly, and cover every command and setting."""

import re
from pathlib import Path

import pytest

from install.making import DROP_INS, commands, settings
from support.machine import tool
from support.sandbox import Sandbox

pytestmark = pytest.mark.slow


def render(box: Sandbox, prefix: Path, name: str) -> str:
    env = {"MANPATH": str(prefix / "share/man"), "MANWIDTH": "200", "LC_ALL": "C"}
    result = box.run([tool("man"), "--warnings", name], env=env)
    assert (result.exit, result.stderr) == (0, "")
    return result.stdout


def test_every_command_has_an_entry(installed: Sandbox, prefix: Path) -> None:
    page = render(installed, prefix, "ccshim")
    section = page.partition("\nCOMMANDS\n")[2].partition("\nEXIT STATUS\n")[0]
    entries = dict(re.findall(r"^ {7}([a-z-]+)(.*)", section, re.M))
    assert set(entries) == set(commands(installed))
    for name, words in commands(installed).items():
        assert all(word in entries[name] for word in words), name
    assert installed.ccshim("--version").stdout.strip() in page


def test_every_program_has_a_page(installed: Sandbox, prefix: Path) -> None:
    for name in (*DROP_INS, "ccshim-agent"):
        assert name in render(installed, prefix, name).partition("\nPROGRAMS\n")[2]


def test_every_setting_has_an_entry(installed: Sandbox, prefix: Path) -> None:
    page = render(installed, prefix, "ccshim.conf")
    source = (prefix / "share/man/man5/ccshim.conf.5").read_text().partition(".SH RULES")[0]
    terms = " ".join(re.findall(r"^\.TP\n(.*)", source, re.M))
    assert set(settings()) - set(re.findall(r"\\%(\w+)", terms)) == set()
    assert "[rule quiet-vendor-code]" in page
    assert not re.search(r"`|\]\(|\|---", page)
