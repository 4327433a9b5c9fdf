"""A folder that a ccshim built with LMDB 1.0 uses too. Its file here is only the start of one."""

import struct

import pytest

from support.sandbox import Sandbox
from support.sources import PLAIN

# A page's number, transaction and flags; then the magic number and the version of the format.
PAGES = b"".join(
    struct.pack("=QQHHIII", page, 0, 0, 8, 0, 0xBEEFC0DE, 3).ljust(4096, b"\0") for page in (0, 1)
)


@pytest.mark.parametrize("name", ["data-lmdb1.mdb", "data.mdb"])
def test_its_store_is_left_alone(box: Sandbox, name: str) -> None:
    box.write("a.c", PLAIN)
    other = box.write(box.cache / "v1" / name, PAGES)
    box.warm("gcc -c a.c")
    for command in ("verify", "trim"):
        box.succeed([box.program, command])
    assert box.outcome("gcc -c a.c") == "hit"
    assert other.read_bytes() == PAGES
    said = box.ccshim("doctor", "gcc", env={"PATH": "/usr/bin:/bin"}).stdout
    assert f"{other} is the store of a ccshim built with another LMDB" in said
    box.ccshim("clear")
    assert not list(box.cache.glob("v1/*.mdb"))
