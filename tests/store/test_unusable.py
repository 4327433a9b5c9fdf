"""A cache that is missing, full, read-only or locked never fails or hangs a build."""

import contextlib
import fcntl
import shutil
from collections.abc import Iterator
from typing import Any

import pytest

from support.machine import NOBODY, shell, with_mounts
from support.processes import wait_until_compiling
from support.sandbox import Sandbox
from support.sources import SLOW_CXX, WARNS

COMMAND = "gcc -Wall -MD -c a.c"


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("a.c", WARNS)


def test_missing_folders_are_created(box: Sandbox) -> None:
    box.env["CCSHIM_DIR"] = str(box.root / "several/levels down")
    box.warm(COMMAND)
    assert (box.root / "several/levels down/v1/data.mdb").is_file()


def test_cache_removed_between_calls(box: Sandbox) -> None:
    box.warm(COMMAND)
    shutil.rmtree(box.cache)
    box.warm(COMMAND)


def test_cache_removed_during_a_compile(box: Sandbox) -> None:
    box.warm(COMMAND)
    box.write("a.cc", SLOW_CXX)
    process = box.start(box.launched("g++ -c a.cc"))
    wait_until_compiling(process)
    shutil.rmtree(box.cache)
    assert box.finish(process).exit == 0
    assert box.exists("a.o")


@pytest.mark.parametrize("obstacle", ["", "v1", "v1/data.mdb/file", "v1/lock/file"])
def test_wrong_kind_of_file_in_the_way(box: Sandbox, obstacle: str) -> None:
    box.write(box.cache / obstacle, "in the way")
    for _ in range(2):
        box.same_as_bare(COMMAND)


def test_nowhere_to_put_a_cache(box: Sandbox) -> None:
    del box.env["HOME"], box.env["CCSHIM_DIR"]
    box.become(NOBODY - 1)
    box.same_as_bare(COMMAND)


def test_file_system_without_locks(box: Sandbox) -> None:
    via = [box.install("confine"), "no-flock"]
    for _ in range(2):
        box.same_as_bare(COMMAND, via=via)


@pytest.mark.parametrize("size", ["4k", "16k", "64k", "1m"])
def test_full_disk(box: Sandbox, size: str) -> None:
    """The disk fills up before, while or after the store is created."""
    names = [f"n{n}" for n in range(3)]
    for name in names:
        box.bulky(name, 400_000)
    box.cache.mkdir()
    mount = with_mounts(f"mount -t tmpfs -o size={size} none {box.cache}")
    loop = shell(f'set -e; for n in {" ".join(names * 2)}; do "$@" $n.c; cksum $n.o; done')
    box.same_as_bare("gcc -c", via=[*mount, *loop])


def test_disk_filled_by_others_still_serves_hits(box: Sandbox) -> None:
    box.start_log()
    box.cache.mkdir()
    mount = with_mounts(f"mount -t tmpfs -o size=8m none {box.cache}")
    fill = f"cat /dev/zero > {box.cache}/filler 2>&-"
    box.same_as_bare(COMMAND, via=[*mount, *shell(f'"$@"; {fill}; "$@" && "$@" -O2')])
    assert [entry["outcome"] for entry in box.log()][:2] == ["miss", "hit"]


def check_read_only(box: Sandbox, **options: Any) -> None:
    box.start_log()
    box.same_as_bare(COMMAND, **options)
    for _ in range(2):
        box.same_as_bare(f"{COMMAND} -O2", **options)
    assert [entry["outcome"] == "hit" for entry in box.log()] == [True, False, False]


@pytest.mark.usefixtures("observer")
def test_read_only_mount_serves_hits(box: Sandbox) -> None:
    box.same_as_bare(COMMAND)
    check_read_only(box, via=with_mounts(f"mount --bind -o ro {box.cache} {box.cache}"))


def test_read_only_modes_serve_hits(box: Sandbox) -> None:
    box.drop_privileges()
    box.same_as_bare(COMMAND)
    for path in (box.cache, *box.cache.rglob("*")):
        path.chmod(0o555 if path.is_dir() else 0o444)
    check_read_only(box)


def test_forbidden_cache(box: Sandbox) -> None:
    box.drop_privileges()
    box.same_as_bare(COMMAND)
    box.cache.chmod(0)
    box.same_as_bare(COMMAND)


@contextlib.contextmanager
def locked(box: Sandbox, kind: int) -> Iterator[None]:
    """Hold the store's lock and make no progress, as a stopped process does."""
    with (box.cache / "v1/lock").open() as lock:
        fcntl.flock(lock, kind)
        yield


def test_stopped_writer_does_not_hang_a_build(box: Sandbox) -> None:
    box.warm(COMMAND)
    with locked(box, fcntl.LOCK_EX):
        box.same_as_bare(COMMAND, timeout=20)
        box.same_as_bare(f"{COMMAND} -O2", timeout=20)
    assert box.outcome(COMMAND) == "hit"


def test_stopped_reader_neither_blocks_hits_nor_hangs_misses(box: Sandbox) -> None:
    box.same_as_bare(COMMAND)
    box.backdate("a.c")
    with locked(box, fcntl.LOCK_SH):
        box.same_as_bare(COMMAND, timeout=20)
        box.same_as_bare(f"{COMMAND} -O2", timeout=20)
    assert box.counts()["hit"] == 1


def test_hit_does_not_write_the_database(box: Sandbox) -> None:
    box.same_as_bare(COMMAND)
    before = box.read(box.cache / "v1/data.mdb")
    box.same_as_bare(COMMAND)
    assert box.read(box.cache / "v1/data.mdb") == before
    assert box.counts()["hit"] == 1


def test_store_of_another_format_is_left_alone(box: Sandbox) -> None:
    other = box.write(box.cache / "v999/data.mdb", "a later format")
    box.warm(COMMAND)
    assert other.read_text() == "a later format"
