"""`auto` and percentages, on machines whose /proc and /sys files are made up."""

import time
from collections.abc import Mapping
from pathlib import Path

import pytest

from governor.stage import HEAVY, LIGHT, MIB, PRESSED, Stage, family_of, is_stopped
from support.machine import with_mounts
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


def test_a_size_does_not_lift_a_cgroups_limit(stage: Stage) -> None:
    pretend(stage, describe_memory(stage), VERSION_2, {"outer/memory.max": 400 * MIB})
    stage.box.env["CCSHIM_MEMORY"] = "10G"
    check_room(stage, for_two=False)


@pytest.mark.parametrize(
    ("shared", "setting", "for_two"),
    [
        ("max", "auto", True),
        ("max", "90%", True),
        (420 * MIB, "auto", False),
        ("max", "350M", False),
    ],
)
def test_containers_each_get_their_own_limit(
    stage: Stage, shared: object, setting: str, for_two: bool
) -> None:
    """Each sees its own group as the top. Both still count against what is above them."""
    limits = {f"{name}/memory.max": 400 * MIB for name in ("one", "two")}
    pretend(stage, describe_memory(stage), files=limits | {"memory.max": shared})
    stage.box.env["CCSHIM_MEMORY"] = setting

    def inside(name: str) -> list[str]:
        if shared == "max":
            return with_mounts(f"mount --bind /sys/fs/cgroup/{name} /sys/fs/cgroup")
        line = stage.box.write(f"cgroup-{name}", f"0::/{name}\n")
        return with_mounts(f"mount --bind {line} /proc/$$/cgroup")

    stage.learn(a=HEAVY, b=HEAVY, c=HEAVY)
    stage.cue("a", "hold").touch()
    stage.start("a", via=inside("one")).waits(0.1)
    stage.start("b", via=inside("one")).waits()
    other = stage.start("c", via=inside("two"))
    if for_two:
        other.runs()
    else:
        other.waits()


def test_steps_are_paused_when_another_program_takes_the_memory(stage: Stage) -> None:
    pretend(stage, describe_memory(stage, available=1000))
    stage.learn(a=100, b=100)
    first = stage.start("a", env={"BUSY": "1"}).is_measured(100)
    second = stage.start("b", env={"BUSY": "1"}).runs()
    describe_memory(stage, available=5)
    second.is_paused()
    describe_memory(stage, available=1000)
    second.finish()
    first.finish()


@pytest.mark.parametrize("source", ["cgroup", "machine"])
def test_pressure_pauses_the_younger_step_and_admits_none(stage: Stage, source: str) -> None:
    def report(stalled_us: int) -> None:
        with path.open("r+") as file:
            file.write(f"some avg10=0.00 total=0\nfull avg10=0.00 total={stalled_us:015}\n")

    def stalls_until_seen() -> bool:
        report(time.monotonic_ns() // 2000)
        return stage.has_claim(PRESSED) and is_stopped(family_of(second.process.pid)[-1])

    name = "outer/inner/memory.pressure" if source == "cgroup" else "pressure/memory"
    pretend(stage, describe_memory(stage, available=PLENTY // 3), VERSION_2, {name: ""})
    path = stage.box.work / "groups" / name
    if source == "machine":
        stage.box.prefix += with_mounts(f"mount --bind {path.parent} /proc/pressure")
    stage.learn(a=LIGHT, b=LIGHT, c=LIGHT)
    first = stage.start("a", env={"BUSY": "1"}).runs()
    second = stage.start("b", env={"BUSY": "1"}).runs()
    wait_until(stalls_until_seen, "the younger step is paused")
    third = stage.start("c")
    for _ in range(20):
        stalls_until_seen()
        time.sleep(0.01)
    assert not third.has_started() and not is_stopped(family_of(first.process.pid)[-1])
    for step in (third, second, first):
        step.finish()
