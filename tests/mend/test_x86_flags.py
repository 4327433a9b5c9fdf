"""x86 flags given to a compiler for any other architecture."""

import re

import pytest

from mend.option_lists import SOURCE, accepted, dropped, find, listed, sampled
from support.rules import explain, fired, mend, rejected
from support.sandbox import Sandbox

ARM_GCC = "arm-linux-gnueabihf-gcc"
MACHINES = ["riscv64", "powerpc64le", "s390x", "mips64el", "loongarch64"]
TRIPLES = ["arm-linux-gnueabihf", *(f"{machine}-linux-gnu" for machine in MACHINES)]
CLANGS = [f"clang-16 -Werror --target={triple}" for triple in TRIPLES]
FLAGS = "-msse2 -msse4.2 -mavx2 -mno-avx512f -mfpmath=sse -march=x86-64-v2 -fcf-protection"


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("a.c", SOURCE)


@pytest.mark.parametrize("compiler", [ARM_GCC, *CLANGS])
def test_the_object_is_that_without_them(box: Sandbox, compiler: str) -> None:
    box.prepare(f"{compiler} -O2 -c a.c -o expected.o")
    rejected(box, f"{compiler} -O2 {FLAGS} -c a.c")
    mend(box, f"{compiler} -O2 {FLAGS} -c a.c")
    assert box.read("a.o") == box.read("expected.o")


@pytest.mark.parametrize(
    ("compiler", "own"),
    [
        (ARM_GCC, "-march=armv7-a+fp -mtune=cortex-a9 -mcpu=cortex-a9 -mfpu=neon"),
        (CLANGS[0], "-march=armv7-a -mfpmath=vfp -mtune=generic -momit-leaf-frame-pointer"),
        (CLANGS[1], "-m64 -march=rv64gc -mtune=generic"),
        (CLANGS[2], "-m64 -mtune=power9 -mvsx"),
        (CLANGS[3], "-m64 -march=z14 -mtune=z15"),
    ],
)
def test_the_architectures_own_flags_stay(box: Sandbox, compiler: str, own: str) -> None:
    box.prepare(f"{compiler} {own} -c a.c")
    assert not fired(box, f"{compiler} {own} -c a.c")
    assert dropped(box, compiler, [*own.split(), "-mgfni"]) == ["-mgfni"]


def test_a_flag_that_another_makes_valid_stays(box: Sandbox) -> None:
    """RISC-V has a shadow stack too, given the extension."""
    compiler = f"{find('clang-21')} --target=riscv64-linux-gnu -menable-experimental-extensions"
    flags = ["-march=rv64gc_zicfiss1p0", "-fcf-protection=return"]
    box.same_as_bare(f"{compiler} {' '.join(flags)} -c a.c")
    assert box.stats()["mended"] == 0
    others = ["-mtune=haswell", "-mtune=native"]
    assert dropped(box, compiler, [*flags, *others]) == others
    assert dropped(box, compiler, flags[1:]) == flags[1:]


@pytest.mark.parametrize("first", ["-march=native", "-march=haswell"])
def test_a_flag_that_a_later_one_overrides_stays(box: Sandbox, first: str) -> None:
    box.same_as_bare(f"{ARM_GCC} {first} -march=armv7-a+fp -c a.c")
    assert box.stats()["mended"] == 0


@pytest.mark.parametrize("flag", ["-m64", "-mregparm=3", "-mms-bitfields", "-mlong-double-80"])
def test_flags_that_choose_an_abi_stay(box: Sandbox, flag: str) -> None:
    box.same_as_bare(f"{ARM_GCC} {flag} -c a.c", fails=True)


def test_an_instruction_set_that_an_x86_compiler_lacks_stays(box: Sandbox) -> None:
    box.same_as_bare("clang-14 -mavxvnniint8 -c a.c", fails=True)


def test_a_universal_build_keeps_them_for_x86(box: Sandbox) -> None:
    compiler = f"{find('clang-21')} --target=arm64-apple-macos11 -arch arm64 -arch x86_64"
    after = explain(box, f"{compiler} -fsyntax-only a.c -march=sierraforest")["after"]
    assert after[-2:] == ["-Xarch_x86_64", "-march=sierraforest"]
    box.succeed(after)


@pytest.mark.parametrize(
    ("compiler", "stride"), sampled([*CLANGS[1:4], "aarch64-linux-gnu-gcc", ARM_GCC])
)
def test_gccs_list(box: Sandbox, compiler: str, stride: int) -> None:
    flags = [f for f in listed(box, "gcc-15", "-m") if f not in ("-m16", "-m32", "-m64")]
    gone = dropped(box, compiler, flags[::stride])
    assert gone and not accepted(box, compiler, gone)
    assert not dropped(box, compiler, flags, "conftest.c")
    # Those that the newest processors turn on are instruction sets.
    described = box.succeed([find("gcc-15"), "-Q", "--help=target", "-march=diamondrapids"])
    plain = box.succeed([find("gcc-15"), "-Q", "--help=target"])
    on, usual = (set(re.findall(r"(-m\S+)\s+\[enabled", text)) for text in (described, plain))
    sets = sorted(flag for flag in on - usual if not flag.startswith("-mno-"))[::stride]
    assert sets and dropped(box, compiler, sets) == sets
