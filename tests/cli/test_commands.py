"""stats, clear, --help, --version and the log."""

import os
import re
import shlex
from pathlib import Path

import pytest

from support.machine import CCSHIM, shell
from support.sandbox import Sandbox
from support.sources import BROKEN, PLAIN, SLOW_CXX

INTEGER_KEYS = (
    "hits remote_hits misses bypassed mended fallbacks remote_executions size_bytes time_saved_ms"
).split()
COMMANDS = ("stats", "why", "config", "verify", "trim", "clear")


@pytest.fixture(autouse=True)
def sources(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.write("clock.c", "char now[] = __TIME__;\n")


def test_version(box: Sandbox) -> None:
    assert re.match(r"ccshim \d+\.\d+", box.succeed([CCSHIM, "--version"]))


def test_help_names_every_command(box: Sandbox) -> None:
    text = box.succeed([CCSHIM, "--help"])
    assert [command for command in COMMANDS if command not in text] == []
    assert not box.cache.exists()


@pytest.mark.parametrize(
    "arguments", ["", "--bogus", "stats --bogus", "clear now", "trim --all", "why a.c b.c"]
)
def test_misuse_fails_and_changes_nothing(box: Sandbox, arguments: str) -> None:
    box.compile("gcc -c a.c")
    before = box.stats()
    result = box.ccshim(*arguments.split())
    assert result.exit > 0
    assert "ccshim" in result.stderr
    assert box.stats() == before


@pytest.mark.parametrize(
    ("option", "advice"), [("-s", "`ccshim stats`"), ("--clear", "`ccshim clear`"), ("-c", "first")]
)
def test_ccaches_options_lead_to_the_command(box: Sandbox, option: str, advice: str) -> None:
    result = box.ccshim(option)
    assert result.exit == 2 and advice in result.stderr


@pytest.mark.parametrize("command", ["stats", "config", "verify", "trim", "clear"])
def test_commands_work_before_the_first_compile(box: Sandbox, command: str) -> None:
    result = box.ccshim(command)
    assert (result.exit, result.stderr) == (0, "")


@pytest.mark.parametrize("command", ["stats", "config", "--help"])
def test_commands_report_a_full_stdout(box: Sandbox, command: str) -> None:
    assert box.ccshim(command, via=shell('exec "$@" >/dev/full')).exit > 0


def test_stats_of_an_empty_cache(box: Sandbox) -> None:
    stats = box.stats()
    assert {key: stats[key] for key in INTEGER_KEYS} == dict.fromkeys(INTEGER_KEYS, 0)
    assert not box.bypass_reasons()


def test_stats_count_each_call_once(box: Sandbox) -> None:
    for command in (*["gcc -c a.c"] * 4, "gcc -c clock.c", "gcc -c clock.c"):
        box.compile(command)
    stats = box.stats()
    assert all(type(stats[key]) is int for key in INTEGER_KEYS)
    assert box.counts() == {"miss": 1, "hit": 3, "bypass": 2}
    assert sum(stats["bypassed_by_reason"].values()) == 2
    assert stats["size_bytes"] > 0
    text = box.succeed([CCSHIM, "stats"]).lower()
    for pattern in (r"hits\D*3\b", r"misses\D*1\b", r"bypass\D*2\b", "saved", "size|cache"):
        assert re.search(pattern, text), text


def test_time_saved_grows_with_hits(box: Sandbox) -> None:
    box.write("a.cc", SLOW_CXX)
    saved = []
    for _ in range(3):
        box.compile("g++ -c a.cc")
        saved.append(box.stats()["time_saved_ms"])
    assert 0 == saved[0] < saved[1] < saved[2]


def test_zero_keeps_the_entries(box: Sandbox) -> None:
    box.warm("gcc -c a.c")
    box.compile("gcc -c clock.c")
    box.succeed([CCSHIM, "stats", "--zero"])
    assert (box.counts(), box.bypass_reasons(), box.stats()["time_saved_ms"]) == ({}, [], 0)
    assert box.stats()["size_bytes"] > 0
    assert box.outcome("gcc -c a.c") == "hit"


@pytest.mark.usefixtures("seccomp")
def test_clear_frees_the_disk_and_spares_other_files(box: Sandbox) -> None:
    box.bulky("a", 4_000_000)
    box.warm("gcc -c a.c")
    other = box.write(box.cache / "notes.txt", "not ours")
    box.succeed([CCSHIM, "clear"])
    assert box.stats()["size_bytes"] == 0
    assert sum(path.stat().st_blocks * 512 for path in box.cache.rglob("*")) < 2_000_000
    assert other.exists()
    box.warm("gcc -c a.c")


def test_log_has_a_line_for_each_call(box: Sandbox) -> None:
    box.start_log()
    box.write("broken.c", BROKEN)
    for name in ("a.c", "a.c", "clock.c", "broken.c"):
        box.run(box.launched(f"gcc -c {name}"))
    miss, hit, bypass, _ = entries = box.log()
    assert [entry["outcome"] for entry in (miss, hit, bypass)] == ["miss", "hit", "bypass"]
    assert [entry["exit"] for entry in entries] == [0, 0, 0, 1]
    assert bypass["reason"] in box.bypass_reasons()
    assert miss["why"]
    assert bypass["why"]
    assert Path(bypass["source"]).name == "clock.c"
    for entry in entries:
        assert entry["cwd"] == str(box.work)
        assert "gcc" in entry["compiler"]
        assert entry["duration_ms"] >= 0


def test_log_stays_json_whatever_the_names(box: Sandbox) -> None:
    box.start_log()
    names = ['quote" back\\slash\ttab\nline é.c', os.fsdecode(b"\xff.c")]
    for name in names:
        box.write(name, PLAIN)
        box.compile(f"gcc -c {shlex.quote(name)}")
    text, not_text = box.log()
    assert text["source"].endswith(names[0])
    assert not_text["source"].endswith(".c")


def test_log_lines_of_concurrent_calls_stay_whole(box: Sandbox) -> None:
    box.start_log()
    processes = [box.start(box.launched(f"gcc -c a.c -o {n}.o")) for n in range(24)]
    assert [box.finish(process).exit for process in processes] == [0] * 24
    assert len(box.log()) == 24


def test_log_that_cannot_be_written_does_not_fail_a_compile(box: Sandbox) -> None:
    box.compile("gcc -c a.c", env={"CCSHIM_LOG": f"{box.work}/a.c/log"})
    assert box.exists("a.o")


@pytest.mark.parametrize("command", ["stats", "stats --json", "why", "verify", "trim"])
def test_cache_that_cannot_be_read_is_not_called_empty(box: Sandbox, command: str) -> None:
    box.drop_privileges()
    box.compile("gcc -c a.c")
    box.cache.chmod(0)
    result = box.ccshim(*command.split())
    assert (result.exit, result.stdout) == (1, "")
    assert re.search(f"{box.cache}/v1/.*Permission denied", result.stderr)


def test_cache_that_cannot_be_created_is_named(box: Sandbox) -> None:
    box.cache.mkdir(mode=0o555)
    box.drop_privileges()
    box.compile("gcc -c a.c")
    assert f"{box.cache} cannot be written" in box.ccshim("stats").stdout
    assert f"{box.cache} cannot be written" in box.ccshim("why").stderr


def test_commands_say_what_became_of_a_damaged_store(box: Sandbox) -> None:
    box.drop_privileges()
    box.compile("gcc -c a.c")
    database = box.cache / "v1/data.mdb"
    os.truncate(database, 100)
    assert "store cannot be read" in box.ccshim("stats").stdout
    database.parent.chmod(0o555)
    for command in ("verify", "trim"):
        result = box.ccshim(command)
        assert (result.exit, result.stdout) == (1, "")
        assert f"{database}: damaged, and cannot be removed" in result.stderr
    database.parent.chmod(0o755)
    assert "discarded" in box.succeed([box.program, "trim"])
    assert not database.exists()
