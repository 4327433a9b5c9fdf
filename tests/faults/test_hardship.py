"""Little memory, stopped processes, newer formats and a clock that jumps."""

import fcntl
import os
import random
import signal
import struct
import time
from pathlib import Path

import pytest

from faults.programs import build
from support.machine import is_sanitized, shell, tool, unshare, with_mounts
from support.sandbox import Sandbox
from support.sources import INCLUDES_V, WARNS
from support.workspace import contrast

pytestmark = pytest.mark.usefixtures("seccomp")

COMMAND = "gcc -Wall -MD -c a.c"
YEAR = 365 * 24 * 3600
LONG = [pytest.mark.long, pytest.mark.slow]


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("a.c", WARNS)


def under_limit(kilobytes: int) -> list[str]:
    if is_sanitized():
        pytest.skip("AddressSanitizer cannot start under ulimit -v")
    return shell(f'ulimit -v {kilobytes}; exec "$@"')


@pytest.mark.parametrize("step", [1000, pytest.param(40, marks=LONG)])
def test_any_address_space_that_suits_the_compiler(box: Sandbox, step: int) -> None:
    """The compiler is a script, so that memory runs out in ccshim alone, at every stage in turn."""
    box.script("cc", 'echo "$@" > a.o; cat; echo warning >&2')
    box.write("words", "".join(f"-DM{number}\n" for number in range(20_000)))
    command = "./cc -c -xc - @words"
    expected = box.effects(box.split(command), via=under_limit(4000), stdin=WARNS)
    assert expected["exit"] == "0"
    for kilobytes in range(4000, 40_000, step):
        actual = box.effects(box.launched(command), via=under_limit(kilobytes), stdin=WARNS)
        assert not contrast(expected, actual), f"ulimit -v {kilobytes}"
    assert box.counts()["hit"]
    assert box.ccshim("verify").exit == 0


def test_store_larger_than_the_address_space(box: Sandbox) -> None:
    box.warm(COMMAND)
    os.truncate(box.cache / "v1/data.mdb", 4 << 30)
    assert box.outcome(COMMAND, via=under_limit(500_000)) == "bypass"
    assert box.bypass_reasons() == ["cache_error"]
    advice = box.ccshim("doctor", via=under_limit(500_000)).stdout
    assert "ulimit -v" in advice and "holds 0 bytes" not in advice
    assert box.outcome(COMMAND) == "hit"


def test_limit_on_file_size_is_not_taken_for_damage(box: Sandbox) -> None:
    box.bulky("n", 300_000)
    box.warm("gcc -c n.c")
    assert box.outcome(COMMAND, via=shell('ulimit -f 100; exec "$@"')) == "bypass"
    assert box.outcome("gcc -c n.c") == "hit"


def is_locked(box: Sandbox) -> bool:
    with (box.cache / "v1/lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def test_writer_stopped_in_a_transaction(box: Sandbox) -> None:
    box.bulky("kept", 5_000_000)
    box.warm("gcc -c kept.c")
    for attempt in range(20):
        box.bulky(f"n{attempt}", 8_000_000)
        writer = box.start(box.launched(f"gcc -c n{attempt}.c -o ../n.o"))
        while writer.poll() is None:
            if is_locked(box):
                os.killpg(writer.pid, signal.SIGSTOP)
                time.sleep(0.05)
                if is_locked(box):
                    break
                os.killpg(writer.pid, signal.SIGCONT)
            time.sleep(0.0005)
        if writer.poll() is None:
            break
    assert writer.poll() is None, "no writer was caught with the lock"
    assert box.outcome("gcc -c kept.c") == "hit"
    assert [box.outcome(COMMAND) for _ in range(2)] == ["bypass"] * 2
    assert box.bypass_reasons() == ["cache_locked"]
    os.killpg(writer.pid, signal.SIGCONT)
    assert box.finish(writer).exit == 0
    box.warm(COMMAND)
    assert box.outcome(f"gcc -c n{attempt}.c") == "hit"
    assert box.ccshim("verify").exit == 0


def test_disk_that_fills_and_empties(box: Sandbox) -> None:
    box.start_log()
    box.bulky("n", 1_000_000)
    box.cache.mkdir()
    filler = box.cache / "filler"
    script = (
        f'set -e; "$1" {COMMAND}; cat /dev/zero > {filler} 2>&- || :; "$@"; rm {filler}; '
        '"$@"; "$@"; "$1" verify >&2'
    )
    mount = with_mounts(f"mount -t tmpfs -o size=8m none {box.cache}")
    box.compile("gcc -c n.c", via=[*mount, *shell(script)])
    calls = [call["reason"] or call["outcome"] for call in box.log()]
    assert calls == ["miss", "cache_full", "miss", "hit"]


def test_store_of_a_newer_lmdb_is_left_alone(box: Sandbox) -> None:
    box.warm(COMMAND)
    database = box.cache / "v1/data.mdb"
    magic = struct.pack("=I", 0xBEEFC0DE)
    newer = database.read_bytes().replace(*(magic + struct.pack("=I", n) for n in (1, 2)))
    database.write_bytes(newer)
    box.bypassed(COMMAND)
    assert box.bypass_reasons() == ["cache_newer"]
    for command in ("verify", "trim"):
        result = box.ccshim(command)
        assert (result.exit, "newer" in result.stderr) == (1, True)
    assert database.read_bytes() == newer
    box.succeed([box.program, "clear"])
    box.warm(COMMAND)


@pytest.mark.parametrize("seeds", [12, pytest.param(400, marks=LONG)])
def test_scrambled_store_heals_itself(box: Sandbox, seeds: int) -> None:
    """The damage builds up: pages are swapped, zeroed, overwritten and cut off."""
    page = 4096
    names = ["n0", "n1"]
    for name in names:
        box.bulky(name, 30_000 if name == "n0" else 200_000)
        box.prepare(f"gcc -c {name}.c -o {name}.bare")
        box.compile(f"gcc -c {name}.c")
    box.start_log()
    database = box.cache / "v1/data.mdb"
    for seed in range(seeds):
        chance = random.Random(seed)
        data = bytearray(database.read_bytes())
        for _ in range(chance.randint(1, 6)):
            at, other = (chance.randrange(len(data) // page) * page for _ in range(2))
            choices = [data[other : other + page], bytes(page), chance.randbytes(page)]
            data[at : at + page] = chance.choice(choices)
        database.write_bytes(data[: chance.choice([None, None, chance.randrange(len(data))])])
        for name in names * 3:
            box.remove(f"{name}.o")
            box.compile(f"gcc -c {name}.c")
            assert box.read(f"{name}.o") == box.read(f"{name}.bare"), f"seed {seed}"
        calls = [call["reason"] or call["outcome"] for call in box.log()[-6:]]
        assert calls[-2:] == ["hit"] * 2, f"seed {seed}: {calls}"


def check_edits(box: Sandbox, chance: random.Random, rounds: int, shifts: list[dict]) -> None:
    """Each edit keeps the header's size and mtime, and each call has another clock."""
    box.write("a.c", INCLUDES_V)
    expected = {}
    for value in (1, 2, 3):
        box.define("v.h", value)
        box.prepare("gcc -c a.c")
        expected[value] = box.read("a.o")
    for _ in range(rounds):
        value = chance.choice(list(expected))
        box.define("v.h", value, mtime=chance.choice([0, int(time.time()) // YEAR * YEAR * 2]))
        box.compile("gcc -c a.c", **chance.choice(shifts))
        assert box.read("a.o") == expected[value]
    assert box.counts() == {"miss": 3, "hit": rounds - 3}


@pytest.mark.parametrize("rounds", [40, pytest.param(3000, marks=LONG)])
def test_wall_clock_that_jumps(box: Sandbox, root: Path, rounds: int) -> None:
    box.program = build(root / "ccshim-skewed")
    box.start_log()
    skews = [0, -1, 3, -3600, 3600, -50 * YEAR, 50 * YEAR, -int(time.time()) - 1000]
    check_edits(box, random.Random(1), rounds, [{"env": {"SKEW_SECONDS": str(s)}} for s in skews])
    times = [call["time_ms"] // 1000 for call in box.log()]
    assert min(times) < time.time() - YEAR < time.time() + YEAR < max(times)
    for command in ("stats", "why", "verify", "trim"):
        box.succeed([box.program, command], env={"SKEW_SECONDS": str(-YEAR)})


def test_steady_clock_that_differs_between_calls(box: Sandbox) -> None:
    offsets = [["--monotonic", str(s), "--boottime", str(s)] for s in (0, 3600, 10 * YEAR)]
    shifts = [{"via": unshare("--time", "--fork", *offset)} for offset in offsets]
    check_edits(box, random.Random(2), 20, shifts)


def test_eviction_ignores_the_clock(box: Sandbox, root: Path) -> None:
    box.program = build(root / "ccshim-skewed")
    box.env["CCSHIM_MAX_SIZE"] = "2M"
    for number in range(8):
        box.bulky(f"n{number}", 300_000)
        box.compile(f"gcc -c n{number}.c", env={"SKEW_SECONDS": str((4 - number) * YEAR)})
    assert [box.outcome(f"gcc -c n{number}.c") for number in (7, 0)] == ["hit", "miss"]


def test_monitor_killed_before_the_compiler_starts(box: Sandbox) -> None:
    """The monitor alone sets a timer, just before it answers the first call."""
    tracer = [tool("strace"), "-f", "-o", box.root / "calls", "--trace=setitimer"]
    box.compile(COMMAND, via=[*tracer, "--inject=setitimer:signal=KILL"], timeout=10)
    assert box.exists("a.o")
    assert box.bypass_reasons() == ["no_resources"]
