"""Steps that are no plain compile hit in a second checkout if their bytes are the same there."""

import pytest

from hits.test_checkouts import ABSOLUTE, RELATIVE, TREES, build, build_both, check_out
from support.machine import tool
from support.sandbox import Sandbox
from support.sources import MAIN, NAMES_FILE

pytestmark = pytest.mark.usefixtures("seccomp")

LONG = pytest.mark.long
MAP = "-ffile-prefix-map={root}=."
ASSEMBLY = ".text\n.globl f\nf: nop\n"


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        (f"{ABSOLUTE} -g -gsplit-dwarf {MAP}", "hit"),
        pytest.param(f"{RELATIVE} -g -gsplit-dwarf {MAP}", "hit", marks=LONG),
        pytest.param(f"{ABSOLUTE} -x c++ -g -gsplit-dwarf {MAP}", "hit", marks=LONG),
        pytest.param(f"{RELATIVE} -g -gsplit-dwarf", "miss", marks=LONG),
        (f"$CC -g -gsplit-dwarf {MAP} -I../inc -c ../src/a.c -o {{root}}/build/a.o", "miss"),
        (f"{RELATIVE} -fstack-usage", "hit"),
        ("$CC -I{root}/inc -S {root}/src/a.c", "hit"),
        pytest.param(f"$CC -g {MAP} -I{{root}}/inc -S {{root}}/src/a.c", "hit", marks=LONG),
        ("$CC -I{root}/inc -E -P {root}/src/a.c", "hit"),
        pytest.param("$CC -I../inc -E ../src/a.c", "hit", marks=LONG),
        pytest.param("$CC -I{root}/inc -E {root}/src/a.c", "miss", marks=LONG),
        ("$CC -c {root}/src/b.s", "hit"),
        pytest.param("$CC -I{root}/inc -c {root}/src/c.S", "hit", marks=LONG),
        pytest.param("gcc -g -fdebug-prefix-map={root}=. -c {root}/src/b.s", "hit", marks=LONG),
        pytest.param("$CC -g -c ../src/b.s", "miss", marks=LONG),
    ],
)
def test_second_checkout(box: Sandbox, cc: str, command: str, outcome: str) -> None:
    check_out(box)
    for tree in TREES:
        box.write(f"{tree}/src/b.s", ASSEMBLY)
        box.write(f"{tree}/src/c.S", '#include "v.h"\n' + ASSEMBLY + ".byte V\n")
    if "-x c++" in command:
        command = command.replace(" -x c++", "").replace("$CC", "$CC -x c++")
    assert build_both(box, command) == ["miss", outcome], box.why()


@LONG
@pytest.mark.parametrize("flags", ["-fstack-usage", "-g -gsplit-dwarf=single"])
def test_absolute_paths_beside_a_side_output(box: Sandbox, flags: str) -> None:
    check_out(box)
    build_both(box, f"{ABSOLUTE.replace('$CC', 'clang')} {flags} {MAP}")
    build_both(box, f"{ABSOLUTE.replace('$CC', 'clang')} {flags} {MAP}".replace("-o a.o", "-o b.o"))


@pytest.mark.parametrize(
    "flags", ["-S", "-E -P", "-c -g -gsplit-dwarf -fdebug-prefix-map={root}=."]
)
def test_the_name_of_the_file_still_counts(box: Sandbox, flags: str) -> None:
    check_out(box, NAMES_FILE)
    assert build_both(box, f"gcc {flags} {{root}}/src/a.c") == ["miss", "miss"]


@LONG
def test_path_in_pieces_of_assembly(box: Sandbox) -> None:
    trees = [f"{'long' * 40}/{'name' * 40}/{end}" for end in ("one", "two")]
    check_out(box, "int global[4];\n", trees)
    command = f"gcc -fsanitize=address {MAP} -S {{root}}/src/a.c"
    assert build_both(box, command, trees) == ["miss", "miss"]


@pytest.mark.parametrize(("pwd", "outcome"), [(None, "miss"), ("/proc/self/cwd", "hit")])
def test_gcc_lto_holds_the_name_of_its_folder(box: Sandbox, pwd: str | None, outcome: str) -> None:
    check_out(box, MAIN)
    env = {"PWD": pwd} if pwd else {}
    for command in ("gcc -g -flto -frandom-seed=a -c ../src/a.c", "gcc -flto a.o"):
        for tree, expected in zip(TREES, ("miss", outcome), strict=True):
            assert build(box, tree, command, env=env) == expected, box.why()
            box.prepare(command, cwd=f"{tree}/build", env=env)


@pytest.mark.parametrize("flags", ["", "-flto=thin -fuse-ld=lld"])
def test_link_with_relative_paths(box: Sandbox, flags: str) -> None:
    check_out(box, MAIN)
    for tree in TREES:
        box.prepare(f"clang {flags} -c ../src/a.c", cwd=f"{tree}/build")
    command = f"clang {flags} a.o -L../inc -Wl,-rpath,$ORIGIN -Wl,-Map=a.map -o a"
    assert build_both(box, command.replace(" -Wl,-Map=a.map", "") if flags else command) == [
        "miss",
        "hit",
    ], box.why()


@LONG
@pytest.mark.parametrize("folder", ["", "build"])
def test_gdb_finds_the_split_file_after_relocating(box: Sandbox, cc: str, folder: str) -> None:
    check_out(box, "struct only_in_dwo { int member; } variable;\n" + MAIN)
    for tree in TREES:
        command = f"$CC -g -gsplit-dwarf -c {box.work}/{tree}/src/a.c -o a.o"
        box.compile(command, cwd=f"{tree}/build", env={"CCSHIM_RELOCATE": "on"})
    assert box.counts() == {"miss": 1, "hit": 1}, box.why()
    box.remove(f"{TREES[0]}/build/a.dwo")
    build_folder = box.work / TREES[1] / "build"
    box.prepare("$CC a.o", cwd=build_folder)
    gdb = [tool("gdb"), "-batch", "-ex", "ptype variable", build_folder / "a.out"]
    assert "int member" in box.succeed(gdb, cwd=f"{TREES[1]}/{folder}")
