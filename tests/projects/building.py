"""What the builds of real projects share."""

import hashlib
from pathlib import Path

from support.sandbox import Sandbox

BUILD_TIMEOUT_SECONDS = 900


def products(folder: Path, *patterns: str) -> dict[str, str]:
    paths = [path for pattern in patterns for path in folder.rglob(pattern)]
    assert paths
    return {str(p.relative_to(folder)): hashlib.sha256(p.read_bytes()).hexdigest() for p in paths}


def forget_calls(box: Sandbox) -> None:
    box.start_log()
    box.write(box.env["CCSHIM_LOG"], "")


def assert_all_hit(box: Sandbox, at_least: int) -> None:
    calls = box.log()
    assert [(call["source"], call["why"]) for call in calls if call["outcome"] != "hit"] == []
    assert len(calls) >= at_least
