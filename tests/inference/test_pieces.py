"""Names that macros put together, so that no file has them whole. None may give a wrong hit, and
code that only has the pieces must not pay for them."""

import time

import pytest

from inference.calls import TESTS_FOR, runs_of
from support.sandbox import Sandbox
from support.sources import PLAIN

pytestmark = pytest.mark.usefixtures("infer")

JOIN = "#define K(a, b) a##b\n#define J(a, b) K(a, b)\n#define S(x) #x\n#define T(x) S(x)\n"


def write(box: Sandbox, system: str, source: str) -> str:
    """`system` goes into a header of the compiler's own. Returns the flags for finding that."""
    box.write("root/usr/include/s.h", f"{JOIN}{system}\n")
    box.write("a.c", f"#include <s.h>\n{source}\n")
    return "--sysroot=root -w -c a.c"


@pytest.mark.parametrize(
    ("system", "test"),
    [
        ("", 'J(J(__ha, s_i), J(ncl, ude))("o.h")'),
        ("#define U(x) J(J(J(_, _), J(h, J(a, s))), J(_, x))", 'U(include)("o.h")'),
        ("#define HAS(x) __has_include(x)\n#define C(x) J(J(H, A), x)", 'C(S)("o.h")'),
        ("#define ASK2(x) __has_include(x)", 'J(J(A, S), J(K, __GNUC_MINOR__))("o.h")'),
        ("", 'J(__has_include_, next)("o.h")'),
        # Only a name that is pasted leads to the pieces.
        ("#define P(x) P_##x\n#define P_1 J(J(__ha, s_i), J(ncl, ude))", 'P(1)("o.h")'),
        ("#define ID(x) x\n#define dir inc", "ID(__has_include(<dir/o.h>))"),
        ("#define HAS(x) __has_include(x)", "HAS(<_LP64/o.h>)"),
    ],
)
def test_a_probe(box: Sandbox, system: str, test: str) -> None:
    box.bypassed(f"clang -I. {write(box, system, TESTS_FOR.format(test))}")
    assert box.bypass_reasons() == ["not_a_plain_compile"]


def test_a_probe_in_a_line_directive(box: Sandbox) -> None:
    box.write("a.c", '#line __has_include("o.h")\nint line = __LINE__;\n')
    box.warm("gcc -w -c a.c")
    box.write("o.h", "")
    box.warm("gcc -w -c a.c")


@pytest.mark.parametrize(
    ("system", "source"),
    [
        ("#define U(x) J(__, J(x, __))", "int c = sizeof U(DATE);"),
        ("#define U(x) J(J(__D, x), E__)", "int c = sizeof U(AT);"),
        ("int c = sizeof J(J(__, D), J(J(A, T), J(E, __)));", ""),
        ("#define P(x) P_##x\n#define P_1 J(__DA, TE__)", "int c = sizeof P(1);"),
        ("#define OPEN K(", "int c = sizeof OPEN __DA, TE__);"),
        ("", "int c = sizeof J(__DA /* ); */\n#if 0\n);\n#endif\n, TE__);"),
        ("#define E(x)", "int c = sizeof J(E(')') __DA, E(\");\") TE__);"),
        ("#define E(x)", 'int c = sizeof J(__DA, E(R"x(");)x") TE__);'),
        ("#define NOW __DATE__", '_Pragma("message(NOW)")'),
        ("#define \\u00e9 __DATE__", "int c = sizeof \u00e9;"),
        ("#define const", "int c = sizeof J(__DA, const TE__);"),
    ],
)
def test_a_time_macro(box: Sandbox, system: str, source: str) -> None:
    box.bypassed(f"gcc {write(box, system, source)}")
    assert box.bypass_reasons() == ["reads_clock"]


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("clang -c a.c", "#pragma mark in /*\nint c = sizeof NOW; /* a */"),
        ("gcc -E -x assembler-with-cpp a.c", "$NOW"),
        ("gcc -E -x assembler-with-cpp a.c", "# NOW"),
        ("gcc -std=c89 -E a.c", "#define LATER // NOW\nLATER"),
    ],
)
def test_a_time_macro_in_one_dialect(box: Sandbox, command: str, source: str) -> None:
    box.write("a.c", f"#define NOW __DATE__\n{source}\n")
    box.bypassed(command)
    assert box.bypass_reasons() == ["reads_clock"]


@pytest.mark.parametrize(
    ("system", "source"),
    [
        ("#define ASM(x) __asm__(x)", r'ASM(".inc" "bin \"data\"");'),
        ('#define ASM(x) __asm__(".inc" x)', r'ASM("bin \"data\"");'),
        ("#define ASM(x) __asm__(T(x))", 'ASM(.J(inc, bin) "data");'),
        ("#define E\n#define N J(inc, bin)", 'J(__as, m__)(T(E.N "data"));'),
        ('#define E\n#define N J(inc, bin)\n#define M T(E.N "data")', "J(__as, m__)(M);"),
        (r'__asm__("." T(J(inc, bin)) " \"data\"");', ""),
        ("#define ASM(x) __asm__(x)", r'ASM(".\151ncbin \"data\"");'),
    ],
)
def test_a_file_that_the_assembler_reads(box: Sandbox, cc: str, system: str, source: str) -> None:
    flags = write(box, system, source)
    for data in ("one", "two"):
        box.write("data", data)
        box.warm(f"{cc} {flags}")


@pytest.mark.parametrize(
    ("compiler", "name", "source"),
    [
        ("gcc", "a.c", r'int x __attribute__((section(".x\n.inc" "bin \"data\" #"))) = 1;'),
        ("gcc", "a.c", r'__asm__(".irp a,.inc\n\\a\\()bin \"data\"\n.endr");'),
        ("gcc", "a.s", '.macro m a b\n\\a\\b "data"\n.endm\nm .inc, bin'),
        ("gcc", "a.s", '.macro m a b c\n\\a\\b\\c "data"\n.endm\nm ., inc, bin'),
        ("gcc", "a.s", '.altmacro\n.macro m name\n.incbin "name"\n.endm\nm data'),
        ("clang --target=arm64-apple-macos11", "a.s", '.macro m\n.incbin "$0"\n.endm\nm data'),
    ],
)
def test_assembly_that_hides_a_file(box: Sandbox, compiler: str, name: str, source: str) -> None:
    box.write("data", "one")
    box.write(name, source + "\n")
    box.bypassed(f"{compiler} -c {name}")
    assert box.bypass_reasons() == ["not_a_plain_compile"]


def test_a_pragma_that_compares_dates(box: Sandbox, cc: str) -> None:
    box.write("o.h", "", mtime=1_600_000_000)
    system = "#define P(x) _Pragma(#x)\n#define X(x) P(x)\n#define D dependency"
    box.bypassed(f"{cc} " + write(box, system, 'X(GCC D "o.h")'))
    box.warm(f"{cc} " + write(box, system, "int J(my_, D);"))


@pytest.mark.parametrize(
    ("pragma", "macro"),
    [('optimize("O2")', "__OPTIMIZE__"), ('optimize("Os")', "__OPTIMIZE_SIZE__")],
)
def test_a_pragma_that_only_the_compile_obeys(box: Sandbox, pragma: str, macro: str) -> None:
    box.write("a.c", f"#pragma GCC {pragma}\n#ifdef {macro}\nint c = sizeof __DATE__;\n#endif\n")
    box.bypassed("gcc -c a.c")


@pytest.mark.parametrize(
    ("making", "using"), [("-DNOW=__DATE__", ""), ("-isystem inc", "-MMD -isystem inc")]
)
def test_a_macro_that_only_clangs_precompiled_header_shows(
    box: Sandbox, making: str, using: str
) -> None:
    box.write("inc/s.h", "#define NOW __DATE__\n")
    box.write("p.h", "#include <s.h>\n" * bool(using))
    box.write("a.c", "int c = sizeof NOW;\n")
    box.write("b.c", PLAIN)
    box.prepare(f"clang {making} -x c-header p.h -o p.pch", "p.pch")
    box.warm(f"clang {using} -include-pch p.pch -c b.c")
    box.bypassed(f"clang {using} -include-pch p.pch -c a.c")
    assert box.bypass_reasons() == ["reads_clock"]


def test_pieces_that_never_meet_cost_no_second_run(box: Sandbox) -> None:
    letters = sorted(set("hasincludebTIMEDA_"))
    uses = "".join(f"int J({x}, 1), f{x}(int {x});\n#define USE{x} J(0, {x})\n" for x in letters)
    system = '#define NOW __TIME__\n#define ASM(x) __asm__(x)\n#define DOT "."'
    command = "gcc " + write(box, system, f'{uses}ASM("" "");\n#if J(0, 1)\n#endif')
    box.write("b.c", PLAIN)
    time.sleep(0.02)
    box.compile(command.replace("a.c", "b.c"))
    assert runs_of(box, command) == ["ccshim", "gcc", "cc1", "as"]
    assert runs_of(box, command) == ["ccshim"]
