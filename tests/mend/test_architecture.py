"""Flags and libraries that were meant for another architecture, or for another compiler."""

import re

import pytest

from mend.darwin import Darwin
from support.rules import mend, note_after, rejected
from support.sandbox import Sandbox
from support.sources import CALLS_F, MAIN, PLAIN

ARM64_TARGETS = ["arm64-apple-macos11", "aarch64-linux-gnu"]
X86_FLAGS = [
    "-march=haswell",
    "-march=x86-64-v3",
    "-march=native",
    "-mtune=haswell",
    "-mfpmath=sse",
    "-mavx -Werror",
    "-msse4.2 -mavx2 -mfma -mpopcnt -Werror",
]
ARM64 = r"(?i)\b(arm64|aarch64)\b"
ARM32 = r"(?i)\barm(32|v7\w*)?\b"
X86_64 = r"(?i)\bx86.64\b"


@pytest.fixture(autouse=True)
def sources(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.write("main.c", CALLS_F)


def assert_names(note: str, file: str, *architectures: str) -> None:
    assert file in note
    for pattern in architectures:
        assert re.search(pattern, note), note


def assert_compiles_as(box: Sandbox, broken: str, correct: str) -> None:
    box.prepare(f"{correct} -c a.c -o expected.o")
    # clang lets -march=native pass on a processor that is newer than it is.
    if "=native" not in broken:
        rejected(box, f"{broken} -c a.c")
    mend(box, f"{broken} -c a.c")
    assert box.read("a.o") == box.read("expected.o")


@pytest.mark.parametrize("target", ARM64_TARGETS)
@pytest.mark.parametrize("flags", X86_FLAGS)
def test_x86_flags_are_dropped_for_arm64(box: Sandbox, target: str, flags: str) -> None:
    compiler = f"clang-16 --target={target} -O2"
    assert_compiles_as(box, f"{compiler} {flags}", compiler)


def test_the_target_may_come_from_the_compilers_name(box: Sandbox) -> None:
    box.symlink("bin/aarch64-linux-gnu-clang", box.prepare("which clang-16"))
    compiler = "bin/aarch64-linux-gnu-clang"
    assert_compiles_as(box, f"{compiler} -march=haswell", compiler)


def test_the_target_may_come_from_a_script(box: Sandbox) -> None:
    box.script("cross-cc", 'exec clang-16 --target=arm64-apple-macos11 "$@"')
    assert_compiles_as(box, "./cross-cc -march=haswell", "./cross-cc")


def test_a_replaced_compiler_is_probed_again(box: Sandbox) -> None:
    box.write("a.c", "#if defined __x86_64__ && !defined __AVX2__\n#error no AVX2\n#endif\n")
    box.script("cc", 'exec clang-16 --target=aarch64-linux-gnu "$@"')
    mend(box, "./cc -march=haswell -c a.c")
    box.remove("a.o")
    box.script("cc", 'exec clang-16 --target=x86_64-linux-gnu "$@"')
    box.same_as_bare("./cc -march=haswell -c a.c")


def test_x86_flags_stay_on_x86(box: Sandbox, cc: str) -> None:
    box.warm("$CC -O2 -march=haswell -mavx2 -mfpmath=sse -c a.c")
    assert box.stats()["mended"] == 0


@pytest.mark.parametrize("flag", ["-fno-canonical-system-headers", "-pass-exit-codes"])
def test_gccs_driver_flags_are_dropped_for_clang_only(box: Sandbox, flag: str) -> None:
    box.warm(f"gcc {flag} -c a.c")
    assert box.stats()["mended"] == 0
    assert_compiles_as(box, f"clang {flag}", "clang")


def test_static_libgcc_stays_where_clang_supports_it(box: Sandbox) -> None:
    box.write("a.c", MAIN)
    box.same_as_bare("clang a.c -static-libgcc -o app")
    assert box.stats()["mended"] == 0


@pytest.mark.parametrize(
    "command",
    ["gcc -mfpu=neon", "gcc -mfloat-abi=hard", "gcc -march=armv7-a", "clang -march=armv8-a"],
)
def test_arm_flags_on_x86_are_kept_and_explained(box: Sandbox, command: str) -> None:
    note = note_after(box, f"{command} -c a.c")
    assert "x86" in note and "arm" in note.lower()
    assert box.stats()["mended"] == 0


def test_arm_flags_stay_on_arm(box: Sandbox) -> None:
    box.warm("arm-linux-gnueabihf-gcc -march=armv7-a -mfpu=neon -mfloat-abi=hard -c a.c")
    assert box.stats()["mended"] == 0


def test_x86_intrinsics_on_arm64_are_explained(box: Sandbox) -> None:
    box.write("a.c", "#include <immintrin.h>\n")
    compiler = "clang-16 --target=aarch64-linux-gnu -ffreestanding -ferror-limit=1"
    assert "x86" in note_after(box, f"{compiler} -mavx2 -c a.c", bare=f"{compiler} -c a.c")


@pytest.mark.parametrize("library", ["wrong/libf.so", "-Lwrong -Lright -lf"])
def test_an_arm64_library_in_an_arm32_link_is_named(box: Sandbox, library: str) -> None:
    box.mkdir("wrong", "right")
    shared = "-shared -nostdlib a.c -o"
    box.prepare(f"clang-16 --target=aarch64-linux-gnu -fuse-ld=lld {shared} wrong/libf.so")
    box.prepare(f"arm-linux-gnueabihf-gcc {shared} right/libf.so")
    box.prepare("arm-linux-gnueabihf-gcc -c main.c", "main.o", "wrong/libf.so", "right/libf.so")
    note = note_after(box, f"arm-linux-gnueabihf-gcc main.o {library} -o app")
    assert_names(note, "wrong/libf.so", ARM64, ARM32)


@pytest.mark.parametrize(
    ("argument", "file"), [("a.o", "a.o"), ("libf.a", "libf.a"), ("-L. -lf", "libf.a")]
)
def test_an_arm64_file_in_an_x86_link_is_named(box: Sandbox, argument: str, file: str) -> None:
    box.prepare("clang-16 --target=aarch64-linux-gnu -c a.c", "a.o")
    box.prepare("llvm-ar rcs libf.a a.o", "libf.a")
    box.prepare("gcc -c main.c", "main.o")
    assert_names(note_after(box, f"gcc main.o {argument} -o app"), file, ARM64, X86_64)


# lld 16 links a dylib of any architecture without complaint.
@pytest.mark.parametrize(
    ("linker", "file"), [("ld64", "libf.dylib"), ("ld64", "libf.a"), ("lld", "libf.a")]
)
@pytest.mark.parametrize(("arch", "wrong"), [("arm64", "x86_64"), ("x86_64", "arm64")])
def test_a_mach_o_library_of_the_other_architecture_is_named(
    box: Sandbox, arch: str, wrong: str, linker: str, file: str
) -> None:
    darwin, other = Darwin(box, arch, linker), Darwin(box, wrong, linker)
    if file.endswith(".a"):
        other.archive(file, "f")
    else:
        other.dylib("f")
    darwin.object("caller", CALLS_F)
    note = note_after(box, f"{darwin.ld} caller.o -L. -lf -o app")
    assert_names(note, file, ARM64, X86_64)


def test_an_ordinary_link_error_gets_no_note(box: Sandbox, cc: str) -> None:
    box.prepare("$CC -c main.c", "main.o")
    box.same_as_bare("$CC main.o -lm -o app", fails=True)
