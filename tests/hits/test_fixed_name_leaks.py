"""Ways in which a fixed name, or one of relocate's maps, could change what a build gives."""

import re

import pytest

from hits.test_fixed_names import FIRST, MARK, SECOND, Checkout
from support.sandbox import Sandbox

pytestmark = pytest.mark.usefixtures("seccomp")

PRINTS_FILE = 'int printf(const char *, ...);\nint main() { printf("%s %d", FILE, sizeof FILE); }\n'
PROJECT = {"src/a.c": PRINTS_FILE.replace("FILE", "__FILE__")}


def printed_path(checkout: Checkout, flags: str = "") -> str:
    """Links without ccshim."""
    checkout.run(f"{checkout.box.cc} {flags} a.o -o a")
    path, size = checkout.run("./a").split()
    assert int(size) == len(path) + 1
    return path


def test_a_name_that_shares_its_end_with_a_variable(box: Sandbox) -> None:
    checkout = Checkout(box, FIRST, {"a.c": "int main(int n, char **in) { return n; }\n"}, ".")
    box.script("compile", 'exec clang "$@"')
    checkout.call(f"{box.work}/compile -gdwarf-4 a.c -o a")
    names = re.findall(r"DW_AT_name .*: (\w+)$", checkout.run("readelf -wi a"), re.MULTILINE)
    assert names[:3] == ["main", "n", "in"]


def test_a_record_of_the_flags_in_intermediate_code(box: Sandbox) -> None:
    checkout = Checkout(box, FIRST, PROJECT)
    checkout.call("clang -flto -frecord-command-line -c {top}/src/a.c")
    checkout.run("clang -flto -fuse-ld=lld a.o -o a")
    assert "-frecord-command-line" in checkout.run("readelf -p .GCC.command.line a")
    assert MARK not in (checkout.build / "a").read_bytes()


@pytest.mark.parametrize("relocate", ["on", "off"])
def test_a_module_that_is_compiled_from_its_precompiled_file(box: Sandbox, relocate: str) -> None:
    source = "module;\n#include <v.h>\nexport module m;\nexport int f() { return V; }\n"
    checkout = Checkout(box, FIRST, {"m.cppm": source})
    box.define("sdk/v.h", 1)
    box.env["CCSHIM_RELOCATE_FOLDERS"] = str(box.work / "sdk")
    box.script("compile", 'exec clang "$@"')
    compiler = f"{box.work}/compile -std=c++20"
    checkout.call(f"{compiler} -I{box.work}/sdk --precompile {{top}}/m.cppm -o m.pcm")
    box.env["CCSHIM_RELOCATE"] = relocate
    assert checkout.call("clang -std=c++20 -c m.pcm -o m.o")[1] == ""
    assert " T " in checkout.run("nm m.o")


def test_symbols_that_are_named_after_a_path(box: Sandbox) -> None:
    checkout = Checkout(box, FIRST, {"data": "x"})
    checkout.call("gcc -r -nostdlib -Wl,-b,binary {top}/data -o a.o")
    name = re.sub(r"\W", "_", f"{checkout.top}/data")
    assert f"_binary_{name}_start" in checkout.run("nm a.o")


def test_a_script_that_takes_the_name_of_the_checkout(box: Sandbox) -> None:
    checkout = Checkout(box, FIRST, {"a.c": PRINTS_FILE}, ".")
    box.script("compile", 'exec gcc -DFILE="\\"${PWD##*/}\\"" "$@"')
    checkout.call(f"{box.work}/compile -c a.c")
    assert printed_path(checkout) == FIRST


@pytest.mark.parametrize(("added", "typed"), [("", "-flto"), ("-flto", "")])
def test_lto_behind_a_script(box: Sandbox, cc: str, added: str, typed: str) -> None:
    checkout = Checkout(box, FIRST, PROJECT)
    box.script("compile", f'exec {cc} {added} "$@"')
    checkout.call(f"{box.work}/compile {typed} -c {{top}}/src/a.c")
    assert printed_path(checkout, "-flto") == f"{checkout.top}/src/a.c"


@pytest.mark.parametrize("flag", ["-flto", "-fsanitize=undefined"])
def test_a_header_in_a_folder_that_only_a_variable_names(box: Sandbox, flag: str) -> None:
    checkout = Checkout(box, FIRST, {"a.c": "#include <v.h>\n"})
    box.write("env/include/v.h", PROJECT["src/a.c"])
    env = {"VIRTUAL_ENV": f"{box.work}/env", "CPATH": f"{box.work}/env/include"}
    checkout.call(f"gcc {flag} -c {{top}}/a.c", env=env)
    assert printed_path(checkout, flag) == "/ccshim/venv/include/v.h"


@pytest.mark.parametrize("target", ["/src", "{top}"])
def test_the_users_map_covers_the_build_folder(box: Sandbox, target: str) -> None:
    files = {"b/a.c": PROJECT["src/a.c"], "b/CMakeCache.txt": ""}
    for name in (FIRST, SECOND):
        checkout = Checkout(box, name, files)
        command = f"gcc -fsanitize=undefined -ffile-prefix-map={{top}}={target} -c {{top}}/b/a.c"
        outcome = checkout.call(command)[0]
        expected = f"{target}/b/a.c".format(top=checkout.top)
        assert printed_path(checkout, "-fsanitize=undefined") == expected
    assert outcome == ("hit" if target == "/src" else "miss")


@pytest.mark.parametrize("source", ["{top}/src/a.c", "../src/a.c"])
@pytest.mark.parametrize("flag", ["-gz", "-Wl,-T,{top}/more.ld"])
def test_an_lto_link_that_cannot_have_fixed_names(box: Sandbox, source: str, flag: str) -> None:
    script = "SECTIONS { .more : { *(.more) } } INSERT AFTER .text;"
    checkout = Checkout(box, FIRST, {**PROJECT, "more.ld": script})
    checkout.call(f"gcc -g -flto -c {source}")
    checkout.call(f"gcc -g -flto {flag} a.o -o a")
    assert MARK.decode() not in checkout.run("readelf -wil a")
    command = f"gdb -nx -batch -ex 'list *main' {checkout.build}/a"
    assert "int main" in checkout.run(command, cwd=checkout.top)


@pytest.mark.parametrize("compiler", ["gcc -fprofile-arcs", "{top}/compile"])
def test_a_profile_fits_the_compile_that_uses_it(box: Sandbox, compiler: str) -> None:
    checkout = Checkout(box, FIRST, PROJECT)
    box.script(f"{FIRST}/compile", 'exec gcc -fprofile-generate "$@"')
    checkout.call(f"{compiler} -O2 -c {{top}}/src/a.c")
    printed_path(checkout, "-fprofile-generate")
    assert checkout.call("gcc -O2 -fprofile-use -c {top}/src/a.c")[1] == ""


def test_gcov_finds_the_source_of_a_step_at_real_names(box: Sandbox) -> None:
    checkout = Checkout(box, FIRST, PROJECT)
    checkout.call("gcc --coverage -c {top}/src/a.c", env={"CCSHIM_CACHE": "off"})
    printed_path(checkout, "--coverage")
    assert "int main" in checkout.run("gcov -t a.gcda")


def test_llvm_cov_finds_the_source(box: Sandbox) -> None:
    checkout = Checkout(box, FIRST, PROJECT)
    checkout.call("clang -w -fprofile-instr-generate -fcoverage-mapping {top}/src/a.c -o a")
    checkout.run("./a")
    checkout.run("llvm-profdata merge default.profraw -o profile")
    assert "int main" in checkout.run("llvm-cov show a -instr-profile profile")


def test_a_header_that_gcc_precompiled_in_another_folder(box: Sandbox) -> None:
    files = {
        "v.h": "__attribute__((deprecated)) int f();\n",
        "a.c": '#include "v.h"\nint *p = f;\n',
    }
    checkout = Checkout(box, FIRST, files)
    box.compile(f"gcc -g -c {checkout.top}/v.h", cwd=checkout.top)
    assert f"{checkout.top}/v.h:1" in checkout.call("gcc -g -c {top}/a.c")[1]
    assert MARK not in (checkout.build / "a.o").read_bytes()


def test_messages_that_are_broken_into_lines(box: Sandbox) -> None:
    checkout = Checkout(box, FIRST, {"a.c": "void f(void) { int a_variable_with_no_use; }\n"})
    command = "gcc -Wall -flto -fmessage-length=150 -c {top}/a.c"
    assert checkout.call(command)[1] == checkout.bare_stderr(command)


@pytest.mark.parametrize("flag", ["", "-flto"])
def test_a_source_that_includes_itself(box: Sandbox, cc: str, flag: str) -> None:
    text = "#ifndef AGAIN\n#define AGAIN\n#include __FILE__\n#endif\n"
    checkout = Checkout(box, FIRST, {"src/a.c": text})
    for outcome in ("miss", "hit"):
        assert checkout.call(f"$CC {flag} -c {{top}}/src/a.c") == (outcome, "")


def test_a_script_that_takes_the_parent_of_a_link(box: Sandbox) -> None:
    checkout = Checkout(box, "real/top", {"a.c": "#include <v.h>\n" + PRINTS_FILE}, ".")
    box.symlink("top", checkout.top)
    checkout.top = checkout.build = box.work / "top"
    box.write("real/vendor/v.h", '#define FILE "physical"\n')
    box.write("vendor/v.h", '#define FILE "logical"\n')
    box.script("compile", 'exec gcc -I"${PWD%/*}/vendor" "$@"')
    checkout.call(f"{box.work}/compile -c a.c")
    assert printed_path(checkout) == "logical"


def test_a_signed_program_is_not_patched(box: Sandbox) -> None:
    checkout = Checkout(box, FIRST, {"a.c": "int main(void) { return 0; }\n"})
    compiler = "clang -target arm64-apple-macos11"
    checkout.run(f"{compiler} -g -c {{top}}/a.c")
    link = f"{compiler} -fuse-ld=lld -mlinker-version=600 -nostdlib {checkout.build}/a.o -o a"
    box.same_as_bare(link, cwd=checkout.build)


def test_an_output_behind_a_link(box: Sandbox) -> None:
    checkout = Checkout(box, FIRST, {**PROJECT, "rules": ""})
    box.symlink(f"{FIRST}/b/a.d", "../rules")
    checkout.call("gcc -w -flto -MD -c {top}/src/a.c")
    assert f" {checkout.top}/src/a.c".encode() in box.read(f"{FIRST}/rules")


@pytest.mark.parametrize("variable", ["CONDA_PREFIX", "CCSHIM_RELOCATE_FOLDERS"])
@pytest.mark.parametrize("is_set_first", [True, False])
def test_a_precompiled_header_outlives_a_variable(
    box: Sandbox, variable: str, is_set_first: bool
) -> None:
    text = "#include <v.h>\n"
    box.write("env/conda-meta/history", "")
    box.write("env/include/v.h", "#pragma once\nstruct s { int x; };\n")
    flags = f"-g -MD -I{box.work}/env/include"
    first, then = ({variable: f"{box.work}/env"}, {})[:: 1 if is_set_first else -1]
    for name, outcome in ((FIRST, "miss"), (SECOND, "hit")):
        checkout = Checkout(box, name, {"p.h": text, "a.c": text + "struct s v;\n"})
        assert checkout.call(f"clang {flags} {{top}}/p.h -o p.pch", env=first)[0] == outcome
        use = f"clang {flags} -include-pch p.pch -c {{top}}/a.c"
        assert checkout.call(use, env=then)[0] == outcome, box.why()
        assert MARK not in box.read(checkout.build / "a.o") + box.read(checkout.build / "a.d")


def test_a_precompiled_header_that_includes_by_absolute_path(box: Sandbox) -> None:
    files = {"p.h": '#include "{top}/v.h"\n', "v.h": "enum { V };\n", "a.c": "int v = V;\n"}
    checkout = Checkout(box, FIRST, files)
    checkout.expect("miss", "clang {top}/p.h -o p.pch", "clang -include-pch p.pch -c {top}/a.c")


@pytest.mark.parametrize("command", ["gcc {} -o a", "{{top}}/compile -c {}"])
def test_the_path_of_the_counts_has_no_extra_slash(box: Sandbox, command: str) -> None:
    checkout = Checkout(box, FIRST, PROJECT)
    box.script(f"{FIRST}/compile", 'exec gcc "$@"')
    checkout.call(command.format("--coverage {top}/src/a.c"))
    data = box.read(checkout.build / ("a" if "-o" in command else "a.o"))
    assert f"{checkout.build}/a.gcda".encode() in data
    assert f"/{checkout.build}/a.gcda".encode() not in data


def test_a_separate_debug_file_fits_its_checksum(box: Sandbox) -> None:
    checkout = Checkout(box, FIRST, PROJECT)
    split = (
        "objcopy --only-keep-debug a $PWD/tmp.dbg; objcopy -g --add-gnu-debuglink=$PWD/tmp.dbg a"
    )
    box.script("compile", f'gcc "$@" && {split}')
    checkout.call(f"{box.work}/compile -g {{top}}/src/a.c -o a")
    assert "Line 2 of" in checkout.run("gdb -nx -batch -ex 'info line main' a")


def test_a_header_that_is_reached_by_both_names_is_listed_once(box: Sandbox) -> None:
    checkout = Checkout(box, FIRST, {"a.c": '#include "v.h"\n#include V\n', "v.h": ""})
    checkout.call("""clang -flto '-DV="{top}/v.h"' -MD -c {top}/a.c""")
    assert box.read(checkout.build / "a.d").count(b"/v.h") == 1
