"""Dependency files."""

from differential.harness import GCC_AND_CLANG, Hit, Play, case
from differential.patterns import build_across_contents, build_across_header_edit, build_each
from support.sources import INCLUDES_V, PLAIN


@case(Hit.ALWAYS, GCC_AND_CLANG)
def dep_output_name(p: Play) -> None:
    """-MD follows -o for both its target and its own name."""
    p.mkdir("out")
    build_each(p, PLAIN, *(f"$CC -MD -c a.c {o}" for o in ("", "-o b.o", "-o out/c.x.obj")))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def dep_line_wrapping(p: Play) -> None:
    """A longer target moves the line breaks in a dependency file."""
    p.define("v.h", 1)
    build_each(p, INCLUDES_V, *(f"$CC -MD -c a.c -o {'n' * size}.o" for size in (1, 60)))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def dep_targets(p: Play) -> None:
    """-MT, -MQ and -MP shape the dependency file."""
    p.define("v.h", 1)
    flags = ("-MT 'x$y'", "-MQ 'x$y'", "-MT one -MT two", "-MP")
    build_each(p, INCLUDES_V, *(f"$CC -MMD -MF deps {flag} -c a.c" for flag in flags))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def dep_through_wp(p: Play) -> None:
    """-Wp,-MD,file with different object and dependency names."""
    build_each(p, PLAIN, *(f"$CC -Wp,-MD,{n}.d -c a.c -o {n}.o" for n in "xy"))


@case(Hit.ALWAYS)
def dep_system_header_edit(p: Play) -> None:
    """A system header that -MMD leaves out is edited."""
    p.write("a.c", INCLUDES_V)
    build_across_header_edit(p, "gcc -MMD -isystem sys -c a.c", "sys/v.h")


@case(Hit.ALWAYS)
def dep_header_dropped(p: Play) -> None:
    """An empty header stops being included."""
    p.write("a.c", INCLUDES_V)
    p.write("empty.h", "")
    contents = ('#define V 1\n#include "empty.h"\n', "#define V 1\n\n")
    build_across_contents(p, "gcc -MD -c a.c", "v.h", *contents)


@case(Hit.OBSERVED)
def dep_to_stdout(p: Play) -> None:
    """-MF - prints the dependencies."""
    build_each(p, PLAIN, "gcc -MD -MF - -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def dep_target_needs_escaping(p: Play) -> None:
    """The default target is quoted for make, and loses a leading ./ with gcc."""
    names = ("a.o", "'b c.o'", "'d$e.o'", "'f#g.o'", "./h.o", "'i:j.o'", "'k\\ l.o'")
    build_each(p, PLAIN, *(f"$CC -MD -MF deps -c a.c -o {name}" for name in names))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def dep_target_order(p: Play) -> None:
    """gcc puts -MT targets before -MQ ones; clang keeps their order."""
    flags = ("-MT a", "-MQ 'q$' -MT t", "-MT t -MQ 'q$'", "-MT 'x y'", "-MT ./z", "-MT 'a: b'")
    build_each(p, PLAIN, *(f"$CC -MD {flag} -c a.c" for flag in flags))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def dep_target_named_like_header(p: Play) -> None:
    """The old target's text also occurs among the prerequisites."""
    p.write("a.o.h", "\n")
    flags = ("-MT a.o", "-MT b.o", "-MT a.o.h", "-MT a.c")
    build_each(p, '#include "a.o.h"\n' + PLAIN, *(f"$CC -MMD -MP {f} -c a.c" for f in flags))


@case(Hit.OBSERVED, GCC_AND_CLANG)
def dep_header_needs_escaping(p: Play) -> None:
    """Escaped prerequisites are wrapped by their length before or after escaping."""
    names = [f"long name with $ and # number {n}.h" for n in range(4)]
    for name in names:
        p.write(name, "\n")
    source = "".join(f'#include "{name}"\n' for name in names) + PLAIN
    build_each(p, source, *(f"$CC -MMD -MP -c a.c -o {'n' * n}.o" for n in (1, 22, 27, 32, 70)))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def dep_kind(p: Play) -> None:
    """A dependency file is asked for only after the object was cached, and then another kind."""
    flags = ("", "-MD", "-MMD", "-MD -MMD", "-MMD -MD", "")
    build_each(p, "#include <stddef.h>\n" + PLAIN, *(f"$CC {flag} -c a.c" for flag in flags))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def dep_file_named_twice(p: Play) -> None:
    """The last name given for the dependency file counts."""
    flags = ("-MF x.d", "-MF x.d -MF y.d", "-MF y.d -MF x.d", "-Wp,-MD,w.d")
    build_each(p, PLAIN, *(f"$CC -MD {flag} -c a.c" for flag in flags))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def dep_directory_missing(p: Play) -> None:
    """A cached dependency file is asked for in a directory that does not exist."""
    build_each(p, PLAIN, "$CC -MD -MF a.d -c a.c")
    p.build("$CC -MD -MF absent/a.d -c a.c", fails=True)


@case(Hit.OBSERVED, GCC_AND_CLANG)
def dep_only(p: Play) -> None:
    """-M and -MM print the rule, and -MG lists a header until it is generated."""
    build_each(p, INCLUDES_V, "$CC -Iinc -MM -MG a.c")
    p.define("inc/v.h", 1)
    for flags in ("-MM -MG", "-M", "-MM -o deps", "-MM -MT x -MF deps"):
        p.build(f"$CC -Iinc {flags} a.c")


@case(Hit.OPTIONAL)
def dep_by_variable(p: Play) -> None:
    """DEPENDENCIES_OUTPUT and SUNPRO_DEPENDENCIES append to a file."""
    p.define("v.h", 1)
    build_each(p, INCLUDES_V, "gcc -c a.c")
    for name in ("DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"):
        for output in ("a.o", "a.o", "b.o"):
            p.build_once(f"gcc -c a.c -o {output}", env={name: "deps"})
