"""Inputs other than headers."""

import json
import os
import re
import shlex


from differential.harness import GCC_AND_CLANG, Hit, Play, case
from differential.patterns import build_across_contents, build_across_header_edit, build_each
from support.machine import shell
from support.sources import BROKEN, INCLUDES_V, NAMES_FILE, PLAIN, USES_V


@case(Hit.ALWAYS, GCC_AND_CLANG)
def response_nested(p: Play) -> None:
    """A response file named by another changes."""
    p.write("a.c", USES_V)
    p.write("outer", "-c @inner a.c\n")
    build_across_contents(p, "$CC @outer", "inner", "-DV=1\n", "-DV=22\n")


@case(Hit.ALWAYS, GCC_AND_CLANG)
def response_quoted(p: Play) -> None:
    """Quotes and backslashes in a response file are read as the compiler reads them."""
    p.write("a.c", "char s[] = V;\n")
    contents = ("'-DV=\"a b\"'\n", '-DV=\\"a\\ \\ b\\"\n', "'-DV=\"a\\\\tb\"'\n")
    build_across_contents(p, "$CC @flags -c a.c", "flags", *contents)


def precompile(p: Play, value: int) -> None:
    p.define("other.h", value)
    p.prepare("gcc -x c-header other.h -o v.h.gch", "v.h.gch")


@case(Hit.OBSERVED)
def gch_changes(p: Play) -> None:
    """The .gch behind -include changes while the header does not."""
    p.write("a.c", USES_V)
    p.define("v.h", 1)
    for value in (2, 3):
        precompile(p, value)
        p.build("gcc -include v.h -c a.c")


@case(Hit.OPTIONAL)
def gch_created(p: Play) -> None:
    """A .gch made through the launcher picks up a macro-only edit."""
    p.normalizers[".gch"] = lambda data: data[:4]
    p.write("a.c", INCLUDES_V)
    for value in (1, 22):
        p.define("v.h", value)
        p.build_once("gcc -x c-header -c v.h -o v.h.gch")
        p.note("object built from the .gch", p.prepare("gcc -S a.c -o -"))
        p.remove("v.h.gch")


@case(Hit.OBSERVED)
def clang_pch_changes(p: Play) -> None:
    """The file behind -include-pch changes."""
    p.write("a.c", USES_V)
    for value in (1, 22):
        p.define("v.h", value)
        p.prepare("clang -x c-header v.h -o v.pch", "v.pch")
        p.build("clang -include-pch v.pch -c a.c")


@case(Hit.OBSERVED)
def profile_use(p: Play) -> None:
    """The profile behind -fprofile-use changes."""
    loop = "for (int i = 0; i < 900; i++) if (c > 1) n += i; else n ^= 5;"
    p.write("a.c", f"volatile int n;\nint main(int c, char **v) {{ {loop} return 0; }}\n")
    p.prepare("gcc -O2 -fprofile-generate -c a.c")
    p.prepare("gcc -fprofile-generate a.o -o train")
    for command in ("./train", "./train other"):
        p.remove("a.o", "a.gcda")
        p.prepare(command, "a.gcda")
        p.build("gcc -O2 -fprofile-use -c a.c")


@case(Hit.OBSERVED)
def sanitizer_ignorelist(p: Play) -> None:
    """A sanitizer ignore list changes."""
    p.write("a.c", PLAIN)
    command = "clang -fsanitize=signed-integer-overflow -fsanitize-ignorelist=list -c a.c"
    build_across_contents(p, command, "list", "fun:other\n", "fun:f\n")


@case(Hit.OBSERVED)
def preprocessed_input(p: Play) -> None:
    """A .i source changes."""
    build_across_contents(p, "gcc -c a.i", "a.i", "int n = 1;\n", "int n = 22;\n")


@case(Hit.ALWAYS)
def language_choice(p: Play) -> None:
    """The same file is compiled as C and as C++."""
    build_each(p, PLAIN, "gcc -c a.c", "g++ -c a.c", "gcc -x c++ -c a.c")


@case(Hit.OPTIONAL)
def stdin_source(p: Play) -> None:
    """The source comes from stdin."""
    for value in (1, 2):
        p.build("gcc -x c -c - -o a.o", stdin=f"int n = {value};\n")


@case(Hit.OBSERVED, GCC_AND_CLANG)
def multiple_sources(p: Play) -> None:
    """One command compiles two sources, and then one of them breaks."""
    p.write("a.c", PLAIN)
    build_across_contents(p, "$CC -c b.c a.c", "b.c", "int n = 1;\n", "int n = 22;\n")
    p.write("b.c", BROKEN)
    p.build("$CC -c b.c a.c", fails=True)


@case(Hit.OBSERVED)
def link_library_changes(p: Play) -> None:
    """A library found through -l is shadowed by a new one."""
    p.write("a.c", "int f(void);\nint g(void) { return f(); }\n")
    p.write("f.c", USES_V)
    p.mkdir("one", "two")
    for value, directory in enumerate(("two", "one")):
        p.prepare(f"gcc -fPIC -DV={value} -c f.c")
        p.prepare(f"ar rcD {directory}/libf.a f.o", f"{directory}/libf.a")
        p.build("gcc -shared -nostdlib -fPIC a.c -Lone -Ltwo -lf -o a.so")


@case(Hit.OPTIONAL)
def nvcc_one_sided_headers(p: Play) -> None:
    """Headers read only by the device pass, or only by the host pass, are edited."""
    p.normalizers[".o"] = lambda data: b" ".join(sorted(set(re.findall(rb"mark_\w+_\d", data))))
    p.write(
        "a.cu",
        '#ifdef __CUDA_ARCH__\n#include "device.h"\n#else\n#include "host.h"\n#endif\n'
        "char const *name() { return V; }\n"
        "__attribute__((global)) void k(char const **out) { *out = V; }\n",
    )
    p.write("device.h", '#define V "mark_device_1"\n')
    p.write("host.h", '#define V "mark_host_1"\n')
    command = "nvcc -std=c++11 -Xfatbin=-compress=false -c a.cu"
    p.build_once(command)
    for side in ("device", "host"):
        p.remove("a.o")
        p.write(f"{side}.h", f'#define V "mark_{side}_2"\n')
        p.build_once(command)


@case(Hit.ALWAYS, GCC_AND_CLANG)
def response_odd_syntax(p: Play) -> None:
    """gcc and clang disagree on the corners of response files."""
    p.write("a.c", "#define S(x) #x\n#define T(x) S(x)\nchar s[] = T(V);\n")
    for content in (
        "-DV=1",
        "-DV=1\r\n-O1\r\n",
        "\ufeff-DV=1\n",
        "-DV=1 ''\n",
        "-DV=1\\\n2\n",
        "-DV=1\\",
        "'-DV=1 2",
        "-DV=1\f-DW\v-DX\n",
        "-DV=1\0 -UV\n",
        "# -DV=1\n",
        " \n",
    ):
        p.write("flags", content)
        p.build_once("$CC @flags -c a.c", fails=None)
    p.remove("a.o")
    p.write("flags", "-DV=1")
    p.build("$CC @flags -c a.c")


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def response_unusable(p: Play) -> None:
    """A response file is missing, is a directory, or names itself."""
    p.write("a.c", PLAIN)
    p.write("loop", "@loop\n")
    p.mkdir("folder")
    for name in ("absent", "folder", "loop", ""):
        p.build(f"$CC @{name} -c a.c", fails=True)
    p.write("absent", "-O2\n")
    p.build("$CC @absent -c a.c")


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def response_from_pipe(p: Play) -> None:
    """Reading a pipe would take its content from the compiler."""
    p.write("a.c", USES_V)
    for value in (1, 2):
        p.build("$CC -c a.c", via=shell(f'"$@" @<(echo -DV={value})'), fails=None)


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def header_from_pipe(p: Play) -> None:
    """A forced include and a source are pipes."""
    p.write("a.c", USES_V)
    for value in (1, 2):
        p.build("$CC -c a.c", via=shell(f'"$@" -include <(echo "#define V {value}")'))
        p.build("$CC -c -o a.o -x c", via=shell(f'"$@" <(echo "int n = {value};")'))


@case(Hit.OPTIONAL, GCC_AND_CLANG)
def stdin_included(p: Play) -> None:
    """Nothing on the command line shows that stdin is read."""
    p.write("a.c", '#include "/dev/stdin"\n' + USES_V)
    for value in (1, 2):
        p.build("$CC -c a.c", stdin=f"#define V {value}\n")


@case(Hit.OPTIONAL)
def stdin_from_file(p: Play) -> None:
    """stdin is a regular file, of which the caller has read a part."""
    p.write("input", "int one;\nint two;\n")
    for skip in ("", "read -r;"):
        p.build("gcc -x c -c - -o a.o", via=shell(f'{{ {skip} "$@"; }} < input'))


@case(Hit.ALWAYS)
def stdin_left_alone(p: Play) -> None:
    """A compile inside `while read` does not eat the loop's input."""
    p.write("a.c", PLAIN)
    p.build("gcc -c a.c", via=shell('"$@"; cat'), stdin="next line\n")


@case(Hit.ALWAYS)
def gch_appears(p: Play) -> None:
    """A .gch appears beside a header that was read as text."""
    p.define("v.h", 1)
    build_each(p, INCLUDES_V, "gcc -c a.c")
    precompile(p, 2)
    p.build("gcc -c a.c")


@case(Hit.OBSERVED)
def gch_directory(p: Play) -> None:
    """A usable precompiled header appears in a .gch directory."""
    p.define("v.h", 1)
    p.mkdir("v.h.gch")
    build_each(p, INCLUDES_V, "gcc -c a.c")
    p.define("other.h", 2)
    p.prepare("gcc -x c-header other.h -o v.h.gch/any", "v.h.gch/any")
    p.build("gcc -c a.c")


@case(Hit.OBSERVED)
def clang_pch_outdated(p: Play) -> None:
    """clang rejects a precompiled header once its source has another mtime."""
    p.define("v.h", 1)
    p.prepare("clang -x c-header v.h -o v.pch", "v.pch")
    build_each(p, USES_V, "clang -include-pch v.pch -c a.c")
    p.backdate("v.h")
    p.build("clang -include-pch v.pch -c a.c", fails=True)


@case(Hit.OBSERVED, GCC_AND_CLANG)
def sysroot_header(p: Play) -> None:
    """A header under --sysroot is edited."""
    p.write("a.c", "#include <v.h>\n" + USES_V)
    build_across_header_edit(p, "$CC --sysroot=root -c a.c", "root/usr/include/v.h")


@case(Hit.OBSERVED)
def clang_file_system_overlay(p: Play) -> None:
    """An overlay maps a header to another file."""
    p.write("a.c", INCLUDES_V)
    for value in (1, 2):
        p.define(f"v{value}.h", value)
        entry = {"type": "file", "name": f"{p.work}/v.h", "external-contents": f"v{value}.h"}
        p.write("overlay", json.dumps({"version": 0, "roots": [entry]}))
        p.build("clang -ivfsoverlay overlay -c a.c")


@case(Hit.OBSERVED, GCC_AND_CLANG)
def odd_source_names(p: Play) -> None:
    """Names with spaces, a newline, a leading dash, several dots and bytes that are not UTF-8."""
    for name in ("a b.c", "new\nline.c", "./-dash.c", "x.y.c", os.fsdecode(b"\xff\xfe.c")):
        p.write(name, NAMES_FILE)
        p.build(f"$CC -MD -c {shlex.quote(name)}")
