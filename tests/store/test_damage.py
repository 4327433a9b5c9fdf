"""A damaged store is never trusted, and the cache recovers."""

import random
import shutil
import struct
from collections.abc import Callable
from pathlib import Path

import pytest

from support.machine import is_sanitized
from support.sandbox import Sandbox
from support.sources import PLAIN, WARNS
from support.workspace import contrast

PAGE = 4096
OVERFLOW_PAGE = 4
COMMAND = "gcc -c a.c"
DAMAGE: dict[str, Callable[[bytes], bytes]] = {
    "emptied": lambda data: b"",
    "cut-in-header": lambda data: data[:100],
    "cut-after-headers": lambda data: data[: 2 * PAGE],
    "cut-in-half": lambda data: data[: len(data) // 2],
    "last-page-lost": lambda data: data[:-PAGE],
    "zeroed": lambda data: bytes(len(data)),
    "all-ones": lambda data: b"\xff" * len(data),
    "noise": lambda data: random.Random(1).randbytes(len(data)),
    "zeros-after-headers": lambda data: data[: 2 * PAGE].ljust(len(data), b"\0"),
    "noise-after-headers": lambda data: data[: 2 * PAGE] + random.Random(2).randbytes(len(data)),
}


@pytest.fixture
def database(box: Sandbox) -> Path:
    box.bulky("a", 40_000)
    box.same_as_bare(COMMAND)
    return box.cache / "v1/data.mdb"


def assert_recovers(box: Sandbox) -> None:
    for _ in range(2):
        box.same_as_bare(COMMAND)
    assert box.outcome(COMMAND) == "hit"


def flip_bit_in_object(box: Sandbox, database: Path) -> None:
    """The object's data does not compress, so it lies in the store as it is."""
    data = bytearray(database.read_bytes())
    data[data.index(box.read("a.bin")[20_000:20_016])] ^= 1
    database.write_bytes(data)


@pytest.mark.usefixtures("seccomp")
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_database(box: Sandbox, database: Path, damage: str) -> None:
    database.write_bytes(DAMAGE[damage](database.read_bytes()))
    assert_recovers(box)


@pytest.mark.usefixtures("seccomp", "database")
@pytest.mark.parametrize("damage", ["emptied", "cut-in-half", "all-ones", "noise"])
def test_damaged_side_files(box: Sandbox, damage: str) -> None:
    for path in box.cache.rglob("*"):
        if path.is_file() and path.name != "data.mdb":
            path.write_bytes(DAMAGE[damage](path.read_bytes()))
    for command in ("stats", "why", "trim"):
        assert box.ccshim(command).exit >= 0
    assert_recovers(box)


@pytest.mark.usefixtures("seccomp")
def test_flipped_bit_is_not_delivered(box: Sandbox, database: Path) -> None:
    flip_bit_in_object(box, database)
    assert box.outcome(COMMAND) != "hit"
    assert_recovers(box)


@pytest.mark.usefixtures("seccomp")
def test_vast_count_of_pages(box: Sandbox, database: Path) -> None:
    """Freeing such a value would have LMDB fill 16 GiB with the numbers of its pages."""
    if is_sanitized():
        pytest.skip("AddressSanitizer cannot run with a limit on the heap")
    flip_bit_in_object(box, database)
    data = bytearray(database.read_bytes())
    value = data.index(box.read("a.bin")[:16]) // PAGE * PAGE
    assert struct.unpack_from("=HI", data, value + 10) == (OVERFLOW_PAGE, 10)
    struct.pack_into("=I", data, value + 12, 2**31 - 1)
    database.write_bytes(data)
    box.same_as_bare(COMMAND, timeout=15)
    assert_recovers(box)


@pytest.mark.usefixtures("seccomp")
def test_verify_finds_and_removes_damage(box: Sandbox, database: Path) -> None:
    box.write("b.c", PLAIN)
    box.same_as_bare("gcc -c b.c")
    assert box.ccshim("verify").exit == 0
    flip_bit_in_object(box, database)
    assert [box.ccshim("verify").exit for _ in range(2)] == [1, 0]
    assert box.outcome("gcc -c b.c") == "hit"
    box.warm(COMMAND)


@pytest.mark.usefixtures("seccomp")
@pytest.mark.parametrize("damage", ["cut-in-half", "noise", "noise-after-headers"])
@pytest.mark.parametrize("command", ["verify", "clear", "trim", "stats"])
def test_commands_survive_damage(box: Sandbox, database: Path, command: str, damage: str) -> None:
    database.write_bytes(DAMAGE[damage](database.read_bytes()))
    assert box.ccshim(command).exit in {"verify": (1,), "clear": (0,)}.get(command, (0, 1))
    assert_recovers(box)


@pytest.mark.parametrize(
    "rounds", [40, pytest.param(1500, marks=[pytest.mark.long, pytest.mark.slow])]
)
def test_random_corruption(box: Sandbox, rounds: int) -> None:
    """Bytes change near the start of pages, where LMDB keeps sizes, flags and offsets."""
    box.write("a.c", "#include <stddef.h>\n" + WARNS)
    command = "gcc -Wall -MD -c a.c"
    expected = box.same_as_bare(command)
    pristine = shutil.copytree(box.cache, box.root / "pristine")
    for seed in range(rounds):
        chance = random.Random(seed)
        shutil.rmtree(box.cache)
        shutil.copytree(pristine, box.cache)
        data = bytearray(box.read(box.cache / "v1/data.mdb"))
        for _ in range(chance.randint(1, 8)):
            page = chance.randrange(len(data) // PAGE) * PAGE
            data[page + chance.randrange(chance.choice((32, 160, PAGE)))] = chance.randrange(256)
        box.write(box.cache / "v1/data.mdb", bytes(data))
        for _ in range(2):
            assert not contrast(expected, box.effects(box.launched(command))), f"seed {seed}"
