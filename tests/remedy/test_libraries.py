"""By default, a link gets a part of the runtime that it lacks."""

import pytest

from remedy.samples import NEEDS_LIBM, fails_untouched, remedy_of
from support.machine import tool
from support.rules import note_after, own_lines
from support.sandbox import Sandbox

COUNTS = (
    "#include <stdatomic.h>\n_Atomic long long n;\nint main(void){return atomic_fetch_add(&n,1);}\n"
)
NEEDS_BOTH = (
    "#include <math.h>\nstruct S { char a[40]; };\n_Atomic struct S s;\n"
    "int main(int n, char **v) { struct S t = s; return t.a[0] + (cosf(n - 1) != 1); }\n"
)
ARM = "arm-linux-gnueabihf-gcc -marm -march=armv6 -mfpu=vfp"


def compile_object(box: Sandbox, text: str, compiler: str = "gcc", name: str = "a") -> None:
    box.write(f"{name}.c", text)
    box.prepare(f"{compiler} -c {name}.c", f"{name}.o")


def test_atomics_on_old_arm(box: Sandbox) -> None:
    compile_object(box, COUNTS, ARM, "count")
    assert remedy_of(box, f"{ARM} count.o") == "added -latomic"
    assert b"libatomic.so" in box.read("a.out")
    box.write("build.sh", f"{box.program} {ARM} count.o 2>{box.null_device()}\nexit\n")
    box.succeed(["sh", "build.sh"])


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_two_libraries_with_each_linker(box: Sandbox, linker: str) -> None:
    tool(f"ld.{linker}")
    compile_object(box, NEEDS_BOTH)
    change = remedy_of(box, f"gcc -fuse-ld={linker} a.o -o program")
    assert sorted(change.split()) == ["-latomic", "-lm", "added"]
    box.succeed(["./program"])


def test_a_library_that_comes_too_early(box: Sandbox) -> None:
    compile_object(box, NEEDS_LIBM)
    assert remedy_of(box, "gcc -Wl,--as-needed -lm a.o") == "added -lm"


def test_a_compile_and_link_in_one(box: Sandbox) -> None:
    box.write(
        "a.cc",
        "namespace std::experimental::filesystem { inline namespace v1 { inline namespace __cxx11 "
        "{ struct path { void _M_split_cmpts(); }; } } }\n"
        "int main() { std::experimental::filesystem::path()._M_split_cmpts(); }\n",
    )
    assert remedy_of(box, "g++ a.cc") == "added -lstdc++fs"


def test_a_library_that_is_not_installed(box: Sandbox) -> None:
    box.write("a.s", ".globl main\nmain: call _ZNSt3__14__fs10filesystem8__statusEv\n")
    box.prepare("gcc -c a.s", "a.o")
    assert "-lc++fs" in note_after(box, "gcc -z noexecstack a.o")


@pytest.mark.parametrize(
    ("flags", "more"),
    [
        ("", "int g(void);\nint h(void) { return g(); }\n"),
        ("", "int pthread_mistake(void);\nint h(void) { return pthread_mistake(); }\n"),
        ("-nostdlib -e main", ""),
    ],
    ids=["own symbol", "misspelled symbol", "no runtime"],
)
def test_other_failed_links_are_untouched(box: Sandbox, flags: str, more: str) -> None:
    compile_object(box, NEEDS_LIBM + more)
    fails_untouched(box, f"gcc {flags} a.o")


@pytest.mark.parametrize("setting", ["MEND=off", "DISABLE_RULES=missing-library"])
def test_it_can_be_turned_off(box: Sandbox, setting: str) -> None:
    compile_object(box, NEEDS_LIBM)
    name, value = setting.split("=")
    fails_untouched(box, "gcc a.o", env={f"CCSHIM_{name}": value})


@pytest.mark.parametrize(
    "script",
    [
        "cp a.c conftest.c && $CC conftest.c -o conftest",
        "$CC -c a.c -o cmTC_1.o && $CC cmTC_1.o -o cmTC_1",
        "$CC -x c - -o t <a.c",
        "$CC a.c -o t 2>$NULL",
        "$CC -c a.c -o uses_cos.o 2>$NULL && $CC uses_cos.o -o t 2>$NULL",
        "$CC -c a.c -o test.o 2>$NULL && $CC test.o 2>$NULL",
        "make -s",
        "mkdir -p .$TMPDIR && $CC -c a.c -o .$TMPDIR/cos.o && $CC ${TMPDIR#/}/cos.o -o a.out",
    ],
)
def test_a_probe_hears_no(box: Sandbox, script: str) -> None:
    box.write("a.c", NEEDS_LIBM)
    box.write(
        "Makefile", "A := $(shell $(CC) a.c 2>&1 && echo yes)\nx: ; test $(lastword $A) = yes"
    )
    box.write("outer.sh", f"{script}\nexit\n")
    env = {"CC": f"{box.program} gcc", "NULL": str(box.work / box.null_device())}
    result = box.run(["sh", "outer.sh"], env=env)
    assert result.exit != 0 and not own_lines(result)
    assert box.counts() and box.stats()["mended"] == 0
