"""A home folder on a network file system. strace makes its paths answer as one does."""

import os
import shutil
import struct
from pathlib import Path

import pytest

from support.machine import NOBODY, require_root, tool, with_mounts
from support.sandbox import SUPPRESSIONS, Sandbox
from support.sources import PLAIN

COMMAND = "gcc -c a.c"
KINDS = {
    "NFS": 0x6969,
    "CIFS": 0xFF534D42,
    "Lustre": 0xBD00BD0,
    "GPFS": 0x47504653,
    "BeeGFS": 0x19830326,
}


@pytest.fixture
def var_tmp(box: Sandbox, seccomp: None) -> Path:
    """What the sandbox's commands see as /var/tmp."""
    folder = box.root / "var-tmp"
    folder.mkdir()
    folder.chmod(0o1777)
    # The repository may be under /var/tmp.
    suppressions = shutil.copy(SUPPRESSIONS.partition("=")[2], box.root)
    box.env["ASAN_OPTIONS"] += f":suppressions={suppressions}"
    box.program = box.write(box.root / "ccshim", box.program.read_bytes(), 0o755)
    box.prefix = with_mounts(f"mount --bind {folder} /var/tmp")
    del box.env["CCSHIM_DIR"]
    box.write("a.c", PLAIN)
    return folder


def on_network(box: Sandbox, kind: str = "NFS") -> list[str | Path]:
    inject = f"inject=statfs:poke_exit=@arg2={struct.pack('<Q', KINDS[kind]).hex()}"
    folder = box.home / ".cache/ccshim/v1"
    paths = [f"-P{path}" for path in (folder if folder.exists() else box.home,)]
    return [tool("strace"), "-o", box.root / "trace", *paths, "-e", inject]


def chosen(box: Sandbox, **options) -> str:
    return box.succeed([box.program, "config"], **options).splitlines()[0]


@pytest.mark.parametrize("kind", KINDS)
def test_the_cache_is_on_a_local_disk(box: Sandbox, var_tmp: Path, kind: str) -> None:
    box.compile(COMMAND, via=on_network(box, kind))
    (folder,) = var_tmp.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    assert box.outcome(COMMAND) == "hit"
    assert not (box.home / ".cache").exists()
    line = chosen(box, via=on_network(box, kind))
    assert f"dir = /var/tmp/{folder.name} " in line and "network file system" in line
    # That would take a round trip to the server.
    assert "statfs" not in (box.root / "trace").read_text()


def test_a_local_home_and_a_chosen_folder_stay(box: Sandbox, var_tmp: Path) -> None:
    assert f"{box.home}/.cache/ccshim " in chosen(box)
    named = {"CCSHIM_DIR": str(box.home)}
    assert f"dir = {box.home} " in chosen(box, via=on_network(box), env=named)
    assert not list(var_tmp.iterdir())


@pytest.mark.parametrize(("kind", "stores"), [("BeeGFS", True), ("NFS", False)])
def test_a_chosen_folder_on_a_cluster(box: Sandbox, var_tmp: Path, kind: str, stores: bool) -> None:
    folder = box.home / ".cache/ccshim"
    (folder / "v1").mkdir(parents=True)
    box.compile(COMMAND, via=on_network(box, kind), env={"CCSHIM_DIR": str(folder)})
    assert (folder / "v1/data.mdb").exists() == stores
    assert not list(var_tmp.iterdir())


def test_entries_in_the_home_folder_still_hit(box: Sandbox, var_tmp: Path) -> None:
    box.bulky("large", 3_000_000)
    box.compile("gcc -c large.c")
    database = box.home / ".cache/ccshim/v1/data.mdb"
    before = database.read_bytes()
    box.compile(COMMAND, via=on_network(box))
    assert [box.outcome(command) for command in ("gcc -c large.c", COMMAND)] == ["hit", "hit"]
    assert database.read_bytes() == before and list(var_tmp.glob("*/v1/data.mdb"))
    said = box.ccshim("doctor", "gcc", env={"PATH": "/usr/bin:/bin"}).stdout
    assert "keeps its cache in /var/tmp/" in said and "still hit" in said
    box.ccshim("clear")
    assert box.outcome("gcc -c large.c") == "miss"


@pytest.mark.parametrize("flaw", ["owner", "mode", "link"])
def test_a_folder_that_others_control_is_not_used(box: Sandbox, var_tmp: Path, flaw: str) -> None:
    require_root()
    chosen(box, via=on_network(box))
    (folder,) = var_tmp.iterdir()
    if flaw == "owner":
        os.chown(folder, NOBODY, NOBODY)
    elif flaw == "mode":
        folder.chmod(0o777)
    else:
        folder.symlink_to(folder.rename(box.root / "elsewhere"))
    second = Path("/tmp", folder.name)
    try:
        assert f"dir = {second} " in chosen(box, via=on_network(box))
        assert second.stat().st_mode & 0o777 == 0o700
    finally:
        second.rmdir()
