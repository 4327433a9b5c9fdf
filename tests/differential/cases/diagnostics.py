"""Diagnostics and failures."""

from differential.harness import GCC_AND_CLANG, Hit, Play, case
from differential.patterns import (
    build_across_contents,
    build_across_header_edit,
    build_across_variable,
    build_each,
)
from support.machine import shell
from support.sources import BROKEN, FALLS_THROUGH, INCLUDES_V, PLAIN, WARNS


@case(Hit.ALWAYS, GCC_AND_CLANG)
def warnings_replayed(p: Play) -> None:
    """Preprocessor and compiler warnings come back once each, in order."""
    p.write("a.c", "#warning early\n" + WARNS)
    p.build("$CC -Wall -c a.c")
    p.build("$CC -Wall -Werror -c a.c", fails=True)


@case(Hit.OBSERVED)
def include_trace(p: Play) -> None:
    """-H lists the headers on stderr."""
    p.define("v.h", 1)
    build_each(p, INCLUDES_V, "gcc -H -c a.c")


@case(Hit.ALWAYS)
def colour_flags(p: Play) -> None:
    """Colour follows -fdiagnostics-color."""
    flags = ("", "-fdiagnostics-color=always", "-fdiagnostics-color=never")
    build_each(p, WARNS, *(f"gcc -Wall {flag} -c a.c" for flag in flags))


@case(Hit.OBSERVED, GCC_AND_CLANG)
def colour_terminal(p: Play) -> None:
    """Colour follows whether stderr is a terminal."""
    p.write("a.c", WARNS)
    for columns in (0, 80):
        p.build("$CC -Wall -c a.c", env={"TERM": "xterm", "GCC_URLS": "no"}, columns=columns)


@case(Hit.ALWAYS)
def unknown_flag_probe(p: Play) -> None:
    """A flag the compiler rejects is still rejected once the source is cached."""
    build_each(p, PLAIN, "gcc -c a.c")
    p.build("gcc -fcolor-diagnostics -c a.c", fails=True)


@case(Hit.ALWAYS)
def unused_flag_warning(p: Play) -> None:
    """Linker flags on a compile draw clang's warning."""
    build_each(p, PLAIN, "clang -c a.c", "clang -Lnowhere -c a.c")


@case(Hit.ALWAYS)
def locale_quotes(p: Play) -> None:
    """Quotation marks in diagnostics follow the locale."""
    p.write("a.c", WARNS)
    build_across_variable(p, "gcc -Wall -c a.c", "LC_ALL", "C", "C.UTF-8")


@case(Hit.ALWAYS)
def comment_decides_error(p: Play) -> None:
    """Editing only a comment turns on -Werror=implicit-fallthrough."""
    command = "gcc -Werror=implicit-fallthrough -c a.c"
    build_each(p, FALLS_THROUGH % "fall through", command)
    p.write("a.c", FALLS_THROUGH % "nothing here")
    p.build(command, fails=True)


@case(Hit.ALWAYS, GCC_AND_CLANG)
def comment_quoted_in_warning(p: Play) -> None:
    """A warning quotes the current text of its line."""
    contents = (f"{WARNS.rstrip()} /* {word} */\n" for word in ("old", "newer"))
    build_across_contents(p, "$CC -Wall -c a.c", "a.c", *contents)


@case(Hit.ALWAYS)
def comment_moves_lines(p: Play) -> None:
    """A new comment moves the line numbers in warnings and debug information."""
    build_across_contents(p, "gcc -g -Wall -c a.c", "a.c", WARNS, "/* new */\n" + WARNS)


@case(Hit.ALWAYS)
def unused_macro_in_debug(p: Play) -> None:
    """-g3 records a macro that nothing expands."""
    p.write("a.c", '#include "v.h"\n' + PLAIN)
    build_across_header_edit(p, "gcc -g3 -c a.c")


@case(Hit.ALWAYS)
def failure_then_fix(p: Play) -> None:
    """A compile fails for a missing header, which then appears."""
    p.write("a.c", INCLUDES_V)
    p.build("gcc -MD -c a.c", fails=True)
    p.define("v.h", 1)
    p.build("gcc -MD -c a.c")


@case(Hit.OPTIONAL)
def failure_stale_output(p: Play) -> None:
    """A failing compile keeps or removes the old outputs as the compiler would."""
    for compiler in ("gcc", "clang"):
        for broken in (BROKEN, '#include "absent.h"\n'):
            p.write("a.o", "old")
            p.write("a.d", "old")
            p.write("a.c", broken)
            p.build_once(f"{compiler} -MD -c a.c", fails=True)


@case(Hit.ALWAYS, GCC_AND_CLANG)
def warnings_beyond_pipe_buffer(p: Play) -> None:
    """More diagnostics than a pipe or a terminal holds."""
    p.write("a.c", "".join(f"#warning {n} {'x' * 200}\n" for n in range(400)) + PLAIN)
    p.build("$CC -c a.c")
    p.build("$CC -c a.c", columns=80)


@case(Hit.OBSERVED)
def both_streams_large(p: Play) -> None:
    """stdout and stderr both overflow their pipes."""
    p.write("a.c", "".join(f'#warning {n} {"x" * 200}\n"{"y" * 200}"\n' for n in range(400)))
    p.build("gcc -E a.c")


@case(Hit.OPTIONAL)
def streams_share_a_file(p: Play) -> None:
    """With 2>&1, stdout and stderr keep their order."""
    p.script("bin/cc", "echo one; echo two >&2; echo three; echo four >&2; echo object > a.o")
    p.write("a.c", PLAIN)
    p.build("bin/cc -c a.c")
    p.build("bin/cc -c a.c", via=shell('"$@" 2>&1'))


@case(Hit.OBSERVED)
def warning_with_odd_bytes(p: Play) -> None:
    """A diagnostic quotes a line with NUL and invalid UTF-8."""
    p.write("a.c", b'#warning \xff\0\x1b[0m\nchar s[] = "\0";\n')
    p.build("gcc -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def warning_names_include_spelling(p: Play) -> None:
    """A warning spells a header's path as -I did."""
    p.write("inc/v.h", "#warning here\n#define V 1\n")
    folders = ("inc", "./inc", "inc/", "$WORK/inc")
    build_each(p, INCLUDES_V, *(f"$CC -I{folder} -c a.c" for folder in folders))


@case(Hit.OPTIONAL)
def warning_quotes_other_file(p: Play) -> None:
    """After #line, gcc quotes a file that the preprocessor never read."""
    p.write("a.c", '#line 1 "grammar.y"\n' + WARNS)
    contents = (f"the {word} text of a rule in the grammar\n" for word in ("old", "new"))
    build_across_contents(p, "gcc -Wall -c a.c", "grammar.y", *contents)


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def commands_shown(p: Play) -> None:
    """-### prints the command, so its spelling and its output's name show."""
    flags = ("-Ia -o x.o", "-I a -o y.o", "-Ia -DUNUSED -o x.o")
    build_each(p, PLAIN, *(f"$CC -### -pipe -c a.c {flag}" for flag in flags))


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def questions_to_the_driver(p: Play) -> None:
    """Calls that compile nothing."""
    for flags in ("--version", "-v", "-dumpmachine", "-print-search-dirs", "-print-file-name=x"):
        p.build(f"$CC {flags}")
    p.build("$CC -dM -E -x c -", stdin="")


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def malformed_commands(p: Play) -> None:
    """The compiler, not the launcher, reports a malformed command."""
    p.write("b.c", PLAIN)
    build_each(p, PLAIN, "$CC -c a.c")
    for flags in ("-o", "-I", "-D", "-MD -MF", "-x", "-MF deps", "''", "b.c -o x.o", "absent.c"):
        p.build_once(f"$CC -c a.c {flags}", fails=None)
    p.build("$CC", fails=True)
