"""A second checkout hits, unless the result really holds its path."""

import shlex
from collections.abc import Sequence
from typing import Any

import pytest

from support.machine import NOBODY
from support.sandbox import Sandbox
from support.sources import BROKEN, INCLUDES_V, MAIN, NAMES_FILE, USES_V, WARNS

pytestmark = pytest.mark.usefixtures("seccomp")

RELATIVE = "$CC -I../inc -MD -c ../src/a.c -o a.o"
ABSOLUTE = "$CC -I{root}/inc -I{root}/build -MD -MT a.o -MF a.o.d -o a.o -c {root}/src/a.c"
STYLES = pytest.mark.parametrize("style", [RELATIVE, ABSOLUTE], ids=["relative", "absolute"])
# Paths of different lengths move the line breaks in dependency files.
TREES = ("one", "elsewhere/a-second-checkout")
SOURCE = "#include <stddef.h>\n" + INCLUDES_V


def check_out(box: Sandbox, source: str = SOURCE, trees: Sequence[str] = TREES) -> None:
    for tree in trees:
        box.mkdir(f"{tree}/.git", f"{tree}/build")
        box.write(f"{tree}/src/a.c", source)
        box.define(f"{tree}/inc/v.h", 1)


def build(box: Sandbox, tree: str, template: str, **options: Any) -> str:
    command = template.format(root=shlex.quote(str(box.work / tree)))
    return box.outcome(command, cwd=f"{tree}/build", **options)


def build_both(box: Sandbox, template: str, trees: Sequence[str] = TREES) -> list[str]:
    return [build(box, tree, template) for tree in trees]


@STYLES
def test_second_checkout_hits(box: Sandbox, cc: str, style: str) -> None:
    check_out(box)
    assert build_both(box, style) == ["miss", "hit"], box.why()


@STYLES
def test_moved_checkout_hits(box: Sandbox, style: str) -> None:
    check_out(box, trees=["one"])
    build(box, "one", style)
    (box.work / "one").rename(box.work / "two")
    assert build(box, "two", style) == "hit", box.why()


@pytest.mark.parametrize("tree", ["one-more", "one/nested", "with space", "odd$#name"])
def test_awkward_checkout_names(box: Sandbox, cc: str, tree: str) -> None:
    check_out(box, trees=["one", tree])
    assert build_both(box, ABSOLUTE, ["one", tree, "one"])[2] == "hit"


@STYLES
def test_another_user_hits(box: Sandbox, style: str) -> None:
    check_out(box)
    box.become(NOBODY)
    build(box, TREES[0], style)
    box.become(NOBODY - 1)
    assert build(box, TREES[1], style, env={"USER": "other", "HOME": f"{box.work}"}) == "hit"


@STYLES
@pytest.mark.parametrize("header", ["inc/v.h", "src/v.h", "inc/stddef.h"])
def test_headers_are_checked_in_the_second_checkout(box: Sandbox, style: str, header: str) -> None:
    check_out(box)
    box.write(f"{TREES[1]}/{header}", "#define V 1\nint second;\n")
    assert build_both(box, style) == ["miss", "miss"]
    assert build_both(box, style) == ["hit", "hit"]


@pytest.mark.parametrize("way", ["flag", "source", "symlink"])
def test_second_checkout_points_into_the_first(box: Sandbox, way: str) -> None:
    """The path of the first checkout's header does not move with the checkout."""
    header = box.work / TREES[0] / "inc/v.h"
    check_out(box, f'#include "{header}"\n{USES_V}' if way == "source" else SOURCE)
    template = ABSOLUTE.replace("$CC", f"$CC -I{header.parent}") if way == "flag" else ABSOLUTE
    if way == "symlink":
        box.symlink(f"{TREES[1]}/inc/v.h", header)
    build_both(box, template)
    header.write_text("#define V 2\n")
    assert build(box, TREES[1], template) != "hit"


def test_relative_file_macro_hits(box: Sandbox, cc: str) -> None:
    check_out(box, NAMES_FILE)
    assert build_both(box, RELATIVE) == ["miss", "hit"], box.why()


@pytest.mark.parametrize(
    "source",
    [
        NAMES_FILE,
        "char name[] = __BASE_FILE__;\n",
        "#include <assert.h>\nvoid f(int x) { assert(x); }\n",
        "int length = sizeof __FILE__;\n",
        "#define JOIN(a, b) a##b\nint length = sizeof JOIN(__FI, LE__);\n",
        "int f(void) { return __builtin_strlen(__builtin_FILE()); }\n",
        "int f(void) { return __FILE__[sizeof __FILE__ - 10]; }\n",
        '#include <stddef.h>\nwchar_t name[] = L"" __FILE__;\n',
        "void g(char *);\nvoid f(void) { char name[] = __FILE__; g(name); }\n",
    ],
    ids="text base assert length pasted builtin one-byte wide immediates".split(),
)
def test_absolute_file_macro_misses(box: Sandbox, cc: str, source: str) -> None:
    """In most of these the path reaches the object without appearing in it as text."""
    check_out(box, source)
    assert build_both(box, f"{ABSOLUTE} -O2") == ["miss", "miss"]


@pytest.mark.parametrize(
    "source",
    [
        "#include <source_location>\n"
        "int n = __builtin_strlen(std::source_location::current().file_name());\n",
        "template <class T> int f(T) { return sizeof __PRETTY_FUNCTION__; }\nint n = f([] {});\n",
    ],
    ids=["source-location", "lambda-name"],
)
def test_path_reaches_cxx_without_a_file_macro(box: Sandbox, source: str) -> None:
    check_out(box, source)
    compiler = "g++" if "source_location" in source else "clang++"
    assert build_both(box, f"{compiler} -std=c++20 -O2 -x c++ -c {{root}}/src/a.c")[1] == "miss"


def test_path_in_a_define(box: Sandbox, cc: str) -> None:
    check_out(box, "int length = sizeof DATA;\n")
    assert build_both(box, RELATIVE + " -DDATA='\"'{root}'\"'") == ["miss", "miss"]


@STYLES
@pytest.mark.parametrize(
    "flags",
    [
        "-g",
        "-g -gz",
        "-g -Wa,--compress-debug-sections=zlib",
        "-g -gsplit-dwarf",
        "-g -gsplit-dwarf -fdebug-prefix-map={root}=.",
        "--coverage",
        "--coverage -ffile-prefix-map={root}=.",
        "-fprofile-generate",
        "-flto",
        "-flto -g -ffile-prefix-map={root}=.",
        "-fsanitize=address",
        "-fsanitize=undefined -ffile-prefix-map={root}=.",
        "-g -fmacro-prefix-map={root}=.",
        "-g -fdebug-prefix-map={root}/src=.",
        "-g -fdebug-prefix-map={root}={root}/mapped",
        "-frecord-gcc-switches -ffile-prefix-map={root}=.",
        "-fstack-usage",
    ],
)
def test_flags_that_may_record_the_path(box: Sandbox, cc: str, style: str, flags: str) -> None:
    check_out(box, "int table[4];\nint f(int x) { return table[x] + x; }\n")
    seed = "-frandom-seed=1" if cc == "gcc" else ""
    assert build_both(box, f"{style} {flags} {seed}")[0] == "miss"


@pytest.mark.parametrize("source", [WARNS, BROKEN], ids=["warning", "error"])
def test_diagnostics_name_their_own_checkout(box: Sandbox, cc: str, source: str) -> None:
    check_out(box, source)
    for tree in TREES:
        build(box, tree, f"{ABSOLUTE} -Wall", fails=source is BROKEN)
        build(box, tree, f"{ABSOLUTE} -Wall -fmessage-length=60", fails=source is BROKEN)


def test_preprocessed_output_names_its_own_checkout(box: Sandbox, cc: str) -> None:
    check_out(box)
    for flags in ("-E", "-M", "-S -g -o -"):
        assert build_both(box, f"$CC -I{{root}}/inc {flags} {{root}}/src/a.c")[0] == "miss"


def test_run_path_of_a_link(box: Sandbox) -> None:
    check_out(box, MAIN)
    assert build_both(box, "gcc ../src/a.c -Wl,-rpath,{root}/lib") == ["miss", "miss"]


@STYLES
@pytest.mark.parametrize("flag", ["-ffile-prefix-map", "-fdebug-prefix-map"])
def test_users_prefix_map_hits(box: Sandbox, cc: str, style: str, flag: str) -> None:
    check_out(box, SOURCE + (NAMES_FILE if flag == "-ffile-prefix-map" else ""))
    assert build_both(box, f"{style} -g {flag}={{root}}=.") == ["miss", "hit"], box.why()


def test_debug_map_does_not_cover_the_file_macro(box: Sandbox, cc: str) -> None:
    check_out(box, "int length = sizeof __FILE__;\n")
    assert build_both(box, ABSOLUTE + " -g -fdebug-prefix-map={root}=.") == ["miss", "miss"]


def test_debug_information_in_bazel_sandboxes_hits(box: Sandbox, cc: str) -> None:
    check_out(box)
    outcomes = [build(box, t, f"{RELATIVE} -g", env={"PWD": "/proc/self/cwd"}) for t in TREES]
    assert outcomes == ["miss", "hit"], box.why()


@pytest.mark.parametrize(
    ("source", "flags"), [(NAMES_FILE, ""), (SOURCE, "-g")], ids=["macro", "g"]
)
def test_why_points_to_relocate(box: Sandbox, source: str, flags: str) -> None:
    check_out(box, source)
    assert build_both(box, f"{ABSOLUTE} {flags}") == ["miss", "miss"]
    assert "relocate" in box.why()


def build_relocated(box: Sandbox, template: str, tree: str, root: str = "") -> str:
    """Compare with a bare build that is given the map for `root`, by default the tree."""
    box.env["CCSHIM_RELOCATE"] = "on"
    call = box.launched(template.format(root=box.work / tree))
    mapped = f"{template} -ffile-prefix-map={box.work / (root or tree)}=."
    return build(box, tree, mapped, call=call)


@STYLES
def test_relocate_shares_debug_builds(box: Sandbox, cc: str, style: str) -> None:
    check_out(box, SOURCE + NAMES_FILE)
    outcomes = [build_relocated(box, f"{style} -g", tree) for tree in TREES]
    assert outcomes == ["miss", "hit"], box.why()


@pytest.mark.parametrize(
    ("markers", "top"),
    [
        (["a/.git", "a/b/.git", "a/b/c/CMakeLists.txt"], "a/b"),
        (["a/b/.hg", "a/CMakeLists.txt"], "a/b"),
        (["a/WORKSPACE"], "a"),
        (["a/b/MODULE.bazel"], "a/b"),
        (["a/CMakeLists.txt", "a/b/c/CMakeLists.txt"], "a"),
        (["a/b/configure", "a/b/c/src/meson.build"], "a/b"),
        ([], "a/b/c"),
    ],
)
def test_relocate_finds_the_root(box: Sandbox, markers: list[str], top: str) -> None:
    box.mkdir("a/b/c/build")
    box.write("a/b/c/src/a.c", NAMES_FILE)
    for marker in markers:
        box.write(marker, "")
    assert build_relocated(box, f"{ABSOLUTE} -g", "a/b/c", top) == "miss"


def test_relocated_and_plain_results_are_kept_apart(box: Sandbox) -> None:
    check_out(box, NAMES_FILE)
    build_relocated(box, ABSOLUTE, "one")
    assert build(box, "one", ABSOLUTE, env={"CCSHIM_RELOCATE": "off"}) == "miss"
