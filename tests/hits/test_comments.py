"""A comment edit hits beside a warning, a precompiled header or clang's checksums, unless it can
reach one of them."""

import pytest

from support.sandbox import Sandbox

pytestmark = pytest.mark.usefixtures("seccomp")

DECLARES = "int g(void); /* %s */\n"
WARNS = "int w(void) { int unused; return 0; } /* %s */\n"
DEFINES = "int d(void) { return 1; } /* %s */\n"
GUARDED = "#ifndef V_H\n#define V_H\nenum { V = 1 }; /* %s */\n#endif\n"
PRECOMPILE = {
    "gcc": ("gcc -x c-header p.h", "-include p.h -Winvalid-pch"),
    "clang": ("clang -Xclang -fno-pch-timestamp -x c-header p.h -o p.pch", "-include-pch p.pch"),
}


def after_edit(box: Sandbox, command: str, text: str, name: str = "v.h") -> str:
    box.write(name, text % "old")
    box.same_as_bare(command)
    box.write(name, text % "a longer one")
    return box.outcome(command, fails=None)


@pytest.mark.parametrize("flags", ["-Wall -MD", "-Wall -gdwarf-5 -fdiagnostics-color"])
def test_in_a_header_that_nothing_names(box: Sandbox, cc: str, flags: str) -> None:
    box.write("a.c", '#include "v.h"\n' + WARNS)
    assert after_edit(box, f"$CC {flags} -c a.c", DECLARES) == "hit", box.why()


@pytest.mark.parametrize("source", ["// %s\n" + WARNS % "x", WARNS % "x" + "/*\n * %s\n */\n"])
def test_on_its_own_line_in_a_source_that_warns(box: Sandbox, source: str) -> None:
    assert after_edit(box, "gcc -Wall -g -c a.c", source, "a.c") == "hit", box.why()


@pytest.mark.parametrize("flags", ["", "-fno-diagnostics-show-line-numbers"])
def test_among_the_quoted_lines_of_a_source(box: Sandbox, flags: str) -> None:
    source = "void f(int x) {\n    x\n    // %s\n    == 1;\n}\n"
    assert after_edit(box, f"g++ -Wall {flags} -c a.c", source, "a.c") == "miss"


def test_added_to_the_quoted_line_of_a_source(box: Sandbox, cc: str) -> None:
    for comment in ("", " // new", "  "):
        box.write("a.c", f"int w(void) {{ int unused; return 0; }}{comment}\n")
        assert box.outcome("$CC -Wall -c a.c") == "miss"


@pytest.mark.parametrize("first_line", ["", '#line 1 "a.c"\n'])
def test_on_a_quoted_line(box: Sandbox, first_line: str) -> None:
    box.write("a.c", '#include "v.h"\n')
    assert after_edit(box, "clang -Wall -c a.c", first_line + WARNS) == "miss"


@pytest.mark.parametrize("flags", ["", "-gz", "-gsplit-dwarf", "-S", "-fdebug-prefix-map=./v.=w."])
def test_in_a_header_with_a_checksum(box: Sandbox, flags: str) -> None:
    box.write("a.c", '#include "v.h"\n')
    assert after_edit(box, f"clang -gdwarf-5 {flags} -c a.c", DEFINES) == "miss"


def test_beside_a_precompiled_header(box: Sandbox, cc: str) -> None:
    make, use = PRECOMPILE[cc]
    box.write("p.h", "enum { P = 1 };\n")
    box.write("a.c", '#include "v.h"\nint p = P;\n')
    box.prepare(make)
    assert after_edit(box, f"$CC {use} -c a.c", DECLARES) == "hit", box.why()


@pytest.mark.parametrize(
    ("compiler", "header"), [("gcc", "#pragma once\nenum { V }; /* %s */\n"), ("clang", GUARDED)]
)
def test_in_a_header_that_was_precompiled(box: Sandbox, compiler: str, header: str) -> None:
    """The compiler sees that the header is no longer the same, and fails."""
    make, use = PRECOMPILE[compiler]
    box.write("v.h", header % "old")
    box.write("p.h", '#include "v.h"\n')
    box.write("a.c", '#include "v.h"\nint v = V;\n')
    box.prepare(make)
    box.same_as_bare(f"{compiler} {use} -c a.c")
    box.write("v.h", header % "a longer one")
    box.same_as_bare(f"{compiler} {use} -c a.c", fails=True)
