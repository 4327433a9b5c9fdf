"""Damaged and hostile archives, and exports that cannot be written."""

import gzip
import lzma
import os
import stat
from collections.abc import Callable
from pathlib import Path

import pytest

from archive.archives import START, Blocks, export, forge, join, number, split, string, take_in
from remote.team import COMMAND, Machine
from support.machine import shell

MAIN_OUTPUT = string("a.o") + number(1) + number(0)


def refusal(machine: Machine, data: bytes, piped: bool = False) -> str:
    """Require an import to fail and to add nothing; returns the cause."""
    path = machine.write("bad.ccshim", data)
    via = shell(f'cat {path} | "$@"') if piped else ()
    result = machine.ccshim("import", "-" if piped else path, via=via)
    assert (result.exit, result.stdout) == (1, ""), result
    assert not (machine.cache / "v1/data.mdb").exists()
    (line,) = result.stderr.splitlines()
    return line.partition("standard input: " if piped else f"{path}: ")[2]


@pytest.fixture
def sound(one: Machine) -> bytes:
    one.compile(COMMAND)
    return export(one)[0].read_bytes()


def test_truncated(two: Machine, sound: bytes) -> None:
    for size in (1, len(START), len(START) + 3, 100, len(sound) - 13, len(sound) - 1):
        for piped in (False, True):
            assert refusal(two, sound[:size], piped) == f"it is cut short, after {size} bytes"


def test_any_changed_byte(two: Machine, sound: bytes) -> None:
    for at in (*range(len(START), len(sound), len(sound) // 40), len(sound) - 1):
        data = sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :]
        assert refusal(two, data).startswith(("it is damaged at byte", "it is cut short"))


def test_other_files(two: Machine, sound: bytes) -> None:
    for data, cause in [
        (b"", "it is empty"),
        (b"x" + sound, "not an archive"),
        (gzip.compress(sound), "packed with gzip"),
        (lzma.compress(sound), "packed with xz"),
        (sound.replace(b"1\n", b"2\n", 1), "newer ccshim"),
        (sound.replace(b"\n", b"\r\n"), "line endings"),
        (sound + b"\n", "follows its end"),
        (START + b"E\xff\xff\xff\xff", "too large"),
    ]:
        assert cause in refusal(two, data)
    assert "No such file" in two.ccshim("import", "absent").stderr
    assert "Is a directory" in two.ccshim("import", ".").stderr
    endless = two.ccshim("import", "-", via=shell('yes | "$@"'))
    assert "not an archive" in endless.stderr


def change(kind: bytes, edit: Callable[[bytes], bytes]) -> Callable[[Blocks], Blocks]:
    return lambda blocks: [(k, edit(plain) if k == kind else plain) for k, plain in blocks]


def test_forged_with_sound_checksums(two: Machine, sound: bytes) -> None:
    for edit, cause in [
        (change(b"B", lambda plain: plain[:-1] + b"!"), "output is missing or has been changed"),
        (lambda blocks: blocks[1:], "output is missing"),
        (change(b"B", lambda _: bytes(1 << 20)), "piece of an output is malformed"),
        (lambda blocks: [(b"C", b"stray"), *blocks], "piece of an output is malformed"),
        (change(b"E", lambda plain: plain[:-1]), "entry is malformed"),
        (change(b"E", lambda plain: plain * 257), "too many entries"),
        (change(b"E", lambda _: bytes(65 << 20)), "too large"),
        (change(b"P", lambda plain: plain[1:]), "peaks are malformed"),
        (lambda blocks: [(b"?", b"what"), *blocks], "unknown kind"),
    ]:
        assert cause in refusal(two, join(edit(split(sound))))


@pytest.mark.parametrize("kind", ["write", "remove", "make a folder"])
def test_an_entry_keeps_to_the_steps_outputs(one: Machine, two: Machine, kind: str) -> None:
    one.compile(COMMAND)
    profile = two.write(two.home / ".profile", "mine")
    two.symlink("a.link", profile)
    source, path = two.read("a.c"), export(one)[0]
    original = path.read_bytes()
    for target in (str(profile), "../home/.profile", "../a.escaped", "a.c", "v.h", "a.link", "b.o"):
        effect = (
            string(target) + number(0) + number(["write", "remove", "make a folder"].index(kind))
        )
        path.write_bytes(original)
        forge(path, lambda content, effect=effect: content.replace(MAIN_OUTPUT, effect, 1))
        two.ccshim("clear")
        assert take_in(two, path) == "Imported 1 entry."
        two.expect("miss")
        assert "would write outside the step's own outputs" in two.why()
    assert (profile.read_text(), two.read("a.c")) == ("mine", source)
    assert not two.exists("../a.escaped")


def test_an_entry_cannot_drop_its_mark(one: Machine, two: Machine) -> None:
    one.compile(COMMAND)
    path, _ = export(one)
    effect = string("../a.escaped") + number(0) + number(0)
    forge(path, lambda content: content.lstrip(b"\xff").replace(MAIN_OUTPUT, effect, 1))
    take_in(two, path)
    two.expect("miss")
    assert not two.exists("../a.escaped")


def test_a_forged_side_output_shows_that_forging_works(one: Machine, two: Machine) -> None:
    one.compile(COMMAND)
    path, _ = export(one)
    forge(path, lambda c: c.replace(MAIN_OUTPUT, string("a.dwo") + number(0) + number(0), 1))
    take_in(two, path)
    two.compile(COMMAND)
    assert two.read("a.dwo") == one.read("a.o")


def test_a_failed_export_keeps_the_old_archive(one: Machine) -> None:
    one.bulky("large", 600_000)
    one.compile("gcc -c large.c")
    old = one.write("kept/old.ccshim", "the old archive", 0o600)
    result = one.ccshim("export", old, via=shell('ulimit -f 100; exec "$@"'))
    assert result.exit == 1 and "File too large" in result.stderr
    assert (os.listdir(old.parent), old.read_text()) == ([old.name], "the old archive")
    one.symlink("link", old)
    assert one.ccshim("export", "link").exit == 0
    assert old.read_bytes().startswith(START) and stat.S_IMODE(old.stat().st_mode) == 0o600


def test_places_that_take_no_archive(one: Machine) -> None:
    one.compile(COMMAND)
    for name, cause in [
        ("absent/a.ccshim", "No such file"),
        (".", "Is a directory"),
        (one.cache / "v1/data.mdb", "the cache's own files"),
    ]:
        result = one.ccshim("export", name)
        assert result.exit == 1 and cause in result.stderr
    terminal = one.ccshim("export", "-", columns=80, via=shell('exec "$@" >&2'))
    assert terminal.exit == 1 and "terminal" in terminal.stderr
    device = one.null_device()
    assert one.ccshim("export", device).exit == 0
    assert Path(one.work, device).is_char_device()
    one.expect("hit")


def test_a_damaged_entry_is_left_out(one: Machine, two: Machine) -> None:
    one.bulky("large", 300_000)
    one.compile_at_once(["gcc -c large.c", COMMAND])
    database = one.cache / "v1/data.mdb"
    database.write_bytes(
        database.read_bytes().replace(one.read("large.bin")[200_000:][:16], bytes(16))
    )
    said = one.succeed([one.program, "export", "a.ccshim"])
    assert "Exported 1 entry" in said and "damaged or too large: 1" in said
    take_in(two, one.work / "a.ccshim")
    two.expect("hit")


def test_bad_usage(one: Machine) -> None:
    for arguments in ("export", "export a b", "export a --since", "import --since 1h a", "seed a"):
        result = one.ccshim(*arguments.split())
        assert result.exit == 2 and f"usage: ccshim {arguments.split()[0]}" in result.stderr
    assert not one.exists("a")
