"""verify and trim show progress on a terminal, wipe it at the end, and are silent elsewhere."""

import re

import pytest

from support.sandbox import Sandbox

ENTRIES = 4
WIPED = re.compile(r"\r +\r\Z")


@pytest.fixture(autouse=True)
def filled(box: Sandbox) -> None:
    for number in range(ENTRIES):
        box.bulky(f"n{number}", 500_000)
        box.compile(f"gcc -c n{number}.c")


def test_verify(box: Sandbox) -> None:
    piped, shown = box.ccshim("verify"), box.ccshim("verify", columns=80)
    assert (piped.exit, piped.stderr) == (0, "")
    assert (shown.exit, shown.stdout) == (0, piped.stdout)
    assert f"\rChecking entries: 1 of {ENTRIES} (25%)" in shown.stderr
    assert WIPED.search(shown.stderr) and "\n" not in shown.stderr


def test_verify_on_a_terminal_still_reports_a_damaged_file(box: Sandbox) -> None:
    database = box.cache / "v1/data.mdb"
    database.write_bytes(database.read_bytes()[:20_000])
    result = box.ccshim("verify", columns=80)
    assert result.exit == 1 and "discarded" in result.stdout


def test_trim(box: Sandbox) -> None:
    shown = box.ccshim("trim", columns=80, env={"CCSHIM_MAX_SIZE": "1500K"})
    assert shown.exit == 0 and shown.stdout.startswith("Evicted 2 entries")
    assert re.search(r"\rEvicting, in KiB: 0 of \d+ \(0%\).*\rShrinking", shown.stderr)
    assert WIPED.search(shown.stderr) and "\n" not in shown.stderr
    piped = box.ccshim("trim", env={"CCSHIM_MAX_SIZE": "700K"})
    assert piped.stdout.startswith("Evicted 1 entry") and piped.stderr == ""
