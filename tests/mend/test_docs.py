"""docs/rules.md and `ccshim rules` agree with the built-in rule file."""

import configparser
import re

from support.machine import TESTS
from support.sandbox import Sandbox

RULE_FILE = TESTS.parent / "wrapper/mend/builtin.conf"
PAGE = TESTS.parent / "docs/rules.md"


def built_in_reasons() -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, delimiters="=")
    parser.read_string(RULE_FILE.read_text())
    assert parser.sections()
    return {
        section.removeprefix("rule "): " ".join(parser[section]["why"].split())
        for section in parser.sections()
    }


def documented_rules(names: set[str]) -> list[tuple[str, str]]:
    """The name and text of each row, in every table that lists a built-in rule."""
    rows = []
    for table in re.findall(r"(?:^\|.*\n)+", PAGE.read_text(), re.M):
        body = [re.match(r"\| *`?([^`|]*)`? *\|(.*)", line) for line in table.splitlines()[2:]]
        cells = [(row[1].strip(), row[2].replace("\\|", "|")) for row in body if row]
        if any(name in names for name, _ in cells):
            rows += cells
    return rows


def test_the_page_lists_every_built_in_rule_and_no_other() -> None:
    reasons = built_in_reasons()
    rows = documented_rules(set(reasons))
    assert sorted(name for name, _ in rows) == sorted(reasons)
    for name, text in rows:
        assert f"`{name}`" in PAGE.read_text()
        assert reasons[name].replace("`", "") in text.replace("`", ""), name


def test_the_program_holds_the_rule_file(box: Sandbox) -> None:
    words = set(re.findall(r"[\w.+-]+", box.succeed([box.program, "rules"])))
    assert set(built_in_reasons()) <= words
