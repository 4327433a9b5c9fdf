"""Where files can share blocks, a large output is restored as a clone."""

import os
from pathlib import Path

import pytest

from faults.mounts import Mounts
from support.sandbox import Sandbox

SIZE = 3 << 20
pytestmark = pytest.mark.usefixtures("seccomp")


@pytest.fixture
def disk(box: Sandbox, mounts: Mounts) -> Path:
    """An xfs file system at m/, which has the cache."""
    box.prepare("truncate -s 300M ../image")
    box.prepare("mkfs.xfs -q -m reflink=1 ../image")
    mounts.mount("m", "mount -o loop ../image")
    box.env |= {"CCSHIM_DIR": str(box.work / "m/cache"), "CCSHIM_MAX_SIZE": "128M"}
    return mounts.work / "m"


def copies(disk: Path) -> list[Path]:
    return list(disk.glob("cache/v1/clones/*"))


def build(box: Sandbox, name: str) -> None:
    box.bulky(name, SIZE)
    box.compile(f"gcc -c {name}.c -o m/{name}.o")


def test_a_hit_is_a_new_file_that_shares_blocks(box: Sandbox, disk: Path) -> None:
    build(box, "a")
    os.utime(copies(disk)[0], (1, 1))
    for name in ("b.o", "a.o"):
        box.compile(f"gcc -c a.c -o m/{name}", umask=0o022 if name == "b.o" else 0o027)
        assert "shared" in box.prepare(f"/usr/sbin/filefrag -v m/{name}")
    box.prepare("gcc -c a.c -o m/bare.o")
    assert (disk / "b.o").read_bytes() == (disk / "bare.o").read_bytes()
    assert [(disk / name).stat().st_mode & 0o777 for name in ("a.o", "b.o")] == [0o640, 0o644]
    assert (disk / "b.o").stat().st_mtime > (box.work / "a.c").stat().st_mtime
    assert box.counts() == {"miss": 1, "hit": 2}
    assert sorted(os.listdir(disk)) == ["a.o", "b.o", "bare.o", "cache"]


def test_a_damaged_copy_is_replaced(box: Sandbox, disk: Path) -> None:
    build(box, "a")
    (copy,) = copies(disk)
    with copy.open("r+b") as file:
        file.seek(SIZE // 2)
        file.write(b"damage")
    box.compile("gcc -c a.c -o m/b.o")
    assert (disk / "b.o").read_bytes() == (disk / "a.o").read_bytes() == copy.read_bytes()
    assert box.outcome("gcc -c a.c -o on-another-disk.o") == "hit"


def test_the_least_recently_used_go_first(box: Sandbox, disk: Path) -> None:
    build(box, "a")
    build(box, "b")
    for copy in copies(disk):
        os.utime(copy, (1, 1))
    box.compile("gcc -c a.c -o m/a.o")
    build(box, "c")
    kept = {copy.read_bytes() for copy in copies(disk)}
    assert kept == {(disk / name).read_bytes() for name in ("a.o", "c.o")}
    box.succeed([box.program, "clear"])
    assert not copies(disk)
