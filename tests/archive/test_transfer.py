"""An imported entry hits wherever that is sound, and nowhere else."""

import os
import re
import shutil
from pathlib import Path

import pytest

from archive.archives import carry, export, split, take_in
from fallback.attempts import CRASHES_CLANG, announcement, attempts, recover
from remote.team import COMMAND, Machine
from support.machine import CCSHIM, tool
from support.sources import BROKEN, CALLS_F, MAIN, WARNS

LOADER_CACHE = Path("/etc/ld.so.cache")


@pytest.mark.parametrize(
    "command",
    [
        "gcc -c a.c",
        "clang -MD -c a.c",
        "gcc -I$WORK -MD -MF $WORK/a.d -c $WORK/a.c -o $WORK/b.o",
        "gcc -Wall -c warns.c",
        "gcc -c broken.c",
        "gcc a.c main.c -o program",
        "gcc main.c -labsent -o unlinked",
        "gcc -c large.c",
    ],
)
def test_a_fresh_machine_hits(one: Machine, two: Machine, command: str) -> None:
    for machine in (one, two):
        machine.write("warns.c", WARNS)
        machine.write("broken.c", BROKEN)
        machine.write("main.c", CALLS_F)
        machine.bulky("large", 3_000_000 if "large" in command else 1)
    one.expect("miss", command, fails=None)
    assert carry(one, two) == "Imported 1 entry."
    two.expect("hit", command, fails=None)
    two.expect("hit", command, fails=None)
    assert two.ccshim("verify").exit == 0


def test_the_compiler_observer(one: Machine, two: Machine) -> None:
    one.env["CCSHIM_OBSERVER"] = two.env["CCSHIM_OBSERVER"] = "compiler"
    one.expect("miss")
    assert carry(one, two) == "Imported 1 entry."
    two.expect("hit")


def test_fixed_names(one: Machine, two: Machine) -> None:
    one.env["CCSHIM_RELOCATE"] = two.env["CCSHIM_RELOCATE"] = "on"
    command = "gcc -g -gsplit-dwarf -c $WORK/a.c -o $WORK/a.o"
    one.compile(command)
    carry(one, two)
    two.compile(command)
    assert two.outcomes() == ["hit"]
    assert two.exists("a.dwo") and bytes(one.work) not in two.read("a.o")


def test_what_holds_the_checkout_misses_in_another(one: Machine, two: Machine) -> None:
    one.expect("miss", "gcc -g -c a.c")
    carry(one, two)
    two.expect("miss", "gcc -g -c a.c")


def test_a_changed_header_misses_and_is_named(one: Machine, two: Machine) -> None:
    one.expect("miss")
    carry(one, two)
    two.mount(two.substitute(LOADER_CACHE, LOADER_CACHE.read_bytes() + bytes(64)))
    two.define("v.h", 2)
    two.expect("miss")
    assert "v.h" in two.why() and "ld.so.cache" not in two.why()


def test_a_header_with_the_same_path_size_and_time(one: Machine) -> None:
    header = one.work / "v.h"
    one.expect("miss")
    path, _ = export(one)
    before = header.stat()
    one.define("v.h", 2)
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert header.stat().st_size == before.st_size
    one.ccshim("clear")
    take_in(one, path)
    one.expect("miss")


def test_another_processor(one: Machine, two: Machine) -> None:
    commands = [COMMAND, f"{COMMAND} -mtune=native"]
    for command in commands:
        one.expect("miss", command)
    carry(one, two)
    cpuinfo = Path("/proc/cpuinfo")
    two.mount(two.substitute(cpuinfo, b"model name : another\n" + cpuinfo.read_bytes()))
    assert [two.how(command) for command in commands] == ["hit", "miss"]


def test_a_header_that_shadows_another_misses(one: Machine, two: Machine) -> None:
    for machine in (one, two):
        machine.mkdir("first")
    one.expect("miss", "gcc -Ifirst -c a.c")
    carry(one, two)
    two.expect("hit", "gcc -Ifirst -c a.c")
    two.write("first/stdio.h", "int shadow = 1;\n")
    two.expect("miss", "gcc -Ifirst -c a.c")


def test_an_archive_has_no_stamps_or_inodes(one: Machine) -> None:
    def facts_of_a_fresh_build() -> bytes:
        one.ccshim("clear")
        for name in ("a.c", "v.h"):
            content = one.read(name)
            (one.work / name).rename(one.work / f"{name}.{len(one.outcomes())}")
            one.write(name, content)
        one.compile("gcc -S a.c")
        one.remove("a.s")
        (plain,) = (p for kind, p in split(export(one)[0].read_bytes()) if kind == b"E")
        return re.search(rb"a\.c\0.{32,64}v\.h\0.{32}", plain, re.DOTALL)[0]

    one.compile(COMMAND)
    assert facts_of_a_fresh_build() == facts_of_a_fresh_build()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_other_libraries_in_the_loaders_cache(one: Machine, two: Machine, compiler: str) -> None:
    one.cc = two.cc = compiler
    one.expect("miss")
    carry(one, two)
    two.mount(two.substitute(LOADER_CACHE, LOADER_CACHE.read_bytes() + bytes(64)))
    two.expect("hit")
    two.expect("hit")
    two.define("v.h", 2)
    two.expect("miss")


def test_the_compilers_own_library_in_the_loaders_cache(one: Machine, two: Machine) -> None:
    one.expect("miss")
    carry(one, two)
    cache = LOADER_CACHE.read_bytes()
    library = re.search(rb"/[\w/-]+/libmpfr\.so\.\d+\0", cache)[0]
    elsewhere = cache.replace(library, b"/" + b"x" * 3 + library[4:])
    two.mount(two.substitute(LOADER_CACHE, elsewhere))
    two.expect("miss")


def test_another_compiler_at_the_same_path(one: Machine, two: Machine) -> None:
    one.expect("miss")
    carry(one, two)
    cc1 = Path(two.prepare("gcc -print-prog-name=cc1"))
    two.mount(two.substitute(cc1, cc1.read_bytes() + b"patched"))
    two.expect("miss")


def test_a_gpu_toolkit_that_only_one_machine_has(one: Machine, two: Machine) -> None:
    one.cc = two.cc = "clang"
    one.expect("miss")
    carry(one, two)
    two.script("bin/ptxas", ":")
    two.expect("hit", env=two.path_with("bin"))


@pytest.mark.parametrize(
    ("theirs", "ours"), [({"LANG": "C.UTF-8"}, {}), ({}, {"LANG": "C.UTF-8", "LC_ALL": "C.UTF-8"})]
)
def test_another_locale(one: Machine, two: Machine, theirs: dict, ours: dict) -> None:
    commands = [COMMAND, "gcc -I$WORK -c $WORK/a.c", "gcc -Wall -c warns.c"]
    for machine, locale in ((one, theirs), (two, ours)):
        machine.write("warns.c", WARNS)
        machine.env |= locale | {"LIBRARY_PATH": "/lib", "CPATH": "/usr/include"}
    for command in commands:
        one.compile(command)
    carry(one, two)
    # A warning's quotation marks depend on the locale.
    assert [two.how(command) for command in commands] == ["hit", "hit", "miss"]


def test_a_known_crash_is_not_repeated(one: Machine, two: Machine) -> None:
    for machine in (one, two):
        machine.env["CCSHIM_FALLBACK"] = "gcc"
        machine.write("a.c", CRASHES_CLANG + MAIN)
    line = recover(one, "clang -c a.c")
    carry(one, two)
    result = two.run(two.launched("clang -c a.c"))
    assert (announcement(result), two.outcomes()) == (line, ["hit"])
    two.remove("a.o")
    assert attempts(two, "clang -c a.c")[1] == []


def test_peaks_travel(one: Machine, two: Machine) -> None:
    def peaks(machine: Machine) -> set[bytes]:
        (plain,) = (p for kind, p in split(export(machine)[0].read_bytes()) if kind == b"P")
        return {plain[at : at + 56] for at in range(0, len(plain), 56)}

    one.expect("miss")
    two.env["CCSHIM_MAX_SIZE"] = "64M"
    carry(one, two)
    assert peaks(one) and peaks(two) == peaks(one)


def test_importing_again_changes_nothing(one: Machine, two: Machine) -> None:
    one.compile_at_once(one.sources(3))
    assert carry(one, two) == "Imported 3 entries."
    before = two.read(two.cache / "v1/data.mdb")
    for target in (two, one):
        assert carry(one, target) == "Imported 0 entries; 3 were there already."
    assert carry(two, one) == "Imported 0 entries; 3 were there already."
    assert two.read(two.cache / "v1/data.mdb") == before


def test_an_archive_of_imported_entries(one: Machine, two: Machine) -> None:
    one.expect("miss")
    carry(one, two)
    shutil.rmtree(one.cache)
    carry(two, one)
    one.mount(one.substitute(LOADER_CACHE, LOADER_CACHE.read_bytes() + bytes(64)))
    one.expect("hit")


def test_inputs_that_are_gone_do_not_matter(one: Machine, two: Machine) -> None:
    one.expect("miss")
    one.remove("a.c", "v.h")
    carry(one, two)
    two.expect("hit")


def test_a_pipe(one: Machine, two: Machine) -> None:
    for machine in (one, two):
        machine.bulky("large", 500_000)
    one.expect("miss", "gcc -c large.c")
    writer = one.start([one.program, "export", "-"])
    reader = two.start([two.program, "import", "-"], stdin=writer.stdout)
    assert two.finish(reader).stdout == "Imported 1 entry.\n"
    assert one.finish(writer).stderr.startswith("Exported 1 entry to standard output")
    two.expect("hit", "gcc -c large.c")
    assert not list(two.cache.glob("v1/import*"))


def test_the_first_release(one: Machine, two: Machine, first_release: Path) -> None:
    one.program = first_release
    one.compile(COMMAND)
    one.program = CCSHIM
    assert export(one, "--since", "1h")[1] == 1
    carry(one, two)
    two.expect("hit")
    # It would not check where an imported entry writes, so it must not find one.
    two.program = first_release
    assert two.outcome(COMMAND) == "miss"


@pytest.mark.slow
def test_nvcc_and_its_stages(one: Machine) -> None:
    tool("nvcc")
    source = "__global__ void k(int *p) { *p = 1; }\nint host() { return %d; }\n"
    one.write("k.cu", source % 1)
    one.compile("nvcc -c k.cu")
    path, _ = export(one)
    shutil.rmtree(one.cache)
    take_in(one, path)
    one.compile("nvcc -c k.cu")
    one.write("k.cu", source % 2)
    one.compile("nvcc -c k.cu")
    assert one.outcomes() == ["miss", "hit", "miss"]
    assert one.stats()["stage_hits"]
