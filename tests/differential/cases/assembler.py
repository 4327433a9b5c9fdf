"""Files that the assembler reads."""

from differential.harness import GCC_AND_CLANG, Hit, Play, case
from differential.patterns import build_across_contents, build_across_header_edit
from support.sources import PLAIN


@case(Hit.OBSERVED, GCC_AND_CLANG)
def incbin_inline(p: Play) -> None:
    """Data pulled in by .incbin in inline assembly changes."""
    p.write("a.c", '__asm__(".incbin \\"blob\\"");\n')
    build_across_contents(p, "$CC -c a.c", "blob", "one", "three")


@case(Hit.OBSERVED)
def incbin_assembly_file(p: Play) -> None:
    """Data pulled in by .incbin in a .S file changes."""
    p.write("a.S", '.incbin "blob"\n')
    build_across_contents(p, "gcc -c a.S", "blob", "one", "three")


@case(Hit.OBSERVED, GCC_AND_CLANG)
def asm_include_inline(p: Play) -> None:
    """A file pulled in by .include in inline assembly changes."""
    p.write("a.c", '__asm__(".include \\"part.inc\\"");\n')
    build_across_contents(p, "$CC -c a.c", "part.inc", ".byte 1\n", ".byte 22\n")


@case(Hit.OBSERVED, GCC_AND_CLANG)
def incbin_disguised(p: Play) -> None:
    """The directive is split, escaped or in upper case, so that a search for it finds nothing."""
    for directive in ('.inc" "bin', r".\x69ncbin", ".INCBIN"):
        p.write("a.c", f'__asm__("{directive} \\"blob\\"");\n')
        build_across_contents(p, "$CC -c a.c", "blob", "one", "three")


@case(Hit.OBSERVED)
def incbin_shadowed(p: Play) -> None:
    """Data appears earlier on the assembler's include path."""
    p.write("a.s", '.incbin "blob"\n')
    p.write("two/blob", "two")
    p.build("gcc -Wa,-Ione,-Itwo -c a.s")
    p.write("one/blob", "one")
    p.build("gcc -Wa,-Ione,-Itwo -c a.s")


@case(Hit.OBSERVED, GCC_AND_CLANG)
def assembly_header(p: Play) -> None:
    """A header of a .S file is edited."""
    p.write("a.S", '#include "v.h"\n.byte V\n')
    build_across_header_edit(p, "$CC -MD -c a.S")


@case(Hit.OBSERVED)
def assembler_response_file(p: Play) -> None:
    """A response file that only the assembler reads changes."""
    p.write("a.c", PLAIN)
    contents = ("--defsym mark=1\n", "--defsym mark=22\n")
    build_across_contents(p, "gcc -Wa,@as.rsp -c a.c", "as.rsp", *contents)
