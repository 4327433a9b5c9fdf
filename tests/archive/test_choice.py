"""Which entries an archive gets, and which of them a cache takes."""

import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

from archive.archives import carry, export, take_in
from faults.programs import build
from remote.team import Machine


def now() -> str:
    time.sleep(0.005)
    return f"{time.time():.3f}"


def disk_use(machine: Machine) -> int:
    return sum(path.stat().st_blocks * 512 for path in machine.cache.rglob("*"))


def test_a_hit_counts_as_use_and_an_import_does_not(one: Machine, two: Machine) -> None:
    old, used, new = one.sources(3)
    two.sources(3)
    one.compile_at_once([old, used])
    start = now()
    one.compile_at_once([used, new])
    assert export(one)[1] == 3
    assert carry(one, two, "--since", start) == "Imported 2 entries."
    start = now()
    carry(one, two)
    assert export(two, f"--since={start}")[1] == 0
    two.compile_at_once([old])
    assert (two.outcomes(), export(two, "--since", start)[1]) == (["hit"], 1)


def test_uses_outlast_the_journal(one: Machine) -> None:
    one.env["CCSHIM_MAX_SIZE"] = "600K"
    old, used, busy = one.sources(3)
    one.compile_at_once([old, used])
    start = now()
    one.compile(used)
    for _ in range(200):
        one.compile(busy)
    assert one.ccshim("why", "s1.c").exit == 1
    assert export(one, "--since", start)[1] == 2


def test_forms_of_time(one: Machine) -> None:
    one.compile("gcc -c a.c")
    zone = {"TZ": "EST5"}

    def spellings(seconds: int) -> list[str]:
        formats = [
            "+%s",
            "+@%s",
            "+%s.%N",
            "+%s%3N",
            "+%s%N",
            "-Iseconds",
            "-Iminutes",
            "-Ins",
            "-R",
        ]
        formats += ["--rfc-3339=seconds", "-u", "-u +%FT%TZ", "-u +%Y%m%dT%H%M%SZ", "'+%F %T'", ""]
        return [one.prepare(f"date -d @{seconds} {form}", env=zone) for form in formats]

    today = datetime.now(UTC).toordinal()
    earlier, later = (datetime.fromordinal(today + n).strftime("%Y-%m-%d") for n in (-1, 2))
    durations = ["2h", "1h30m", "1.5d", "90 minutes", "2 hours ago", "1w", "0", " 600s\r\n"]
    for text in (*spellings(int(time.time()) - 1200), earlier, *durations):
        assert export(one, "--since", text, env=zone)[1] == 1, text
    for text in (*spellings(int(time.time()) + 1200), later, "0s"):
        assert export(one, "--since", text, env=zone)[1] == 0, text
    assert "in the future" in one.ccshim("export", "--since", later, "a.ccshim").stderr
    for text in ("", "2", "20250131", "-2h", "2y", "2h later", "2025-02-30", "25-01-31", "soon"):
        result = one.ccshim("export", "--since", text, "bad.ccshim")
        assert result.exit == 2 and f'--since is "{text}"; expected' in result.stderr
    assert not one.exists("bad.ccshim")


def test_a_small_cache_takes_the_most_recently_used(one: Machine, two: Machine) -> None:
    names = [f"n{number}" for number in range(10)]
    for machine in (one, two):
        for name in names:
            machine.bulky(name, 300_000)
        machine.bulky("huge", 3_000_000)
    for name in (*names, "n0", "huge"):
        one.compile(f"gcc -c {name}.c")
    two.env["CCSHIM_MAX_SIZE"] = "2M"
    assert carry(one, two) == "Imported 5 entries; max_size (2.0 MiB) has no room for 6."
    assert carry(one, two).startswith("Imported 0 entries; 5 were there already")
    assert disk_use(two) < 1.2 * (2 << 20)
    for name in ("n0", "n9", "n6"):
        two.expect("hit", f"gcc -c {name}.c")
    two.expect("miss", "gcc -c n5.c")


def test_many_entries_beside_a_build(one: Machine, two: Machine, root: Path) -> None:
    subprocess.run(
        [build(root / "fill-store"), one.cache, str(1 << 30), "many", "5000"], check=True
    )
    commands = two.sources(4)
    path, count = export(one)
    importers = [two.start([two.program, "import", path]) for _ in range(2)]
    two.compile_at_once(commands)
    assert [two.finish(importer).exit for importer in importers] == [0, 0]
    assert (count, take_in(two, path)) == (5000, "Imported 0 entries; 5,000 were there already.")
    stored = two.outcomes().count("miss")
    assert two.ccshim("verify").stdout == f"Checked {5000 + stored} entries; nothing is damaged.\n"
    # A cache that is full already makes room.
    two.env["CCSHIM_MAX_SIZE"] = "2M"
    two.ccshim("trim")
    subprocess.run([root / "fill-store", one.cache, str(1 << 30), "churn", "8", "1"], check=True)
    carry(one, two)
    assert disk_use(two) < 1.2 * (2 << 20)


def test_an_empty_cache(one: Machine, two: Machine) -> None:
    assert carry(one, two) == "Imported 0 entries."
    assert not one.cache.exists()


def test_a_read_only_job_can_import(one: Machine, two: Machine) -> None:
    one.expect("miss")
    two.env["CCSHIM_CACHE"] = "read-only"
    carry(one, two)
    two.expect("hit")
