"""Side files, and what is already at an output's path."""

import contextlib
import os
import time


from differential.harness import GCC_AND_CLANG, Hit, Play, case
from differential.patterns import build_each
from support.machine import shell
from support.sources import PLAIN, WARNS


@case(Hit.OBSERVED, GCC_AND_CLANG)
def split_dwarf(p: Play) -> None:
    """-gsplit-dwarf writes a .dwo and records its name."""
    p.mkdir("one", "two")
    build_each(p, PLAIN, *(f"$CC -g -gsplit-dwarf -c a.c -o {d}/a.o" for d in ("one", "two")))


@case(Hit.OBSERVED)
def coverage(p: Play) -> None:
    """--coverage writes a .gcno and records where the .gcda goes."""
    build_each(p, PLAIN, *(f"gcc --coverage -frandom-seed=1 -c a.c -o {n}.o" for n in "xy"))


@case(Hit.OBSERVED)
def coverage_assembly(p: Play) -> None:
    """--coverage on an assembly file writes no .gcno."""
    p.write("a.S", ".byte 1\n")
    p.build("gcc --coverage -c a.S")


@case(Hit.OBSERVED)
def lto_object(p: Play) -> None:
    """-flto objects follow -frandom-seed."""
    build_each(p, PLAIN, *(f"gcc -flto -frandom-seed={seed} -c a.c" for seed in (1, 2)))


@case(Hit.OBSERVED)
def stack_usage(p: Play) -> None:
    """-fstack-usage and -fcallgraph-info write side files."""
    build_each(p, PLAIN, *(f"gcc -fstack-usage -fcallgraph-info -c a.c -o {n}.o" for n in "xy"))


@case(Hit.OBSERVED)
def save_temps(p: Play) -> None:
    """-save-temps keeps the intermediate files."""
    p.mkdir("out")
    build_each(p, PLAIN, "gcc -save-temps -c a.c", "gcc -save-temps=obj -c a.c -o out/b.o")


@case(Hit.OBSERVED)
def assembler_listing(p: Play) -> None:
    """-Wa,-a=file writes a listing."""
    build_each(p, PLAIN, "gcc -pipe -Wa,-aln=a.lst -c a.c", "gcc -pipe -Wa,-a=a.lst -c a.c")


@case(Hit.OBSERVED)
def assembler_dependencies(p: Play) -> None:
    """-Wa,--MD writes the assembler's dependency file."""
    build_each(p, PLAIN, "gcc -pipe -Wa,--MD,as.d -c a.c")


@case(Hit.OBSERVED)
def tree_dump(p: Play) -> None:
    """-fdump-tree-original writes a dump."""
    build_each(p, PLAIN, "gcc -fdump-tree-original -c a.c")


@case(Hit.OBSERVED)
def optimisation_report(p: Play) -> None:
    """-fopt-info=file writes a report."""
    source = "static int g(int x) { return x; }\nint f(int x) { return g(x); }\n"
    build_each(p, source, "gcc -O2 -fopt-info-inline=report -c a.c")


@case(Hit.OPTIONAL)
def time_trace(p: Play) -> None:
    """-ftime-trace writes a trace, whose timings are not compared."""
    p.normalizers[".json"] = lambda data: data[:14]
    build_each(p, PLAIN, "clang -ftime-trace -c a.c")


@case(Hit.ALWAYS)
def output_null_device(p: Play) -> None:
    """The output is a null device."""
    target = p.null_device()
    build_each(p, WARNS, f"gcc -Wall -c a.c -o {target}", "gcc -Wall -c a.c")


@case(Hit.OBSERVED)
def output_stdout(p: Play) -> None:
    """-o - and -E print the result."""
    build_each(p, PLAIN, "gcc -S a.c -o -", "clang -c a.c -o -", "gcc -E a.c")


@case(Hit.ALWAYS)
def output_directory_missing(p: Play) -> None:
    """A cached result is asked for in a directory that does not exist."""
    build_each(p, PLAIN, "gcc -c a.c")
    p.build("gcc -c a.c -o absent/a.o", fails=True)


@case(Hit.ALWAYS, GCC_AND_CLANG)
def output_symlink(p: Play) -> None:
    """The output path is a symlink to an empty file."""
    build_each(p, PLAIN, "$CC -c a.c")
    p.write("target", "")
    p.symlink("a.o", "target")
    p.build_once("$CC -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def output_read_only(p: Play) -> None:
    """The output already exists and is read-only."""
    build_each(p, PLAIN, "$CC -c a.c")
    p.write("a.o", "old", 0o444)
    p.build_once("$CC -c a.c", fails=None)


@case(Hit.ALWAYS)
def output_edited_in_place(p: Play) -> None:
    """Changing a delivered output does not reach the cache."""
    p.write("a.c", PLAIN)
    for _ in range(3):
        p.build_once("gcc -c a.c")
        with contextlib.suppress(OSError), (p.work / "a.o").open("r+b") as output:
            output.write(b"edited")
        p.remove("a.o")


@case(Hit.ALWAYS)
def output_mtime(p: Play) -> None:
    """An output that already holds the right bytes still gets a new mtime."""
    p.write("a.c", PLAIN)
    p.build_once("gcc -c a.c")
    with contextlib.suppress(OSError):
        p.backdate("a.o")
    p.wait(0.1)
    start = time.time() - 0.02
    p.build_once("gcc -c a.c")
    p.note("a.o is new", any(path.stat().st_mtime >= start for path in p.work.glob("a.o")))


@case(Hit.ALWAYS, GCC_AND_CLANG)
def output_umask(p: Play) -> None:
    """Output modes follow the caller's umask."""
    p.write("a.c", PLAIN)
    for umask in (0o022, 0o077, 0o002):
        p.build("$CC -MD -c a.c", umask=umask)


@case(Hit.ALWAYS, GCC_AND_CLANG)
def output_is_directory(p: Play) -> None:
    """A directory stands where the output should go."""
    build_each(p, PLAIN, "$CC -c a.c")
    p.mkdir("a.o")
    p.build("$CC -c a.c", fails=True)


@case(Hit.ALWAYS, GCC_AND_CLANG)
def output_hard_linked(p: Play) -> None:
    """The old output has a second name, which the compiler may or may not write through."""
    build_each(p, PLAIN, "$CC -MD -c a.c")
    for name in ("a.o", "a.d"):
        os.link(p.write(name, "old " * 1000), p.work / f"{name}.kept")
    p.build_once("$CC -MD -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def output_keeps_or_loses_mode(p: Play) -> None:
    """Old outputs, empty or not, have unusual modes."""
    build_each(p, PLAIN, "$CC -MD -c a.c")
    for content in ("old", ""):
        p.write("a.o", content, 0o755)
        p.write("a.d", content, 0o600)
        p.build_once("$CC -MD -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def output_links(p: Play) -> None:
    """The outputs are symlinks: dangling, and then to files with content."""
    build_each(p, PLAIN, "$CC -MD -c a.c")
    for _ in range(2):
        p.symlink("a.o", "object")
        p.symlink("a.d", "deps")
        p.build_once("$CC -MD -c a.c")
        p.write("object", "old")
        p.write("deps", "old")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def output_cached_over_old_one(p: Play) -> None:
    """A result stored while old outputs lay there is used where there are none."""
    p.write("a.c", PLAIN)
    p.write("a.o", "old", 0o755)
    p.write("a.d", "old", 0o600)
    p.build_once("$CC -MD -c a.c")
    p.remove("a.o", "a.d")
    p.build("$CC -MD -c a.c")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def output_directory_read_only(p: Play) -> None:
    """A cached result is asked for where the user cannot write."""
    p.mkdir("out")
    p.drop_privileges()
    build_each(p, PLAIN, "$CC -c a.c -o out/a.o")
    (p.work / "out").chmod(0o555)
    p.build("$CC -c a.c -o out/a.o", fails=True)


@case(Hit.ALWAYS)
def output_is_source(p: Play) -> None:
    """gcc refuses to write over its input."""
    build_each(p, PLAIN, "gcc -c a.c -o a.o")
    p.build("gcc -c a.c -o a.c", fails=True)


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def output_null_device_first(p: Play) -> None:
    """A compile into a null device does not leave an empty object in the cache."""
    build_each(p, PLAIN, f"$CC -c a.c -o {p.null_device()}", "$CC -c a.c -o a.o")


@case(Hit.OBSERVED, GCC_AND_CLANG)
def output_fifo(p: Play) -> None:
    """The output is a named pipe."""
    os.mkfifo(p.work / "pipe")
    build_each(p, PLAIN, "$CC -S a.c -o a.s")
    p.build("$CC -S a.c -o pipe", via=shell('cat pipe & "$@"; wait'))


@case(Hit.OPTIONAL)
def output_own_descriptor(p: Play) -> None:
    """The output is named through a descriptor that the caller opened."""
    p.write("a.c", PLAIN)
    p.build("gcc -S a.c -o /proc/self/fd/1")
    for name in ("one", "two"):
        p.build("gcc -S a.c -o /proc/self/fd/5", via=shell(f'"$@" 5> {name}'))


@case(Hit.OBSERVED)
def report_appended(p: Play) -> None:
    """clang -MJ and gcc -fopt-info meet a file that is already there."""
    source = "static int g(int x) { return x; }\nint f(int x) { return g(x); }\n"
    for command in ("gcc -O2 -fopt-info-inline=report -c a.c", "clang -MJ report -c a.c"):
        build_each(p, source, command)
        for _ in range(3):
            p.build_once(command)
        p.remove("report", "a.o")


@case(Hit.OBSERVED)
def coverage_removes_old_counts(p: Play) -> None:
    """gcc deletes a stale .gcda."""
    command = "gcc --coverage -frandom-seed=1 -c a.c"
    build_each(p, PLAIN, command)
    for _ in range(2):
        p.write("a.gcda", "stale")
        p.build_once(command)


@case(Hit.OBSERVED)
def output_large(p: Play) -> None:
    """An object spans many chunks of the store."""
    p.bulky("a", 9_000_001)
    p.build("gcc -c a.c")


@case(Hit.OBSERVED)
def output_empty(p: Play) -> None:
    """An output has no bytes, and a command has no output."""
    build_each(p, "", "gcc -E -P a.c -o a.i", "gcc -fsyntax-only a.c", "gcc -fsyntax-only -c a.c")


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def output_named_twice(p: Play) -> None:
    """The last -o counts, but with -MD gcc fails."""
    build_each(p, PLAIN, "$CC -c a.c -o x.o -o y.o", "$CC -c a.c -o y.o -o x.o")
    p.build("$CC -MD -c a.c -o y.o")
    p.build("$CC -MD -c a.c -o x.o -o y.o", fails=None)
