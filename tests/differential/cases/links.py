"""What a linker reads and writes."""

from differential.harness import Hit, Play, case, register
from differential.patterns import (
    build_across_contents,
    build_across_header_edit,
    build_across_variable,
    build_each,
)
from support.machine import tool
from support.sources import INCLUDES_V, MAIN, PLAIN, USES_V

# Links without the C library are quick.
LINK = "gcc -shared -nostdlib -fPIC"
CALLS = "int f(void);\nint g(void) { return f(); }\n"


def make_object(p: Play, name: str, value: int) -> None:
    p.write("f.c", USES_V)
    p.prepare(f"gcc -fPIC -DV={value} -c f.c -o {name}", name)


def make_archive(p: Play, name: str, value: int) -> None:
    make_object(p, "f.o", value)
    p.prepare(f"ar rcD {name} f.o", name)


def object_changes_case(linker: str) -> None:
    def body(p: Play) -> None:
        tool(f"ld.{linker}")
        for value in (1, 2):
            make_object(p, "f.o", value)
            p.build(f"{LINK} -fuse-ld={linker} f.o -o a.so", umask=0o022 if value == 1 else 0o077)

    register(f"link_object_changes-{linker}", Hit.ALWAYS, body)


object_changes_case("bfd")
object_changes_case("gold")
object_changes_case("lld")


@case(Hit.ALWAYS)
def link_order(p: Play) -> None:
    """The order of archives, and their place beside the objects, decide what is linked."""
    make_archive(p, "libone.a", 1)
    make_archive(p, "libtwo.a", 2)
    orders = ("a.c -lone -ltwo", "a.c -ltwo -lone", "-lone -ltwo a.c")
    build_each(p, CALLS, *(f"{LINK} -L. {order} -o a.so" for order in orders))


@case(Hit.ALWAYS)
def link_positional_flags(p: Play) -> None:
    """--whole-archive applies to what follows it."""
    make_archive(p, "libf.a", 1)
    on, off = "-Wl,--whole-archive", "-Wl,--no-whole-archive"
    orders = (f"{on} libf.a {off}", f"libf.a {on} {off}")
    build_each(p, "int n;\n", *(f"{LINK} a.c {order} -o a.so" for order in orders))


@case(Hit.ALWAYS)
def link_shared_library_appears(p: Play) -> None:
    """A shared library appears beside the archive, and is preferred."""
    make_archive(p, "libf.a", 1)
    build_each(p, CALLS, f"{LINK} a.c -L. -lf -o a.so")
    p.prepare(f"{LINK} f.o -o libf.so", "libf.so")
    p.build(f"{LINK} a.c -L. -lf -o a.so")


@case(Hit.ALWAYS)
def link_thin_archive(p: Play) -> None:
    """A member of a thin archive changes and the archive does not."""
    make_object(p, "f.o", 1)
    p.prepare("ar rcDT libf.a f.o", "libf.a")
    build_each(p, CALLS, f"{LINK} a.c libf.a -o a.so")
    make_object(p, "f.o", 2)
    p.build(f"{LINK} a.c libf.a -o a.so")


@case(Hit.ALWAYS)
def link_scripts(p: Play) -> None:
    """A version script changes."""
    p.write("a.c", PLAIN)
    contents = ("{ global: f; };\n", "{ local: f; };\n")
    build_across_contents(p, f"{LINK} a.c -Wl,--version-script=map -o a.so", "map", *contents)


@case(Hit.ALWAYS)
def link_variables(p: Play) -> None:
    """LIBRARY_PATH and LD_RUN_PATH reach the linker."""
    p.mkdir("one", "two")
    make_archive(p, "one/libf.a", 1)
    make_archive(p, "two/libf.a", 2)
    p.write("a.c", CALLS)
    build_across_variable(p, f"{LINK} a.c -lf -o a.so", "LIBRARY_PATH", "one", "two")
    build_across_variable(p, f"{LINK} a.c -o a.so", "LD_RUN_PATH", "/one", "/two")


@case(Hit.ALWAYS)
def link_output_name_recorded(p: Play) -> None:
    """A map file and the base version definition hold the output's name."""
    make_object(p, "f.o", 1)
    p.write("map", "V1 { global: f; };\n")
    for flag in ("-Map=a.map", "--version-script=map", "--default-symver"):
        for output in ("x.so", "y.so"):
            p.build(f"{LINK} f.o -Wl,{flag} -o {output}")


@case(Hit.ALWAYS)
def link_failure_then_fix(p: Play) -> None:
    """A library is missing, and then installed; the failure removes the old output."""
    p.write("a.c", CALLS)
    for _ in range(2):
        p.write("a.so", "old")
        p.build_once(f"{LINK} a.c -L. -lf -o a.so", fails=True)
    make_archive(p, "libf.a", 1)
    p.build(f"{LINK} a.c -L. -lf -o a.so")


@case(Hit.ALWAYS)
def link_over_running_program(p: Play) -> None:
    """The old output is running, so it must be replaced and not written to."""
    build_each(p, MAIN, "gcc a.c -o program")
    process = p.start([p.write("program", p.read(tool("sleep")), 0o755), "60"])
    p.build_once("gcc a.c -o program")
    p.note("the old program still runs", process.poll() is None)


@case(Hit.OBSERVED)
def link_binary_input(p: Play) -> None:
    """A C file is linked in as data, comments and all."""
    command = f"{LINK} -Wl,-z,noexecstack,-b,binary,data.c,-b,default a.c -o a.so"
    p.write("a.c", PLAIN)
    build_across_contents(p, command, "data.c", "/* old */\n", "/* new */\n")


@case(Hit.OPTIONAL)
def link_with_lto(p: Play) -> None:
    """The linker runs the compiler again."""
    p.write("a.c", INCLUDES_V)
    build_across_header_edit(p, f"{LINK} -O2 -flto -frandom-seed=1 -s a.c -o a.so")
