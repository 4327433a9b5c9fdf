"""A build hears once of each flag that a rule drops."""

import pytest

from support.rules import configure, notices
from support.sandbox import Sandbox

COMPILER = "clang-16 --target=aarch64-linux-gnu -Werror -mavx2"
NOTICE = (
    "ccshim: rule arm64-x86-flags dropped -mavx2: These name x86 instruction sets and processors"
)
BUILDS = {
    "make": "make -sB -j4",
    "ninja": "sh -c 'rm -f *.o; exec ninja -j4'",
    "script": "sh build.sh",
}


@pytest.fixture(autouse=True)
def project(box: Sandbox) -> None:
    box.env["CC"] = compiler = f"{box.program} {COMPILER}"
    for name in "abcd":
        box.write(f"{name}.c", f"int {name}(int x) {{ return x + 1; }}\n")
    box.write(
        "Makefile", "all: a.o b.o more\nmore: ; $(MAKE) c.o d.o && true\n%.o: %.c; $(CC) -c $<\n"
    )
    edges = "".join(f"build {name}.o: cc {name}.c\n" for name in "abcd")
    box.write("build.ninja", f"rule cc\n  command = {compiler} -c $in\n{edges}")
    box.write("build.sh", "for name in a b c d; do ($CC -c $name.c; exit) & done\nwait\n")


def heard(box: Sandbox, command: str) -> list[str]:
    result = box.run(box.split(command))
    assert result.exit == 0, result
    return notices(result.stdout + result.stderr)


@pytest.mark.parametrize("command", BUILDS.values(), ids=BUILDS)
def test_each_build_hears_once(box: Sandbox, command: str) -> None:
    assert [heard(box, command) for _ in range(2)] == [[NOTICE], [NOTICE]]
    assert box.counts() == {"miss": 4, "hit": 4}


@pytest.mark.parametrize("cache", ["off", "read-only"])
def test_it_needs_no_cache_to_write_to(box: Sandbox, cache: str) -> None:
    box.env["CCSHIM_CACHE"] = cache
    assert heard(box, BUILDS["make"]) == [NOTICE]


def test_a_later_flag_is_named_too(box: Sandbox) -> None:
    configure(box, "[rule calm]\ndrop = -Wall -DID=*\n")
    box.write("build.sh", "$CC -c a.c -DID=1\n$CC -c b.c -DID=2 -mfma\n$CC -c c.c -Wall\nexit\n")
    assert [line.split(": ")[1] for line in heard(box, "sh build.sh")] == [
        "rule calm dropped -DID=1",
        "rule arm64-x86-flags dropped -mavx2",
        "rule arm64-x86-flags dropped -mfma",
        "rule calm dropped -Wall",
    ]


def test_it_is_no_part_of_the_stored_result(box: Sandbox) -> None:
    assert heard(box, BUILDS["make"]) == [NOTICE]
    assert box.outcome(f"{COMPILER.removesuffix(' -mavx2')} -c a.c -o again.o") == "hit"
