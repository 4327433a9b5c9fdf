"""Spellings of one command share an entry."""

from collections.abc import Sequence

import pytest

from support.sandbox import Sandbox
from support.sources import INCLUDES_V

pytestmark = pytest.mark.usefixtures("seccomp")


@pytest.fixture(autouse=True)
def sources(box: Sandbox) -> None:
    box.write("a.c", "#include <stddef.h>\nint n = N + 0;\n" + INCLUDES_V)
    box.define("inc/v.h", 1)
    box.write("pre.h", "int pre;\n")
    box.write("flags", "-O1 @nested\n")
    box.write("nested", "'-fPIC'\n")
    box.mkdir("out")


def assert_shared(box: Sandbox, *variants: str) -> None:
    for flags in variants:
        box.same_as_bare(f"$CC -Iinc -DN=1 -c a.c {flags}")
        assert box.counts().get("miss") == 1, f"`{flags}`: {box.why()}"
    assert box.counts() == {"miss": 1, "hit": len(variants) - 1}


@pytest.mark.parametrize(
    "variants",
    [
        ("-Iout", "-I out"),
        ("-DN=1", "-D N=1"),
        ("-UM", "-U M"),
        ("-isystemout -iquoteout -idirafterout", "-isystem out -iquote out -idirafter out"),
        ("-includepre.h", "-include pre.h"),
        ("--sysroot=/", "--sysroot /"),
        ("-O1 -fPIC", "@flags", "-O1 @nested"),
        ("-O2 -Wall -fPIC -std=c11", "-std=c11 -fPIC -Wall -O2", "-Wall -std=c11 -O2 -fPIC"),
        ("-Iout -UM -O2", "-UM -O2 -Iout"),
        ("", "-o b.o", "-oout/c.obj", "-o $WORK/out/d.o"),
        ("-g", "-g -o out/b.o"),
        ("-Wall -Wmissing-prototypes", "-Wall -Wmissing-prototypes -o b.o"),
        ("-MD", "-MD -o out/b.o", "-MD -MF deps", "-MD -MFout/deps -o c.o"),
        (
            "-MD -MT a.o",
            "-MD -MTother",
            f"-MD -MT {'long' * 17}",
            "-MD -MT x -MT y",
            "-MD -MQ 'a$b'",
        ),
        ("-MMD -MP -o a.o", "-MMD -MP -o 'b c.o'", "-MP -MMD -MT out/x.o -MF out/x.d -o out/x.o"),
        ("-MD -frandom-seed=a.o -o a.o", "-MD -frandom-seed=out/b.o -o out/b.o"),
    ],
    ids=lambda variants: str(variants[-1][:40]),
)
def test_spellings_share_an_entry(box: Sandbox, cc: str, variants: Sequence[str]) -> None:
    assert_shared(box, *variants)


def test_place_of_the_source(box: Sandbox, cc: str) -> None:
    box.same_as_bare("$CC -Iinc -DN -c a.c -o a.o")
    assert box.outcome("$CC a.c -o a.o -c -DN -Iinc") == "hit"


def test_dependency_file_wraps_as_the_compiler_does(box: Sandbox, cc: str) -> None:
    """Every target length across the compilers' line width."""
    assert_shared(box, *(f"-MD -MP -MT {'t' * length}" for length in (1, *range(52, 80), 200)))


def test_bazel_command(box: Sandbox, cc: str) -> None:
    box.write("a.cc", "#include <cstddef>\nnamespace { int g() { return 1; } }\nint n = g();\n")
    for name in ("one", "two"):
        box.write(
            "params",
            "-U_FORTIFY_SOURCE\n-fstack-protector\n-Wall\n-fno-omit-frame-pointer\n-std=c++14\n"
            f"-MD\n-MF\nout/{name}.d\n-frandom-seed=out/{name}.o\n-fPIC\n-iquote\n.\n"
            '-Wno-builtin-macro-redefined\n-D__DATE__=\\"redacted\\"\n'
            f"-c\na.cc\n-o\nout/{name}.o\n",
        )
        box.same_as_bare("$CC @params", env={"PWD": "/proc/self/cwd"})
    assert box.counts() == {"miss": 1, "hit": 1}
