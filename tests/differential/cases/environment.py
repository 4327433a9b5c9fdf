"""Environment, time and place."""

from differential.harness import GCC_AND_CLANG, Hit, Play, case
from differential.patterns import build_across_contents, build_across_variable, build_each
from support.sources import BRANCHES, INCLUDES_V, NAMES_FILE, PLAIN, USES_V
from support.workspace import OLD_TIME


@case(Hit.ALWAYS)
def include_path_variables(p: Play) -> None:
    """CPATH and C_INCLUDE_PATH select other headers."""
    p.write("a.c", INCLUDES_V)
    p.define("one/v.h", 1)
    p.define("two/v.h", 2)
    for name in ("CPATH", "C_INCLUDE_PATH"):
        build_across_variable(p, "gcc -c a.c", name, "one", "two")


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def source_date_epoch(p: Play) -> None:
    """SOURCE_DATE_EPOCH drives __DATE__."""
    p.write("a.c", "char d[] = __DATE__;\n")
    build_across_variable(p, "$CC -c a.c", "SOURCE_DATE_EPOCH", "0", "1000000000")


@case(Hit.OPTIONAL)
def time_macro(p: Play) -> None:
    """__TIME__ follows the clock."""
    p.write("a.c", "char t[] = __TIME__;\n")
    p.build_by_clock("gcc -c a.c")
    p.build_by_clock("gcc -c a.c")


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def time_macro_pasted(p: Play) -> None:
    """__TIME__ built by token pasting follows the clock."""
    p.write("a.c", "#define JOIN(a, b) a##b\nchar t[] = JOIN(__TI, ME__);\n")
    p.build_by_clock("$CC -c a.c")
    p.build_by_clock("$CC -c a.c")


@case(Hit.OPTIONAL)
def timestamp_macro(p: Play) -> None:
    """__TIMESTAMP__ follows the mtime of an otherwise unchanged source."""
    source = "char t[] = __TIMESTAMP__;\n"
    build_across_contents(p, "gcc -c a.c", "a.c", source, source)


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def timestamp_macro_pasted(p: Play) -> None:
    """__TIMESTAMP__ built by token pasting follows the mtime."""
    source = "#define JOIN(a, b) a##b\nchar t[] = JOIN(__TIME, STAMP__);\n"
    build_across_contents(p, "$CC -c a.c", "a.c", source, source)


@case(Hit.ALWAYS, GCC_AND_CLANG)
def debug_two_directories(p: Play) -> None:
    """-g records the directory each copy of a source was compiled in."""
    for directory in ("one", "two"):
        p.write(f"{directory}/a.c", PLAIN)
        p.build("$CC -g -c a.c", cwd=directory)


@case(Hit.ALWAYS)
def prefix_map(p: Play) -> None:
    """The replacement in -fdebug-prefix-map changes."""
    build_each(p, PLAIN, *(f"gcc -g -fdebug-prefix-map=$WORK=/{n} -c a.c" for n in "xy"))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def file_macro(p: Play) -> None:
    """__FILE__ follows the spelling of the source path."""
    names = ("a.c", "./a.c", p.work / "a.c")
    build_each(p, NAMES_FILE, *(f"$CC -c {name}" for name in names))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def two_checkouts(p: Play) -> None:
    """Two trees with absolute paths differ only in a header."""
    for value, tree in enumerate(("one", "two")):
        p.write(f"{tree}/a.c", INCLUDES_V)
        p.define(f"{tree}/inc/v.h", value, OLD_TIME)
        p.build(f"$CC -I{p.work / tree}/inc -MD -c {p.work / tree}/a.c", cwd=tree)


@case(Hit.ALWAYS)
def recorded_switches(p: Play) -> None:
    """-frecord-gcc-switches sees no flag that the launcher added."""
    build_each(p, PLAIN, "gcc -g -frecord-gcc-switches -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def cxx_include_path_variable(p: Play) -> None:
    """CPLUS_INCLUDE_PATH selects other headers."""
    p.write("a.cc", INCLUDES_V)
    p.define("one/v.h", 1)
    p.define("two/v.h", 2)
    build_across_variable(p, "$CXX -c a.cc", "CPLUS_INCLUDE_PATH", "one", "two")


@case(Hit.ALWAYS)
def empty_path_element(p: Play) -> None:
    """An empty element of CPATH means the working directory."""
    p.write("a.c", "#if __has_include(<opt.h>)\nint yes;\n#endif\nint n;\n")
    p.write("opt.h", "\n")
    build_across_variable(p, "gcc -c a.c", "CPATH", "none", "none:", "")


@case(Hit.ALWAYS)
def clang_override_options(p: Play) -> None:
    """CCC_OVERRIDE_OPTIONS edits clang's command line."""
    build_each(p, BRANCHES, "clang -c a.c")
    build_across_variable(p, "clang -c a.c", "CCC_OVERRIDE_OPTIONS", "#+-O1", "#+-Os")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def logical_working_directory(p: Play) -> None:
    """-g records PWD, which names the same directory in several ways."""
    p.write("real/a.c", PLAIN)
    p.symlink("alias", "real")
    for name in (f"{p.work}/real", f"{p.work}/alias", "/proc/self/cwd"):
        p.build("$CC -g -c a.c", cwd="real", env={"PWD": name})


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def date_follows_time_zone(p: Play) -> None:
    """Zones a day apart never share a date. They are given as rules, not as files."""
    p.write("a.c", "char d[] = __DATE__;\n")
    build_across_variable(p, "$CC -c a.c", "TZ", "AAA+12", "BBB-13")


@case(Hit.OPTIONAL)
def time_macro_without_zone_file(p: Play) -> None:
    """With TZ=: the C library opens no file when it reads the clock."""
    p.write("a.c", "#define JOIN(a, b) a##b\nchar t[] = JOIN(__TI, ME__);\n")
    for _ in range(2):
        p.build_by_clock("gcc -c a.c", env={"TZ": ":"})


@case(Hit.OPTIONAL)
def time_macro_despite_epoch(p: Play) -> None:
    """clang 14 ignores SOURCE_DATE_EPOCH."""
    p.write("a.c", "char t[] = __TIME__;\n")
    for _ in range(2):
        p.build_by_clock("clang -c a.c", env={"SOURCE_DATE_EPOCH": "1"})


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def timestamp_macro_in_any_zone(p: Play) -> None:
    """__TIMESTAMP__ follows a header's mtime, whatever TZ and SOURCE_DATE_EPOCH say."""
    p.write("a.c", '#include "t.h"\n')
    for env in ({"TZ": ""}, {"TZ": "UTC0"}, {"TZ": "Asia/Tokyo"}, {"SOURCE_DATE_EPOCH": "1"}):
        for _ in range(2):
            p.write("t.h", "char t[] = __TIMESTAMP__;\n")
            p.build_once("$CC -c a.c", env=env)


@case(Hit.ALWAYS, GCC_AND_CLANG)
def same_source_other_name(p: Play) -> None:
    """An object records the name of its source."""
    for name in ("a.c", "b.c", "sub/a.c"):
        p.write(name, PLAIN)
        p.build(f"$CC -c {name} -o x.o")


@case(Hit.OBSERVED, GCC_AND_CLANG)
def response_file_from_other_directory(p: Play) -> None:
    """A nested response file is found from the working directory, not from the outer file."""
    p.write("a.c", USES_V)
    p.write("sub/outer", "@inner\n")
    p.write("sub/inner", "-DV=0\n")
    build_across_contents(p, "$CC @sub/outer -c a.c", "inner", "-DV=1\n", "-DV=22\n")
