"""Changes that no dependency file shows, and that the compiler observer must notice all the same.

Every call is compared with the bare compiler. After each change the step must miss, and then hit.
"""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from inference.calls import TESTS_FOR, runs_of
from inference.darwin import (
    CLANG,
    FRAMEWORKS,
    INNER,
    USES_FRAMEWORKS,
    header_map,
    make_frameworks,
    with_lipo,
)
from support.machine import TESTS, shell, tool, with_mounts
from support.processes import wait_until
from support.sandbox import Sandbox
from support.sources import INCLUDES_V, PLAIN
from support.toolchains import conda_file

pytestmark = pytest.mark.usefixtures("infer")


@pytest.mark.parametrize("flags", ["", "-MD", "-MMD"])
def test_a_miss_runs_the_compiler_once_and_a_hit_not_at_all(box: Sandbox, flags: str) -> None:
    for name in "ab":
        box.write(f"{name}.cc", f"#include <cmath>\n#include <cstdio>\nint {name};\n")
    box.compile(f"g++ {flags} -DA -Wall -c a.cc")
    assert runs_of(box, f"g++ {flags} -c b.cc") == ["ccshim", "g++", "cc1plus", "as"]
    assert runs_of(box, f"g++ {flags} -c b.cc") == ["ccshim"]


@pytest.mark.parametrize(
    ("source", "new"),
    [
        # It is listed already, by another way.
        ('#include "last/v.h"\n#include <v.h>\n', "first/v.h"),
        ('#include "last/v.h"\n#include "sub/s.h"\n', "sub/v.h"),
        ('#define N(x) <x.h>\n#include "last/v.h"\n#include N(v)\n', "first/v.h"),
        ("#include <next.h>\n", "middle/v.h"),
        ("/* a */ # /* b\n*/ inc\\\nlude <v.h>\n", "first/v.h"),
        ("%:include <v.h>\n", "first/v.h"),
        ("#include <v.h>\r#include <stddef.h>\r", "first/stddef.h"),
        ("#include <v.h>\n#include <stdio.h>\n", "missing/bits/types/FILE.h"),
    ],
)
def test_shadowing(box: Sandbox, cc: str, source: str, new: str) -> None:
    box.write("last/v.h", "#ifndef V\n#define V 1\n#endif\n")
    box.write("sub/s.h", '#include "v.h"\n')
    box.write("first/next.h", "#include_next <v.h>\n")
    box.mkdir("middle")
    box.write("a.c", source + "int v = V;\n")
    commands = [f"$CC -w -Imissing -Ifirst -Imiddle -Ilast {f} -c a.c" for f in ("", "-MMD")]
    for command in commands:
        box.warm(command)
    box.write(new, "#undef V\n#define V 2\n#error shadowed\n")
    for command in commands:
        assert box.outcome(command, fails=True) != "hit"


@pytest.mark.parametrize(
    "command",
    [
        "gcc -Wp,-MMD,.a.o.d -c",
        "gcc -Wp,-MD,.a.o.d -MP -MT a -S",
        "gcc -Wp,-MMD,.a.o.d -E -o a.i",
        "clang -Wp,-MMD,.a.o.d -c",
        "clang -Wp,-MD,.a.o.d -c",
        "clang -MMD -MT dependencies -MF a.d --serialize-diagnostics a.dia -c",
        "gcc -frecord-gcc-switches -c",
        "clang -frecord-gcc-switches -c",
        "clang -g -grecord-command-line -c",
    ],
)
def test_flags_of_kbuild_xcode_and_packagers(box: Sandbox, command: str) -> None:
    """The macro makes the preprocessor run too, which must write over nothing."""
    box.write("a.c", "#define N <v.h>\n#include N\nstatic int unused = V;\n")
    for value, folder in enumerate(("last", "last", "first")):
        box.define(f"{folder}/v.h", value)
        box.warm(f"{command} -Wall -Ifirst -isystem last a.c")
    assert box.outcome(f"{command} -Wall -Ifirst -isystem last a.c -DUNUSED") == "miss"


def test_shadowing_among_many_folders(box: Sandbox, cc: str) -> None:
    box.write("a.c", "#include <p/v.h>\nint v = V;\n")
    box.mkdir(*(f"d{number}" for number in range(40)), "d5/p")
    command = " ".join(["$CC -c a.c", *(f"-Id{number}" for number in range(40))])
    for number in (39, 20, 5):
        box.define(f"d{number}/p/v.h", number)
        box.warm(command)


@pytest.mark.parametrize(
    ("definitions", "test", "new"),
    [
        ("", '__has_include("o.h")', "o.h"),
        ("", "1 /*\n*/ && __has_include(<d/o.h>)", "inc/d/o.h"),
        ("", '1 /* a/*.h\n b/*.h */ && __has_include("o.h")', "o.h"),
        ("", "__has_include_next(<o.h>)", "inc/o.h"),
        ('#define HAS __has_include("o.h")', "HAS", "o.h"),
        ("#define HAS(x) __has_include(x)", "HAS(<o.h>)", "inc/o.h"),
        ("#define HAS __has_include\n#define ASK(x) HAS(x)", 'ASK("o.h")', "o.h"),
        ('#define N M\n#define M "o.h"', "__has_include(N)", "o.h"),
        ("", "__has_include(TYPED)", "inc/typed.h"),
    ],
)
def test_has_include(box: Sandbox, cc: str, definitions: str, test: str, new: str) -> None:
    box.write("inc/defs.h", definitions + "\n")
    box.write("a.c", "#include <defs.h>\n" + TESTS_FOR.format(test))
    command = "$CC -w -Iinc '-DTYPED=<typed.h>' -c a.c"
    box.warm(command)
    box.write(new, "")
    box.warm(command)
    box.remove(new)
    assert box.outcome(command) == "hit"


@pytest.mark.parametrize(
    ("definitions", "test"),
    [
        ("#define S(x) #x", "__has_include(S(o.h))"),
        ("#define HAS(x) __has_include(<x.h>)", "HAS(o)"),
        ("#define HAS(x) __has_include(x)\n#define dir inc", "HAS(<dir/o.h>)"),
        ("#define J(a, b) a##b", 'J(__has_, include)("o.h")'),
        ("#define J(a, b) a##b", 'J(__has_, include_next)("o.h")'),
        ("#define HAS_file(x) __has_include(x)\n#define H(k, x) HAS_##k(x)", 'H(file, "o.h")'),
    ],
)
def test_a_probe_that_macros_hide(box: Sandbox, cc: str, definitions: str, test: str) -> None:
    box.write("a.c", f"{definitions}\n" + TESTS_FOR.format(test))
    box.bypassed("$CC -I. -c a.c")


def test_a_header_under_a_false_condition_does_not_count(box: Sandbox, cc: str) -> None:
    box.write("a.c", '#if 0\n#include "v.h"\n#include "w.h"\n#include PLUGIN\n#endif\n' + PLAIN)
    box.define("v.h", 1)
    box.warm("$CC -c a.c")
    box.define("v.h", 22)
    box.define("w.h", 1)
    assert box.outcome("$CC -c a.c") == "hit"


def test_a_computed_include_that_the_preprocessor_does_not_show(box: Sandbox) -> None:
    box.write("m.h", "#define N <v.h>\n#include N\n")
    box.define("inc/v.h", 1)
    box.write("a.c", "int v = V;\n")
    box.bypassed("gcc -isystem inc -imacros m.h -MMD -c a.c")


def test_a_copy_that_pragma_once_skips(box: Sandbox) -> None:
    for name in "xy":
        box.write(f"{name}.h", "#pragma once\nint x;\n", mtime=1_600_000_000)
    box.write("a.c", '#include "x.h"\n#include "y.h"\n')
    box.warm("gcc -c a.c")
    box.write("y.h", "#pragma once\nint y;\n", mtime=1_600_000_000)
    box.warm("gcc -c a.c")


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.c", '__asm__(".incbin \\"data\\"");\n'),
        ("a.c", '__asm__(".inc" "bin \\"da" "ta\\"");\n'),
        ("a.c", '__asm__("\\056\\x49NCBIN \\"data\\"");\n'),
        ("a.c", '#define S(x) #x\n#define J(a, b) a##b\n#define T(x) S(x)\n'
                '__asm__("." T(J(inc, bin)) " \\"data\\"");\n'),
        ("a.c", '__asm__(".include \\"more.s\\"");\n'),
        ("a.s", '.include "more.s"\n'),
        ("a.S", '#define N "data"\n.incbin N\n'),
    ],
)  # fmt: skip
def test_files_that_the_assembler_reads(box: Sandbox, cc: str, name: str, source: str) -> None:
    box.write(name, source)
    box.write("more.s", '.incbin "data"\n')
    for path, data in (("inc/data", "one"), ("inc/data", "two"), ("data", "three")):
        box.write(path, data)
        box.warm(f"$CC -Iinc -c {name}")


def test_a_file_that_an_assembler_macro_names(box: Sandbox, cc: str) -> None:
    box.write("data", "one")
    box.write("a.s", '.macro take name\n.incbin "\\name"\n.endm\ntake data\n')
    box.bypassed("$CC -c a.s")


def test_a_directive_outside_any_asm_statement(box: Sandbox) -> None:
    box.write("data", "one")
    box.write("a.c", 'int x __attribute__((section(".x\\n.incbin \\"data\\" #"))) = 1;\n')
    box.bypassed("gcc -c a.c")


@pytest.mark.parametrize("output", ["v.h", "sub/../v.h", "same"])
def test_an_output_that_is_an_input(box: Sandbox, output: str) -> None:
    box.write("a.c", INCLUDES_V)
    box.mkdir("sub")
    box.define("v.h", 1)
    (box.work / "same").hardlink_to(box.work / "v.h")
    box.compile(f"gcc -MD -MF {output} -c a.c")
    assert box.counts() == {"bypass": 1}


def test_specs_that_test_a_macro(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.write("a.specs", "*cpp:\n+ %{DX:-Iother}\n\n")
    box.bypassed("gcc -specs=a.specs -DX -c a.c")


def test_embed(box: Sandbox) -> None:
    box.write("src/a.c", 'char a[] = {\n#embed "data"\n};\n' + TESTS_FOR.format('__has_embed("o")'))
    for path, data in (("src/data", "a /* 1 */"), ("src/data", "a /* 2 */"), ("src/o", "x")):
        box.write(path, data)
        box.warm(f"{conda_file('clangxx', 'bin/clang')} -w -c src/a.c")


@pytest.mark.parametrize(
    "use", ["__DATE__", "J(__DA, TE__)", "J(J(J(__, D), J(A, T)), J(E, __))", "TYPED"]
)
def test_time_macros(box: Sandbox, cc: str, use: str) -> None:
    box.write("a.c", f"#define K(a, b) a##b\n#define J(a, b) K(a, b)\nint c = sizeof {use};\n")
    box.bypassed(f"$CC {'-DTYPED=__TIME__' * (use == 'TYPED')} -c a.c")
    assert box.bypass_reasons() == ["reads_clock"]


def test_a_time_macro_in_a_warning(box: Sandbox) -> None:
    box.write("a.c", "#define P(x) _Pragma(#x)\n#define X(x) P(x)\nX(GCC warning __TIME__)\n")
    box.compile("gcc -c a.c")
    assert box.bypass_reasons() == ["reads_clock"]


def test_a_time_macro_that_is_not_expanded(box: Sandbox, cc: str) -> None:
    box.write("a.c", "#define NOW __TIME__\n" + PLAIN)
    box.warm("$CC -c a.c")


@pytest.mark.parametrize("use", ["-include p.h", "-Xclang -include-pch -Xclang p.h.gch", ""])
def test_precompiled_header(box: Sandbox, cc: str, use: str) -> None:
    if (cc, bool(use), "Xclang" in use) in (("gcc", True, True), ("clang", False, False)):
        use = "-include-pch p.h.gch" if cc == "clang" else "-Winvalid-pch -include p.h"
    box.write("p.h", '#include "v.h"\n#define NOW __DATE__\n')
    box.write("a.c", '#include "p.h"\n' * (not use) + "int v = V;\n")
    box.write("now.c", '#include "p.h"\n' * (not use) + "int size = sizeof NOW;\n")
    for value in (1, 2):
        box.define("v.h", value)
        box.prepare("$CC -c -x c-header p.h -o p.h.gch", "p.h.gch")
        box.warm(f"$CC {use} -c a.c")
    box.bypassed(f"$CC {use} -c now.c")


@pytest.mark.parametrize("gch", ["p.h.gch", "p.h.gch/c"])
@pytest.mark.parametrize("test", ['HAS("o.h")', "FOUND", "__has_include(NAME)"])
def test_a_probe_that_only_a_precompiled_header_shows(box: Sandbox, gch: str, test: str) -> None:
    macros = {"HAS": "(x) __has_include(x)", "FOUND": ' __has_include("o.h")', "NAME": ' "o.h"'}
    (name,) = (name for name in macros if name in test)
    box.write("p.h", f"#define {name}{macros[name]}\n#if {test} + D\n#endif\n")
    (box.work / gch).parent.mkdir(exist_ok=True)
    box.prepare(f"gcc -DD=1 p.h -o {gch}", gch)
    box.remove("p.h")
    box.write("a.c", '#include "p.h"\n' + TESTS_FOR.format(test) + f"#undef {name}\n")
    box.warm("gcc -DD=1 -c a.c")
    box.write("o.h", "")
    box.warm("gcc -DD=1 -c a.c")


def test_precompiling_as_cmake_does(box: Sandbox) -> None:
    box.write("p.c", "")
    flags = "-fpch-instantiate-templates -Xclang -emit-pch -Xclang -include -Xclang p.h"
    command = f"clang {flags} -x c-header -MD -o p.pch -c p.c"
    box.write("p.h", '#define N "v.h"\n#include N\n')
    for name in ("inc/v.h", "v.h"):
        box.define(name, 1)
        box.warm(f"{command} -Iinc")
    box.write("p.h", "int size = sizeof __DATE__;\n")
    box.compile(command)
    assert box.bypass_reasons() == ["reads_clock"]


def test_precompiling_with_gcc_as_cmake_does(box: Sandbox) -> None:
    """The output is where gcc would otherwise seek a precompiled form of the forced header."""
    box.write("p.c", "")
    box.write("a.c", "int v = V;\n")
    for value in (1, 2):
        box.define("p.h", value)
        for _ in range(2):
            box.compile("gcc -Winvalid-pch -x c-header -include p.h -MD -o p.h.gch -c p.c")
        assert box.counts() == {"miss": 2 * value - 1, "hit": 2 * value - 1}
        box.warm("gcc -Winvalid-pch -include p.h -c a.c")


def test_a_precompiled_header_appears(box: Sandbox, cc: str) -> None:
    box.write("a.c", "int v = V;\n")
    box.define("p.h", 1)
    box.define("other.h", 2)
    box.warm("$CC -include p.h -c a.c")
    box.prepare("$CC -c -x c-header other.h -o p.h.gch", "p.h.gch")
    box.warm("$CC -include p.h -c a.c")


@pytest.mark.parametrize("mode", ["-c", "-S", "-E", "-M", "-fsyntax-only", "-E -o a.i"])
def test_failures_and_probes(box: Sandbox, cc: str, mode: str) -> None:
    box.write("a.c", INCLUDES_V)
    box.warm(f"$CC -Iinc {mode} a.c", fails=True)
    box.define("inc/v.h", 1)
    box.warm(f"$CC -Iinc {mode} a.c")
    box.write("inc/v.h", "#error no\n")
    box.warm(f"$CC -Iinc {mode} a.c", fails=None)


def test_a_failure_treats_an_old_output_as_the_compiler_does(box: Sandbox, cc: str) -> None:
    box.write("a.c", "#error no\n")
    box.warm("$CC -MD -c a.c", fails=True)
    results = []
    for call in (box.split, box.launched, box.launched):
        box.write("a.o", "old")
        box.write("a.d", "old")
        box.run(call("$CC -MD -c a.c"))
        results.append([box.exists(name) and box.read(name) for name in ("a.o", "a.d")])
    assert results[1:] == results[:1] * 2


def test_source_on_standard_input(box: Sandbox, cc: str) -> None:
    for folder in ("inc", "."):
        box.define(f"{folder}/v.h", len(folder))
        box.warm("$CC -Iinc -E -", stdin=INCLUDES_V)


def compile_during(box: Sandbox, command: str, edit: str) -> None:
    """The assembler is stopped as it starts, and goes on once the change is made."""
    log = box.write(box.root / "signals", "")
    stop = ["-P", tool("as"), "-e", "trace=execve", "-e", "inject=execve:signal=STOP"]
    via = [tool("strace"), "-fq", "-o", log, *stop]
    process = box.start(box.launched(command), via=via)
    wait_until(lambda: "stopped by SIGSTOP" in log.read_text(), "the assembler to start")
    box.succeed(shell(edit))
    (stopped,) = (line for line in log.read_text().splitlines() if "stopped by" in line)
    os.kill(int(stopped.split()[0]), signal.SIGCONT)
    assert box.finish(process).exit == 0


@pytest.mark.parametrize("edit", ["echo '#define V 2' > inc/v.h", "rm inc/v.h", "echo > v.h"])
def test_a_change_during_the_compile(box: Sandbox, edit: str) -> None:
    box.define("inc/v.h", 1)
    box.define("last/v.h", 3)
    box.write("a.c", INCLUDES_V)
    compile_during(box, "gcc -Iinc -Ilast -MMD -c a.c", edit)
    assert box.bypass_reasons() == ["input_changed"]


@pytest.mark.parametrize(
    ("edit", "matters"),
    [
        ("ln -sfn ../two inc/lib", True),
        ("mv one old; mv two one", True),
        ("mv one/sub old; mv two/sub one; touch one/sub/new", True),
        ("touch new ../new inc/new one/sub/new", False),
    ],
)
def test_a_folder_changes_during_the_compile(box: Sandbox, edit: str, matters: bool) -> None:
    """A macro names the header, so it is first seen after the run."""
    box.define("one/sub/v.h", 1)
    box.define("two/sub/v.h", 2)
    box.symlink("inc/lib", "../one")
    box.write("a.c", "#define N <lib/sub/v.h>\n#include N\nint v = V;\n")
    time.sleep(0.02)
    command = f"gcc -I{box.work}/inc -c a.c"
    compile_during(box, command, edit)
    assert box.bypass_reasons() == ["input_changed"] * matters
    box.remove("a.o")
    assert box.outcome(command) == ("miss" if matters else "hit")


@pytest.mark.parametrize(
    ("flags", "seeks", "edit", "matters"),
    [
        ("", "__has_include(<o.h>)", "rm o.h", True),
        ("", "__has_include(<sub/o.h>)", "rm sub/o.h", True),
        ("", "__has_include(<sub/o.h>)", "rm -r sub", True),
        ("", "__has_include(<sub/o.h>)", "mv sub old; mv empty sub; touch sub/new", True),
        ("", "__has_include(<link.h>)", "rm sub/o.h", True),
        ("-MMD", "1\n#include <sub/o.h>", "rm sub/o.h", True),
        ("", "1\n#include <sub/last.h>", "touch new sub/new", False),
        (
            "-MMD",
            "__has_include(<version>)\n#include <empty/last.h>",
            "touch new empty/new; rm o.h",
            False,
        ),
    ],
)
def test_a_header_that_only_a_system_header_seeks_goes_during_the_compile(
    box: Sandbox, flags: str, seeks: str, edit: str, matters: bool
) -> None:
    """A macro names the system header, so it is first read after the run, as an old one is."""
    box.write("system/s.h", f"#if {seeks}\nint found;\n#endif\n")
    box.write("system/version", "")
    box.write("VERSION", "")
    for value, name in enumerate(("o.h", "sub/o.h", "system/sub/last.h", "system/empty/last.h")):
        box.define(name, value)
    if "#include <sub/o.h>" in seeks:
        box.define("system/sub/o.h", 9)
    box.symlink("link.h", "sub/o.h")
    box.mkdir("empty")
    box.write("a.c", "#define N <s.h>\n#include N\n#ifdef V\nint v = V;\n#endif\n")
    time.sleep(0.02)
    output = "a.o" if matters else "empty/a.o"
    command = f"gcc -I. -isystem system {flags} -c a.c -o {output}"
    compile_during(box, command, edit)
    assert box.bypass_reasons() == ["input_changed"] * matters
    box.remove(output)
    assert box.outcome(command) == ("miss" if matters else "hit")


@pytest.mark.parametrize("variable", ["TMPDIR", "TEMPDIR"])
def test_a_failure_for_lack_of_a_temporary_folder(box: Sandbox, variable: str) -> None:
    box.write("a.c", "int main(void) { return 0; }\n")
    via = ["env", "-u", "TMPDIR", f"{variable}={box.work}/gone"]
    assert box.outcome("clang a.c", via=via, fails=True) == "bypass"
    box.warm("clang a.c")


@pytest.mark.parametrize("command", ["clang -c a.c", "gcc -pipe -c a.c", "clang -fuse-ld=lld m.o"])
def test_a_full_temporary_folder(box: Sandbox, command: str) -> None:
    box.write("a.c", "int main(void) { return 0; }\n")
    box.prepare("gcc -c a.c -o m.o", "m.o")
    box.mkdir("full")
    via = with_mounts("mount -t tmpfs -o size=64k none full; head -c 65536 /dev/zero > full/fill")
    box.same_as_bare(command, via=via, env={"TMPDIR": f"{box.work}/full"})


def test_a_change_to_a_library_of_the_compiler(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.mkdir("lib")
    env = {"LD_LIBRARY_PATH": f"{box.work}/lib"}
    box.warm("gcc -c a.c", env=env)
    library = Path(box.prepare("gcc -print-file-name=libmpfr.so.6")).read_bytes()
    for tail in (b"", b"changed"):
        box.write("lib/libmpfr.so.6", library + tail)
        assert box.outcome("gcc -c a.c", env=env) == "miss"
        assert "libmpfr" in box.why()


@pytest.mark.parametrize("place", ["-Btools/", "PATH"])
def test_another_assembler_appears(box: Sandbox, place: str) -> None:
    box.write("a.c", PLAIN)
    box.mkdir("tools")
    command = f"gcc {place.replace('PATH', '')} -c a.c"
    env = box.path_with("tools") if place == "PATH" else {}
    box.warm(command, env=env)
    box.script("tools/as", f'exec {tool("as")} --defsym added=1 "$@"')
    assert box.outcome(command, env=env) == "bypass"


@pytest.mark.parametrize("prefix", ["tools", "tools/"])
def test_headers_appear_under_a_prefix(box: Sandbox, prefix: str) -> None:
    box.write("a.c", "#include <stddef.h>\n#ifdef V\nint v = V;\n#endif\n")
    box.warm(f"gcc -B{prefix} -c a.c")
    box.define("tools/include/stddef.h", 1)
    box.warm(f"gcc -B{prefix} -c a.c")


@pytest.mark.parametrize(
    ("flag", "name"), [("-fopenmp", "gomp"), ("-fsanitize=leak -static-liblsan", "sanitizer")]
)
def test_specs_of_a_runtime_library_appear(box: Sandbox, flag: str, name: str) -> None:
    box.write("a.c", "int main(void) { return 0; }\n")
    box.prepare("gcc -c a.c", "a.o")
    box.mkdir("own")
    box.warm(f"gcc -Bown/ {flag} a.o")
    box.write(f"own/lib{name}.spec", "*link_gomp: -lnowhere\n\n*link_liblsan: -lnowhere\n\n")
    assert box.outcome(f"gcc -Bown/ {flag} a.o", fails=True) != "hit"


def test_specs_and_configuration_files_appear(box: Sandbox) -> None:
    box.write("a.c", "#ifdef V\nint v = V;\n#endif\n")
    box.mkdir("bin")
    shutil.copy(Path(tool("clang-16")).resolve(), box.work / "bin/clang")
    for command in ("gcc -Bbin/ -c a.c", "bin/clang -c a.c"):
        box.warm(command)
        for value in (1, 2):
            box.write("bin/specs", f"*cpp:\n+ -DV={value}\n\n")
            box.write("bin/clang.cfg", "@more\n")
            box.write("bin/more", f"-DV={value}\n")
            box.warm(command)
        box.remove("bin/specs", "bin/clang.cfg")


@pytest.mark.parametrize("flags", ["", "-MMD", "-arch arm64 -arch x86_64", "-ObjC"])
def test_frameworks(box: Sandbox, flags: str) -> None:
    make_frameworks(box)
    with_lipo(box)
    box.write("a.c", USES_FRAMEWORKS)
    command = f"{CLANG} -isysroot sdk {flags} -Ffirst -Fown -c a.c"
    box.warm(command)
    for path, text in (
        (INNER, "#define V 2\n"),
        (f"{FRAMEWORKS}/Inner.framework/Headers/Inner.h", "#define V 3\n"),
        ("own/Kit.framework/Headers/Kit.h", "#define KIT 20\n"),
        ("first/Kit.framework/Headers/Kit.h", "#define KIT 30\n"),
    ):
        box.write(path, text)
        box.warm(command)


def test_header_map(box: Sandbox) -> None:
    box.write("a.c", INCLUDES_V)
    command = "clang -Imap.hmap -Ilast -c a.c"
    for number, name in enumerate(("last/v.h", "one.h", "last/sub/two.h")):
        box.define(name, number)
    box.warm(command)
    for path in (f"{box.work}/one.h", "sub/two.h", f"{box.work}/later.h"):
        box.write("map.hmap", header_map({"V.h": path}))
        box.warm(command)
    box.define("later.h", 9)
    box.warm(command)


def test_each_architecture_has_its_own_headers(box: Sandbox) -> None:
    with_lipo(box)
    box.write("a.c", "#ifdef __arm64__\n#include <arm.h>\n#else\n#include X\n#endif\nint v = V;\n")
    command = f"{CLANG} -arch arm64 -arch x86_64 -Xarch_arm64 -Iarm -I. '-DX=<x.h>' -MD -c a.c"
    box.define("x.h", 1)
    for value, name in enumerate(("arm.h", "arm/arm.h", "x.h", "arm/arm.h")):
        box.define(name, value)
        box.warm(command)


def test_a_switch_of_xcode(box: Sandbox) -> None:
    """The stand-in chooses as Apple's /usr/bin/clang does."""
    clang = box.write("usr/clang", box.read(box.install("xcode_shim")), 0o755)
    box.write("a.c", "#include <v.h>\nint v = V + __clang_major__;\n")
    for name, program in (("old", "clang"), ("new", "clang-16")):
        box.symlink(f"{name}/usr/bin/clang", tool(program))
        box.define(f"{name}/SDKs/1.sdk/usr/include/v.h", 1)
        box.define(f"{name}/SDKs/2.sdk/usr/include/v.h", 2)
        box.symlink(f"{name}/SDKs/MacOSX.sdk", "1.sdk")
    # /var/db may not exist to be mounted on. What else the test needs of /var is mounted back.
    var = box.root / "var"
    needed = (box.root, box.program, TESTS, *map(Path, box.env["PATH"].split(":")))
    below = (path.resolve().parts for path in needed)
    kept = {parts[2] for parts in below if parts[1:2] == ("var",) and len(parts) > 2}
    box.mkdir(*(var / name for name in kept))
    binds = "".join(f"mount --rbind /var/{name} {var}/{name}; " for name in kept)
    via = with_mounts(f"{binds}mount --rbind {var} /var")
    command = f"{clang} --target=arm64-apple-macos11 -c a.c"
    for name in ("old", "new"):
        box.symlink(var / "db/xcode_select_link", box.work / name)
        box.warm(command, via=via)
        version = box.prepare(f"{name}/usr/bin/clang -dumpversion")
        assert version in box.ccshim("explain", *box.split(command), via=via).stdout
    box.symlink("new/SDKs/MacOSX.sdk", "2.sdk")
    box.warm(command, via=via)
    for name in ("old", "new"):
        box.symlink("chosen", name)
        box.warm(command, via=via, env={"DEVELOPER_DIR": f"{box.work}/chosen"})
    box.warm(command, via=via, env={"SDKROOT": f"{box.work}/new/SDKs/1.sdk"})


def test_harmless_changes_and_a_second_checkout(box: Sandbox, cc: str) -> None:
    for tree in ("one", "two"):
        box.write(f"{tree}/a.c", INCLUDES_V)
        box.write(f"{tree}/inc/v.h", "#define V 1\n/* one */\n")
    box.warm("$CC -I$WORK/one/inc -MD -c $WORK/one/a.c", cwd="one")
    box.write("one/inc/v.h", "#define V 1\n/* two */\n")
    assert box.outcome("$CC -I$WORK/one/inc -MD -c $WORK/one/a.c -o b.o", cwd="one") == "hit"
    assert box.outcome("$CC -I$WORK/one/inc -DUNUSED -MD -c $WORK/one/a.c", cwd="one") == "hit"
    assert box.outcome("$CC -I$WORK/two/inc -MD -c $WORK/two/a.c", cwd="two") == "hit"
    box.define("two/v.h", 2)
    assert box.outcome("$CC -I$WORK/two/inc -MD -c $WORK/two/a.c", cwd="two") == "miss"
    assert "v.h" in box.why()


def test_entries_of_the_first_release(box: Sandbox, first_release: Path) -> None:
    """Its compiler observer kept no absent paths, so its entries must not be found."""
    box.write("a.c", INCLUDES_V)
    box.define("inc/v.h", 1)
    box.effects([first_release, *box.split("gcc -Iinc -c a.c")])
    assert box.counts() == {"miss": 1}
    box.define("v.h", 2)
    box.warm("gcc -Iinc -c a.c")
