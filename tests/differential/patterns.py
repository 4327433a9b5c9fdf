"""Shapes that many cases have."""

from differential.harness import Hit, Play, register


def build_across_contents(p: Play, command: str, name: str, *contents: str | bytes) -> None:
    for content in contents:
        p.write(name, content)
        p.build(command)


def build_across_header_edit(p: Play, command: str, header: str = "v.h") -> None:
    build_across_contents(p, command, header, "#define V 1\n", "#define V 22\n")


def build_across_variable(p: Play, command: str, name: str, *values: str) -> None:
    for value in values:
        p.build(command, env={name: value})


def build_each(p: Play, source: str, *commands: str) -> None:
    p.write("a.c", source)
    for command in commands:
        p.build(command)


def flags_case(name: str, hit: Hit, compiler: str, source: str, *variants: str) -> None:
    """Add a case in which `COMPILER -c a.c` is given each variant of the flags in turn."""

    def body(p: Play) -> None:
        p.mkdir("out")
        build_each(p, source, *(f"{compiler} -c a.c {flags}" for flags in variants))

    register(name, hit, body, ("gcc", "clang") if compiler.startswith("$") else ("gcc",))
