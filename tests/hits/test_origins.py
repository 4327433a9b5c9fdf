"""A path moves with a checkout only where it came from a word that moved with it."""

import pytest

from support.machine import tool, with_mounts
from support.sandbox import Sandbox
from support.sources import USES_V

pytestmark = pytest.mark.usefixtures("seccomp")

TREES = ("one", "the/second")
SYSTEM_V = "#include <v.h>\n" + USES_V
MAP = "-ffile-prefix-map={root}=."
HASH = "constexpr unsigned hash(const char *s) { return *s ? *s + 33 * hash(s + 1) : 0; }\n"
TYPE_ID = (
    HASH + "template <class T> constexpr unsigned id() { return hash(__PRETTY_FUNCTION__); }\n"
)
OF_A_LAMBDA = "auto lambda = [] {};\nextern const unsigned k = id<decltype(lambda)>();\n"


def check_out(box: Sandbox, files: dict[str, str]) -> None:
    for tree in TREES:
        box.mkdir(f"{tree}/app")
        for name, text in files.items():
            box.write(f"{tree}/{name}", text)


def build(box: Sandbox, template: str, tree: str, **options) -> str:
    return box.outcome(template.format(root=f"$WORK/{tree}"), cwd=f"{tree}/app", **options)


def build_both(box: Sandbox, template: str, **options) -> list[str]:
    return [build(box, template, tree, **options) for tree in TREES]


@pytest.mark.parametrize("flag", ["-isystem", "-idirafter", "-I"])
def test_another_sdk_spelled_through_its_bin(box: Sandbox, cc: str, flag: str) -> None:
    box.write("p/a.c", SYSTEM_V)
    outcomes = []
    for sdk, value in (("sdk1", 1), ("sdk2", 2), ("sdk3", 1)):
        box.mkdir(f"{sdk}/bin")
        box.define(f"{sdk}/include/v.h", value)
        command = f"$CC {flag} $WORK/{sdk}/bin/../include -MD -c a.c"
        outcomes.append(box.outcome(command, cwd="p"))
    assert outcomes == ["miss", "miss", "hit"], box.why()


def test_system_folder_beside_the_project(box: Sandbox, cc: str) -> None:
    check_out(box, {"app/a.c": SYSTEM_V, "vendor/v.h": "#define V 1\n"})
    command = "$CC -isystem {root}/app/../vendor -MD -c a.c"
    assert build_both(box, command) == ["miss", "hit"], box.why()
    box.define(f"{TREES[1]}/vendor/v.h", 2)
    assert build(box, command, TREES[1]) == "miss"


@pytest.mark.parametrize(
    ("flags", "header"),
    [
        ("-isystem {root}/vendor", '#include "../other/w.h"\n'),
        ("-I{root}/vendor", '#pragma GCC system_header\n#include "../other/w.h"\n'),
        ("-isystem {root}/vendor -I$WORK/one/other", '#include "../other/w.h"\n'),
    ],
    ids=["system", "pragma", "also-named"],
)
def test_system_header_climbs_out_of_its_folder(box: Sandbox, flags: str, header: str) -> None:
    check_out(box, {"app/a.c": SYSTEM_V, "vendor/v.h": header})
    for value, tree in enumerate(TREES):
        box.define(f"{tree}/other/w.h", value)
    assert build_both(box, f"gcc {flags} -MD -c a.c") == ["miss", "miss"]


def test_system_header_climbs_within_the_checkout(box: Sandbox) -> None:
    files = {"app/a.c": SYSTEM_V, "vendor/a/w.h": "#define V 1\n"}
    check_out(box, files | {"vendor/v.h": '#include "a/../a/w.h"\n'})
    command = "gcc -isystem {root}/vendor -MD -c a.c"
    assert build_both(box, command) == ["miss", "hit"], box.why()


def test_link_to_a_folder_of_the_system_is_turned_elsewhere(box: Sandbox) -> None:
    box.write("a.c", "#include <sub/limits.h>\nint n = PATH_MAX;\n")
    box.symlink("vendor/sub", "/usr/include/linux")
    box.warm("gcc -isystem $WORK/vendor -c a.c")
    box.write("mine/limits.h", "#define PATH_MAX 1\n")
    box.symlink("vendor/sub", "../mine")
    assert box.outcome("gcc -isystem $WORK/vendor -c a.c") == "miss"


STRINGIFY = "#define S(x) #x\n#define STR(x) S(x)\n#define ID(x) x\n"


@pytest.mark.parametrize("mapped", ["", MAP], ids=["plain", "mapped"])
@pytest.mark.parametrize(
    ("text", "flags", "env"),
    [
        ("#include CFG", "-DCFG='\"$WORK/one/v.h\"'", {}),
        (STRINGIFY + "#include STR(ID(TOP)/NAME/v.h)", "-DTOP=$WORK -DNAME=one", {}),
        ("#include <one/v.h>", "", {"CPATH": "$WORK"}),
        ("#include <one/v.h>", "--sysroot=$WORK -I=/", {}),
        ('#include "$WORK/all.h"', "", {}),
    ],
    ids=["define", "pieces", "variable", "sysroot", "includer"],
)
def test_fixed_path_into_the_first_checkout(
    box: Sandbox, cc: str, mapped: str, text: str, flags: str, env: dict[str, str]
) -> None:
    source = f"{text.replace('$WORK', str(box.work))}\n{USES_V}"
    check_out(box, {"app/a.c": source, "v.h": "#define V 1\n"})
    box.write("all.h", '#include "one/v.h"\n')
    env = {name: str(box.work) for name in env}
    command = f"$CC -I{{root}} {flags} {mapped} -MD -c {{root}}/app/a.c"
    build(box, command, "one", env=env)
    box.define("one/v.h", 2)
    assert build(box, command, TREES[1], env=env) == "miss"


def test_fixed_path_that_is_sought_in_vain(box: Sandbox, cc: str) -> None:
    check_out(box, {"app/a.c": "#if __has_include(CFG)\nint has;\n#endif\nint x;\n"})
    command = f"$CC -DCFG='\"$WORK/one/app/v.h\"' {MAP} -c {{root}}/app/a.c"
    build(box, command, "one")
    box.define("one/app/v.h", 1)
    assert build(box, command, TREES[1]) == "miss"


def test_computed_include_that_moves_hits(box: Sandbox, cc: str) -> None:
    check_out(box, {"app/a.c": "#include CFG\n" + USES_V, "inc/v.h": "#define V 1\n"})
    command = f"$CC -DCFG='<v.h>' -I{{root}}/inc {MAP} -MD -c {{root}}/app/a.c"
    assert build_both(box, command) == ["miss", "hit"], box.why()
    assert build(box, command, TREES[1]) == "hit"
    assert box.why().endswith(": hit")


def test_unused_define_with_the_checkouts_path_hits(box: Sandbox, cc: str) -> None:
    check_out(box, {"app/a.c": "int x;\n"})
    command = "$CC -DTOP='\"{root}\"' -c {root}/app/a.c"
    assert build_both(box, command) == ["miss", "hit"], box.why()


@pytest.mark.parametrize("order", [1, -1], ids=["from", "to"])
@pytest.mark.parametrize("what", ["header", "directory"])
def test_map_covers_a_longer_name(box: Sandbox, cc: str, order: int, what: str) -> None:
    """A map of one also rewrites one-sdk."""
    source = f'#include "{box.work}/one-sdk/v.h"\n' if what == "header" else "int x;\n"
    check_out(box, {"app/a.c": source})
    box.write("one-sdk/v.h", "const char *name = __FILE__;\n")
    for tree in TREES[::order]:
        command = f"$CC -g {MAP} -c {{root}}/app/a.c".format(root=f"$WORK/{tree}")
        box.same_as_bare(command, cwd="one-sdk" if what == "directory" else f"{tree}/app")


@pytest.mark.parametrize(
    "source",
    [
        TYPE_ID + OF_A_LAMBDA,
        TYPE_ID.replace("__PRETTY_FUNCTION__", "JOIN(__PRETTY_, FUNCTION__)").replace(
            HASH, f"#define JOIN(a, b) a##b\n{HASH}"
        )
        + OF_A_LAMBDA,
        "#include <source_location>\n"
        + TYPE_ID.replace("__PRETTY_FUNCTION__", "std::source_location::current().function_name()")
        + OF_A_LAMBDA,
    ],
    ids=["pretty-function", "pasted", "source-location"],
)
def test_path_hashed_into_a_constant(box: Sandbox, source: str) -> None:
    tool("clang++-16")
    check_out(box, {"app/a.cc": source})
    command = f"clang++-16 -std=c++20 {MAP} -c {{root}}/app/a.cc"
    assert build_both(box, command) == ["miss", "miss"]


def test_path_hashed_by_a_header_of_the_system(box: Sandbox) -> None:
    check_out(box, {"app/a.cc": "#include <tid.h>\n" + OF_A_LAMBDA})
    box.write("headers/tid.h", TYPE_ID)
    via = with_mounts(f"mount --bind {box.work}/headers /usr/local/include")
    command = f"clang++ -std=c++17 {MAP} -c {{root}}/app/a.cc"
    assert build_both(box, command, via=via) == ["miss", "miss"]


def test_assertions_in_cxx_hit(box: Sandbox, cc: str) -> None:
    source = "#include <cassert>\n#include <vector>\nvoid f(int x) { assert(x > 1); }\n"
    check_out(box, {"app/a.cc": source})
    command = f"$CXX -g {MAP} -c {{root}}/app/a.cc"
    assert build_both(box, command) == ["miss", "hit"], box.why()


def test_path_hashed_into_a_checksum(box: Sandbox) -> None:
    check_out(box, {"app/a.S": ".long 1\n"})
    assert build_both(box, f"clang-16 -g {MAP} -c {{root}}/app/a.S") == ["miss", "miss"]


def test_path_hashed_into_a_symbol(box: Sandbox) -> None:
    check_out(box, {"app/a.cc": "namespace { int x; }\nint *f() { return &x; }\n"})
    command = "clang++ --target=x86_64-pc-windows-msvc -mno-incremental-linker-compatible"
    assert build_both(box, f"{command} -c {{root}}/app/a.cc") == ["miss", "miss"]


@pytest.mark.parametrize("flag", ["-fopenmp", "-fopenmp=libomp"])
@pytest.mark.parametrize("holder", ["a.c", "region.h"])
def test_symbol_made_from_an_inode(box: Sandbox, flag: str, holder: str) -> None:
    region = "void f(int *a) {\n#pragma omp target map(a[0:1])\na[0] = 1;\n}\n"
    check_out(box, {"app/a.c": '#include "region.h"\n', f"app/{holder}": region})
    command = f"clang-16 {flag} -c a.c"
    assert build_both(box, command) == ["miss", "miss"]
    assert build(box, command, "one") == "hit"
    box.write("copy", region).replace(box.work / "one/app" / holder)
    assert build(box, command, "one") == "miss"


def test_producer_of_bitcode(box: Sandbox) -> None:
    box.write("a.c", "int x;\n")
    box.warm("clang -flto -c a.c", env={"LLVM_OVERRIDE_PRODUCER": "other"})
    assert box.outcome("clang -flto -c a.c") == "miss"


@pytest.mark.parametrize("target", ["inc", "inc/v.h"])
def test_project_that_is_installed_by_links(box: Sandbox, target: str) -> None:
    source = "#include <installed-project/v.h>\n" + USES_V
    check_out(box, {"app/a.c": source, "inc/v.h": "#define V 1\n"})
    box.symlink("prefix/include/installed-project" + target[3:], box.work / "one" / target)
    env = {"C_INCLUDE_PATH": f"{box.work}/prefix/include"}
    command = "gcc -I{root}/inc -MD -c {root}/app/a.c"
    build_both(box, command, env=env)
    box.define("one/inc/v.h", 2)
    assert build(box, command, TREES[1], env=env) == "miss"


def test_fixed_path_appears_after_a_move(box: Sandbox, cc: str) -> None:
    check_out(box, {"app/a.c": "#if __has_include(CFG)\nint has;\n#endif\nint x;\n"})
    command = "$CC -DCFG='\"$WORK/one/app/v.h\"' -c {root}/app/a.c"
    build_both(box, command)
    box.define("one/app/v.h", 1)
    assert build(box, command, TREES[1]) == "miss"


def test_files_that_gcc_opens_and_does_not_list(box: Sandbox) -> None:
    source = '#include "../inc/v.h"\n#include CFG\n#if __has_include(<w.h>)\nint w;\n#endif\n'
    check_out(box, {"app/a.c": source, "inc/v.h": "#pragma once\nint v;\n", "inc/w.h": ""})
    command = "gcc -DCFG='<v.h>' -I{root}/inc -MD -c {root}/app/a.c"
    assert build_both(box, command) == ["miss", "hit"], box.why()


def test_map_into_the_second_checkout(box: Sandbox) -> None:
    check_out(box, {"app/a.c": "int x;\n"})
    command = f"gcc -g -ffile-prefix-map={{root}}=$WORK/{TREES[1]}/pkg -c {{root}}/app/a.c"
    assert build_both(box, command) == ["miss", "miss"]


def test_checkout_with_a_quotation_mark(box: Sandbox) -> None:
    for tree in ("one", 'tw"oo'):
        box.write(f"{tree}/a.c", "int v = sizeof __FILE__;\n")
        assert box.outcome(f"gcc -c '$WORK/{tree}/a.c'", cwd=tree) == "miss"


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.c", "int f(struct { int a; } *p) { return sizeof __PRETTY_FUNCTION__; }"),
        (
            "a.cc",
            "int n;\nstruct S { template <class T> operator T() {"
            " n = sizeof __func__; return T(); } };\nenum { A } e = S();\nint f() { return e; }",
        ),
        (
            "a.cc",
            "static int my_assert_fail(const char *s) { return __builtin_strlen(s); }\n"
            "template <class T> int f(T) { return my_assert_fail(__PRETTY_FUNCTION__); }\n"
            "int n = f([] {});",
        ),
    ],
    ids=["c", "conversion", "like-an-assertion"],
)
def test_length_of_a_types_name(box: Sandbox, name: str, source: str) -> None:
    check_out(box, {f"app/{name}": source + "\n"})
    build_both(box, f"clang -w -O2 {MAP} -c {{root}}/app/{name}")


def test_symbol_made_from_an_offset(box: Sandbox) -> None:
    source = (
        "/* A comment. */\nvoid f(int n) {\nint a[n];\n#pragma omp taskgroup task_reduction(+:a)\n"
        "#pragma omp task in_reduction(+:a)\na[0]++;\n}\n"
    )
    box.write("a.c", source)
    box.warm("clang -fopenmp -c a.c")
    box.write("a.c", source.replace("A comment", "A longer comment"))
    assert box.outcome("clang -fopenmp -c a.c") == "miss"
