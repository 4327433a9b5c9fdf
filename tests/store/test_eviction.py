"""The cache keeps to max_size by dropping what was used least recently."""

import subprocess
from pathlib import Path

import pytest

from faults.programs import build
from support.sandbox import Sandbox

pytestmark = pytest.mark.usefixtures("seccomp")

MEGABYTE = 1 << 20
OBJECT_SIZE = MEGABYTE // 2


def add(box: Sandbox, name: str, size: int = OBJECT_SIZE) -> None:
    box.bulky(name, size)
    box.compile(f"gcc -c {name}.c -o {box.root}/out.o")


def is_cached(box: Sandbox, name: str) -> bool:
    hits = box.stats()["hits"]
    box.compile(f"gcc -c {name}.c -o {box.root}/out.o")
    return bool(box.stats()["hits"] > hits)


def test_builds_keep_to_the_limit(box: Sandbox) -> None:
    box.env["CCSHIM_MAX_SIZE"] = "4M"
    for number in range(40):
        add(box, f"n{number}")
        assert box.stats()["size_bytes"] <= 4 * MEGABYTE + OBJECT_SIZE
    assert box.counts() == {"miss": 40}
    assert sum(path.stat().st_blocks * 512 for path in box.cache.rglob("*")) < 1.2 * 4 * MEGABYTE
    assert is_cached(box, "n39")
    assert not is_cached(box, "n0")
    assert "evicted" in box.why()
    assert box.ccshim("verify").exit == 0


def test_gaps_left_by_small_entries_do_not_grow_the_file(root: Path) -> None:
    command = [build(root / "fill-store"), root / "cache", str(2 * MEGABYTE), "churn", "300", "1"]
    peak, stored = map(int, subprocess.check_output(command).split())
    assert stored > 3 * 2 * MEGABYTE
    assert peak < 1.2 * 2 * MEGABYTE


def test_entry_in_use_outlives_newer_ones(box: Sandbox) -> None:
    box.env["CCSHIM_MAX_SIZE"] = "4M"
    add(box, "favourite")
    for number in range(16):
        add(box, f"n{number}")
        assert is_cached(box, "favourite"), f"evicted by entry {number}"
    assert not is_cached(box, "n0")


def test_trim_evicts_down_to_a_lowered_limit(box: Sandbox) -> None:
    for number in range(10):
        add(box, f"n{number}")
    assert is_cached(box, "n0")
    full = box.stats()["size_bytes"]
    assert full > 10 * OBJECT_SIZE
    box.succeed([box.program, "trim"])
    assert box.stats()["size_bytes"] > 10 * OBJECT_SIZE
    box.succeed([box.program, "trim"], env={"CCSHIM_MAX_SIZE": "3M"})
    assert box.stats()["size_bytes"] <= 3 * MEGABYTE
    assert sum(path.stat().st_size for path in box.cache.glob("v1/*")) <= 1.2 * 3 * MEGABYTE
    assert [is_cached(box, name) for name in ("n0", "n9", "n1")] == [True, True, False]


def test_equal_outputs_are_stored_once(box: Sandbox) -> None:
    box.bulky("a", MEGABYTE)
    for flag in ("-fwrapv", "-fno-builtin", "-fno-common", "-fno-inline"):
        box.compile(f"gcc {flag} -c a.c")
    assert box.counts() == {"miss": 4}
    assert box.stats()["size_bytes"] < 2 * MEGABYTE


def test_shared_output_outlives_its_first_entry(box: Sandbox) -> None:
    box.bulky("a", OBJECT_SIZE)
    box.same_as_bare("gcc -c a.c")
    for number in range(8):
        add(box, f"n{number}")
    box.same_as_bare("gcc -fwrapv -c a.c")
    box.succeed([box.program, "trim"], env={"CCSHIM_MAX_SIZE": "2M"})
    assert box.outcome("gcc -fwrapv -c a.c") == "hit"


def test_outputs_are_compressed(box: Sandbox) -> None:
    box.write("a.c", f"char zeros[{8 * MEGABYTE}] = {{1}};\n")
    box.warm("gcc -c a.c")
    assert box.stats()["size_bytes"] < MEGABYTE


@pytest.mark.parametrize("limit", ["1K", "1M"])
def test_output_larger_than_the_cache(box: Sandbox, limit: str) -> None:
    box.env["CCSHIM_MAX_SIZE"] = limit
    box.bulky("a", 3 * MEGABYTE)
    for _ in range(2):
        box.same_as_bare("gcc -c a.c")
    assert box.stats()["size_bytes"] <= MEGABYTE


def test_raised_limit_takes_effect(box: Sandbox) -> None:
    box.env["CCSHIM_MAX_SIZE"] = "1M"
    add(box, "small", 1000)
    box.env["CCSHIM_MAX_SIZE"] = "1T"
    add(box, "large", 20 * MEGABYTE)
    assert is_cached(box, "large")
    assert is_cached(box, "small")
