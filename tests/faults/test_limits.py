"""Up to the limits of docs/limits.md a step is cached in bounded memory; past one, bypassed."""

import hashlib
import os
import re
import time

import pytest

from support.machine import TESTS, is_sanitized, tool
from support.sandbox import Sandbox
from support.sources import PLAIN

pytestmark = pytest.mark.usefixtures("seccomp")

MEGABYTE = 1 << 20
LONG = [pytest.mark.long, pytest.mark.slow]


def assert_bypassed(box: Sandbox, command: str, reason: str, cause: str) -> None:
    assert box.outcome(command) == "bypass"
    assert box.bypass_reasons() == [reason]
    assert cause in box.why()
    assert f"`{reason}`" in (TESTS.parent / "docs/limits.md").read_text()


def peak_memory(box: Sandbox, *argv: str) -> int:
    """Of the largest process. GNU time is used, since a child inherits its spawner's peak."""
    record = box.root / "peak"
    box.succeed([tool("time"), "--format=%M", f"--output={record}", *argv], timeout=600)
    return 0 if is_sanitized() else 1024 * int(record.read_text())


def nest(box: Sandbox, depth: int) -> None:
    for level in range(1, depth):
        box.write(f"r{level}", f"@r{level + 1}\n")
    box.write(f"r{depth}", "-O2\n")


def test_response_file_nesting(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    nest(box, 64)
    box.warm("gcc -c a.c @r1")
    nest(box, 65)
    assert_bypassed(box, "gcc -c a.c @r1", "response_file_limit", "64 deep")


def test_response_file_that_names_itself(box: Sandbox, cc: str) -> None:
    box.write("a.c", PLAIN)
    box.write("loop", "@loop\n")
    assert box.outcome("$CC -c a.c @loop", fails=True) == "bypass"
    assert box.bypass_reasons() == ["response_file_limit"]


def test_number_of_response_files(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.write("flag", "-O2\n")
    box.write("many", "@flag\n" * 999)
    box.warm("gcc -c a.c @many")
    assert_bypassed(box, "gcc -c a.c @many @flag", "response_file_limit", "1,000 of them")


def test_size_of_response_files(box: Sandbox) -> None:
    box.script("cc", "echo ran")
    with (box.root / "huge").open("w") as huge:
        huge.truncate(129 * MEGABYTE)
    assert_bypassed(box, "./cc -c a.c @../huge", "response_file_limit", "128 MiB")
    assert peak_memory(box, *box.launched("./cc -c a.c @../huge")) < 16 * MEGABYTE


def test_number_of_arguments(box: Sandbox) -> None:
    box.script("cc", 'wc -w < "${1#@}"')
    box.write("words", "a " * 1_000_001)
    assert_bypassed(box, "./cc @words", "too_many_arguments", "a million")
    assert peak_memory(box, *box.launched("./cc @words")) < 64 * MEGABYTE


def test_size_of_outputs(box: Sandbox) -> None:
    box.script("cc", "truncate -s 5G one two")
    box.compile("./cc -c a.c")
    assert [(box.work / name).stat().st_size for name in ("one", "two")] == [5 << 30] * 2
    assert box.bypass_reasons() == ["output_too_large"]
    assert box.stats()["size_bytes"] == 0


@pytest.mark.long
@pytest.mark.slow
def test_number_of_paths(box: Sandbox) -> None:
    box.script("cc", "i=0; while [ $i -le 1000000 ]; do [ -e no$i ]; i=$((i + 1)); done; echo $i")
    assert box.compile("./cc -c a.c", timeout=600) == "1000001\n"
    assert box.bypass_reasons() == ["too_many_facts"]


def test_very_many_folders_are_cached_as_typed(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.write("folders", "".join(f"-I{box.root}/none{n}/include\n" for n in range(4001)))
    box.warm("clang -c a.c @folders")
    assert box.outcome("clang -c a.c @folders -o b.o") == "miss"


def test_very_many_macros(box: Sandbox) -> None:
    box.write("a.c", "int value = M19999;\n")
    box.write("macros", "".join(f"-DM{n}={n}\n" for n in range(20_000)))
    box.warm("clang -c a.c @macros")
    assert box.outcome("clang -c a.c @macros -DUNUSED") == "hit"


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize("objects", [500, 100_000])
def test_link_with_100000_arguments(box: Sandbox, objects: int) -> None:
    """lld, since gold runs out of mappings."""
    tool("ld.lld")
    for status in (3, 4):
        box.write(f"main{status}.c", f"int main(void) {{ return {status}; }}\n")
    box.write("empty.c", "")
    box.prepare("gcc -c main3.c main4.c empty.c")
    empty = box.read("empty.o")
    for number in range(objects):
        (box.work / f"{number}.o").write_bytes(empty)
    words = [f"{n}.o" if n < objects else f"-Wl,--defsym,s{n}={n}" for n in range(100_000)]
    box.write("words", "\n".join(words))
    command = "clang -fuse-ld=lld main.o @words -o program"

    box.write("main.o", box.read("main3.o"))
    box.prepare(command)
    expected = box.read("program")
    for _ in range(2):
        box.remove("program")
        peak = peak_memory(box, *box.launched(command))
        assert box.read("program") == expected
    assert box.counts() == {"miss": 1, "hit": 1}
    assert peak < 150 * MEGABYTE
    box.write("main.o", box.read("main4.o"))
    box.compile(command, timeout=600)
    assert box.run(["./program"]).exit == 4


def digest(box: Sandbox, name: str) -> str:
    with (box.work / name).open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


@pytest.mark.slow
@pytest.mark.parametrize("megabytes", [96, pytest.param(1024, marks=LONG)])
def test_large_output_takes_little_memory(box: Sandbox, megabytes: int) -> None:
    """The compiler is a stand-in, so that the largest process is ccshim."""
    with (box.root / "noise").open("wb") as noise:
        for _ in range(megabytes):
            noise.write(os.urandom(MEGABYTE))
    box.script("cc", "cat ../noise > a.o")
    for _ in range(2):
        box.remove("a.o")
        assert peak_memory(box, *box.launched("./cc -c a.c -o a.o")) < 24 * MEGABYTE
        assert digest(box, "a.o") == digest(box, "../noise")
    assert box.counts() == {"miss": 1, "hit": 1}
    assert peak_memory(box, str(box.program), "verify") < 64 * MEGABYTE

    # A file in memory would not count towards the peak.
    calls = box.root / "calls"
    box.succeed([tool("strace"), "-y", "-s0", "--trace=write", "-o", calls, box.program, "verify"])
    writes = re.findall(r"^write\(\d+<(.*?)>.* = (\d+)$", calls.read_text(), re.M)
    assert writes
    assert sum(int(size) for file, size in writes if "memfd:" in file) < MEGABYTE


@pytest.mark.long
@pytest.mark.slow
def test_5000_headers_in_500_folders(box: Sandbox) -> None:
    """The compiler tries over a million paths."""
    for number in range(5000):
        box.write(f"inc{number % 500}/h{number}.h", f"int v{number} = 1;\n")
    box.write("a.c", "".join(f"#include <h{number}.h>\n" for number in range(5000)))
    box.write("folders", "".join(f"-Iinc{number}\n" for number in range(500)))
    time.sleep(0.1)
    box.warm("gcc -MD -c a.c @folders", timeout=600)
    box.write("inc7/h4999.h", "int v4999 = 2;\n")
    assert box.outcome("gcc -MD -c a.c @folders", timeout=600) == "miss"
