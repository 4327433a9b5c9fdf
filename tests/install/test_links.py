"""Every relative link in the manual leads to a file that exists, and to a heading that it has."""

import re
from pathlib import Path

import pytest

from support.machine import TESTS

REPOSITORY = TESTS.parent
PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *REPOSITORY.glob("docs/*.md")]


def prose(page: Path) -> str:
    """The page without its fenced code, in which a comment would pass for a heading."""
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors(page: Path) -> set[str]:
    """As GitHub derives them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def test_every_link_resolves() -> None:
    assert len(PAGES) > 2
    assert [f"{page.name}: {link}" for page in PAGES for link in broken_links(page)] == []


@pytest.mark.parametrize("link", ["absent.md", "#absent", "a.md#absent", "#comment"])
def test_a_broken_link_is_found(tmp_path: Path, link: str) -> None:
    page = tmp_path / "a.md"
    page.write_text(f"# A `b`: c\n```\n# comment\n```\n[good](a.md#a-b-c) [`bad`]({link})\n")
    assert broken_links(page) == [link]
