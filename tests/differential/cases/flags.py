"""Commands that look alike and differ in result. Each row is played through one cache."""

from differential.harness import GCC_AND_CLANG, Hit, Play, case
from differential.patterns import build_each, flags_case
from support.sources import BRANCHES, INCLUDES_V, PLAIN, WARNS

FLOATS = "double f(double a, double b) { return a / 3 + b - b; }\n"
SHOWS_V = "#ifdef V\nint v = V + 0;\n#endif\nint n;\n"
STATICS = "static int n;\nstatic int g(void) { return ++n; }\nint f(void) { return g(); }\n"
NAMESPACED = "namespace { int g() { return 1; } }\nint n = g();\n"

# Order matters
flags_case("define_order", Hit.ALWAYS, "$CC", SHOWS_V, "-DV=1 -UV", "-UV -DV=1")
flags_case("redefine_order", Hit.ALWAYS, "$CC", SHOWS_V, "-DV=1 -DV=2", "-DV=2 -DV=1", "-DV=1")
flags_case("define_forms", Hit.ALWAYS, "gcc", SHOWS_V, "-DV", "-DV=", "-DV=1", "'-DV=1 +1'")
flags_case("define_through_wp", Hit.OBSERVED, "$CC", SHOWS_V, "-Wp,-DV=1 -UV", "-DV=1 -UV")
flags_case("level_order", Hit.ALWAYS, "$CC", BRANCHES, "-O0 -O2", "-O2 -O0")
flags_case(
    "negation_order", Hit.ALWAYS, "$CC", BRANCHES, "-fident -fno-ident", "-fno-ident -fident"
)
flags_case("debug_order", Hit.ALWAYS, "$CC", PLAIN, "-g -g0", "-g0 -g", "-g3 -g", "-g -g3")
flags_case("group_order", Hit.ALWAYS, "$CC", WARNS, "-Wall -Wno-unused", "-Wno-unused -Wall")
flags_case("pic_order", Hit.ALWAYS, "$CC", "int n = __PIC__, m;\n", "-fpic -fPIE", "-fPIE -fpic")
flags_case(
    "umbrella_order",
    Hit.OBSERVED,
    "$CC -O2",
    FLOATS,
    "-ffast-math -fno-unsafe-math-optimizations",
    "-fno-unsafe-math-optimizations -ffast-math",
)
flags_case("level_and_math_order", Hit.OBSERVED, "$CC", FLOATS, "-Ofast -O2", "-O2 -Ofast")
flags_case(
    "standard_order",
    Hit.OBSERVED,
    "$CC",
    "#ifdef __STDC_VERSION__\nint modern;\n#endif\nint n;\n",
    "-ansi -std=c11",
    "-std=c11 -ansi",
)
flags_case(
    "prefix_map_order",
    Hit.OBSERVED,
    "$CC -g",
    PLAIN,
    "-fdebug-prefix-map=$WORK=/x -ffile-prefix-map=$WORK=/y",
    "-ffile-prefix-map=$WORK=/y -fdebug-prefix-map=$WORK=/x",
)

# The command line is recorded in the output
flags_case("producer_order", Hit.ALWAYS, "gcc -g", PLAIN, "-O1 -fwrapv", "-fwrapv -O1")
flags_case("macro_table_order", Hit.ALWAYS, "gcc -g3", PLAIN, "-DA -DB", "-DB -DA", "-DA")
flags_case("clang_macro_table", Hit.OBSERVED, "clang -g -fdebug-macro", PLAIN, "-DA -DB", "-DB -DA")
SPELLINGS = ("-Ia -DB -o x.o", "-I a -DB -o x.o", "-DB -Ia -o x.o", "-Ia -DB -o y.o", "-Ia -o x.o")
flags_case("recorded_spelling", Hit.OBSERVED, "clang -frecord-command-line", PLAIN, *SPELLINGS)
flags_case("debug_spelling", Hit.OBSERVED, "clang -g -grecord-command-line", PLAIN, *SPELLINGS)
flags_case("bitcode_spelling", Hit.OBSERVED, "clang -fembed-bitcode", PLAIN, *SPELLINGS)
flags_case("database_spelling", Hit.OBSERVED, "clang -MJ entry.json", PLAIN, *SPELLINGS)
flags_case("verbose_asm", Hit.OBSERVED, "gcc -S -fverbose-asm", PLAIN, "-O -fwrapv", "-fwrapv -O")
flags_case("unused_flag_spelling", Hit.OBSERVED, "clang", PLAIN, "-Lx -ly", "-L x -ly", "-ly -Lx")

# The output's name or the seed reaches the output
OUTPUTS = ("-o x.o", "-o y.o", "-o out/x.o")
SEEDS = ("-frandom-seed=x.o", "-frandom-seed=y.o")
flags_case("clang_coverage_name", Hit.OBSERVED, "clang --coverage", PLAIN, *OUTPUTS)
flags_case("profile_name", Hit.OBSERVED, "gcc -fprofile-generate -frandom-seed=1", PLAIN, *OUTPUTS)
flags_case("lto_name", Hit.OBSERVED, "gcc -flto -frandom-seed=1", STATICS, *OUTPUTS)
flags_case("thin_lto_name", Hit.OBSERVED, "clang -flto=thin -g", STATICS, *OUTPUTS)
flags_case("single_dwarf_name", Hit.OBSERVED, "clang -g -gsplit-dwarf=single", PLAIN, *OUTPUTS)
flags_case(
    "codeview_name",
    Hit.OBSERVED,
    "clang --target=x86_64-windows-msvc -g -mno-incremental-linker-compatible",
    PLAIN,
    *OUTPUTS,
)
flags_case("remarks_name", Hit.OBSERVED, "clang -O2 -fsave-optimization-record", STATICS, *OUTPUTS)
flags_case("seed_in_debug", Hit.OBSERVED, "gcc -g", PLAIN, *SEEDS)
flags_case("seed_in_coverage", Hit.OBSERVED, "gcc --coverage", PLAIN, *SEEDS)
flags_case("seed_in_switches", Hit.ALWAYS, "gcc -frecord-gcc-switches", PLAIN, *SEEDS)
flags_case("seed_in_cxx", Hit.OBSERVED, "g++", NAMESPACED, *SEEDS)

# An argument is the value of the option before it
flags_case("value_like_flag", Hit.OBSERVED, "$CC", BRANCHES, "-I -O2", "-O2 -I .", "-MD -MT -O2")
flags_case("value_boundary", Hit.ALWAYS, "gcc", SHOWS_V, "-DW -DV", "'-DW -DV'", "-DW-DV=")
flags_case("cc1_value", Hit.OBSERVED, "clang", SHOWS_V, "-Xclang -DV=1 -UV", "-Xclang -UV -DV=1")
flags_case("long_output", Hit.OBSERVED, "$CC -MD", PLAIN, "--output=x.o", "--output y.o", "-oz.o")

# Side files
flags_case("aux_info", Hit.OBSERVED, "gcc", PLAIN, "-aux-info one", "-aux-info two")
flags_case(
    "dump_directory", Hit.OBSERVED, "gcc -fstack-usage", PLAIN, "-dumpdir out/", "-dumpbase b"
)
flags_case("serialized", Hit.ALWAYS, "clang -Wall", WARNS, "--serialize-diagnostics a.dia")
flags_case("clang_temps", Hit.OBSERVED, "clang", PLAIN, "-save-temps", "-save-temps=obj -o out/b.o")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def search_order(p: Play) -> None:
    """The order of include directories counts, as does their kind."""
    p.define("one/v.h", 1)
    p.define("two/v.h", 2)
    flags = ("-Ione -Itwo", "-Itwo -Ione", "-isystem one -Itwo", "-Ione -Itwo -isystem one")
    build_each(p, INCLUDES_V, *(f"$CC {flag} -c a.c" for flag in flags))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def forced_include_order(p: Play) -> None:
    """Forced includes are read in order, and as often as they are named."""
    for value in (1, 2):
        p.write(f"{value}.h", f'__asm__(".byte {value}");\n')
    orders = ((1, 2), (2, 1), (1, 2, 1))
    build_each(p, PLAIN, *("$CC -c a.c" + "".join(f" -include {n}.h" for n in o) for o in orders))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def language_position(p: Play) -> None:
    """-x applies only to the files after it."""
    build_each(p, PLAIN, "$CC -x c++ -c a.c", "$CC -c a.c -x c++", "$CC -x c++ -x none -c a.c")
