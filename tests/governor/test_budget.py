"""`auto` and percentages, on machines whose /proc and /sys files are made up."""

from collections.abc import Mapping
from pathlib import Path

import pytest

from governor.stage import HEAVY, MIB, Stage
from support.processes import wait_until

PLENTY = 16384
VERSION_1, VERSION_2 = "4:memory:/outer/inner\n0::/\n", "0::/outer/inner\n"


def describe_memory(stage: Stage, total: int = PLENTY, available: int = PLENTY) -> Path:
    text = f"MemTotal: {total * 1024:9} kB\nMemFree: 1 kB\nMemAvailable: {available * 1024:9} kB\n"
    path = stage.box.root / "meminfo"
    path.touch()
    with path.open("r+") as file:
        file.write(text)
    return path


def pretend(
    stage: Stage, meminfo: Path, groups: str = "", files: Mapping[str, object] = {}
) -> None:
    box = stage.box
    box.mkdir("groups")
    for name, content in files.items():
        box.write(f"groups/{name}", f"{content}\n")
    stage.mount(
        f"mount --bind {meminfo} /proc/meminfo",
        f"mount --bind {box.write('cgroup', groups)} /proc/$$/cgroup",
        f"mount --bind {box.work}/groups /sys/fs/cgroup",
    )
    del box.env["CCSHIM_MEMORY"]


def check_room(stage: Stage, for_two: bool) -> None:
    stage.learn(a=HEAVY)
    stage.write("b", HEAVY)
    # The first is admitted, but has yet to take its memory.
    stage.cue("a", "hold").touch()
    stage.start("a").waits(0.1)
    second = stage.start("b")
    if for_two:
        second.runs()
    else:
        second.waits()


@pytest.mark.parametrize(("setting", "for_two"), [("30%", False), ("60 %", True)])
def test_a_percentage_is_of_the_machine(stage: Stage, setting: str, for_two: bool) -> None:
    pretend(stage, describe_memory(stage, total=1000, available=10))
    stage.box.env["CCSHIM_MEMORY"] = setting
    check_room(stage, for_two)


def test_auto_follows_available_memory(stage: Stage) -> None:
    pretend(stage, describe_memory(stage, available=300))
    check_room(stage, for_two=False)
    describe_memory(stage, available=600)
    wait_until(stage.cue("b", "started").exists, "the second has started")


def test_auto_does_not_count_a_running_step_twice(stage: Stage) -> None:
    pretend(stage, describe_memory(stage, available=350))
    stage.learn(a=HEAVY, b=HEAVY)
    stage.start("a").runs()
    stage.start("b").runs()


FULL = {"outer/memory.max": 2000 * MIB, "outer/memory.current": 1700 * MIB}
FULL_1 = {
    "memory/outer/inner/memory.limit_in_bytes": 2000 * MIB,
    "memory/outer/inner/memory.usage_in_bytes": 1700 * MIB,
}
GROUPS = {
    "no limit": (VERSION_2, {"outer/inner/memory.max": "max"}, True),
    "own limit": (VERSION_2, {"outer/inner/memory.max": 400 * MIB}, False),
    "throttled parent": (VERSION_2, {"outer/memory.high": 400 * MIB}, False),
    "container": (VERSION_2, {"memory.max": 400 * MIB}, False),
    "full": (VERSION_2, FULL, False),
    "full of cache": (VERSION_2, FULL | {"outer/memory.stat": f"inactive_file {900 * MIB}"}, True),
    "full of names": (
        VERSION_2,
        FULL | {"outer/memory.stat": f"slab_reclaimable {900 * MIB}"},
        True,
    ),
    "v1 full": (VERSION_1, FULL_1, False),
    "v1 full of cache": (
        VERSION_1,
        FULL_1 | {"memory/outer/inner/memory.stat": f"rss 1\ntotal_active_file {900 * MIB}"},
        True,
    ),
}


@pytest.mark.parametrize("case", GROUPS)
def test_auto_follows_cgroup_limits(stage: Stage, case: str) -> None:
    groups, files, for_two = GROUPS[case]
    pretend(stage, describe_memory(stage), groups, files)
    check_room(stage, for_two)
