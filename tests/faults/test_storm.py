"""No wrong output, no hang, and a sound store afterwards. STORM_SEED picks another storm."""

import os

import pytest

from faults.storm import Storm
from support.sandbox import Sandbox

pytestmark = [pytest.mark.usefixtures("seccomp"), pytest.mark.slow]

SEED = int(os.environ.get("STORM_SEED", "1"))


@pytest.mark.parametrize(
    ("calls", "variants"), [(240, 24), pytest.param(10_000, 120, marks=pytest.mark.long)]
)
def test_storm(box: Sandbox, calls: int, variants: int) -> None:
    box.start_log()
    storm = Storm(box, SEED, variants)
    storm.run(calls, [storm.maintain])
    print(box.counts(), box.stats()["bypassed_by_reason"], storm.victims)
    assert box.ccshim("verify").exit == 0
    assert storm.victims["ccshim"]
    assert storm.victims.keys() & {"gcc", "cc1", "as", "ld"}
    assert box.counts()["hit"] > calls / 20
    assert any("evicted" in call["why"] for call in box.log())
    assert "cache_damaged" not in box.bypass_reasons()
