"""With `relocate = on`, build folders, environments and listed folders may be anywhere."""

import shutil
from pathlib import Path

import pytest

from support.machine import CCSHIM, tool
from support.sandbox import Sandbox

pytestmark = pytest.mark.usefixtures("seccomp")

HEADER = "static inline const char *where(void) { return __FILE__; }\n"
SOURCE = '#include "v.h"\nconst char *f(void) { return where(); }\n'
MARKERS = {
    "cmake": ("CMakeCache.txt", "A:B=c\nCMAKE_HOME_DIRECTORY:INTERNAL={}\n"),
    "meson": ("meson-info/meson-info.json", '{{"directories": {{"source": "{}"}}}}'),
    "autoconf": ("config.status", "#!/bin/sh\nsrcdir='{}'\n"),
}


@pytest.fixture(autouse=True)
def relocating(box: Sandbox) -> None:
    box.env["CCSHIM_RELOCATE"] = "on"


def check_out(box: Sandbox, tree: str, build: str = "", system: str = "cmake", text=SOURCE) -> None:
    box.mkdir(f"{tree}/.git")
    box.write(f"{tree}/src/a.c", text)
    if build:
        name, content = MARKERS[system]
        box.write(f"{build}/{name}", content.format(box.work / tree))


def compare(box: Sandbox, command: str, maps: list[str], **options) -> str:
    """The result must be that of the bare compiler, given these maps."""
    flags = [f"-ffile-prefix-map=$WORK/{folder_and_alias}" for folder_and_alias in maps]
    bare = command.replace("$CC", " ".join(["$CC", *flags]))
    return box.outcome(bare, call=box.launched(command), **options)


def build_in(box: Sandbox, tree: str, build: str, flags: str = "-g") -> str:
    is_named = build.startswith(f"{tree}/") and box.cc == "gcc"
    maps = [f"{tree}=.", f"{build}=./build" if is_named else f"{build}=."]
    command = f"$CC {flags} -I$WORK/{tree} -I$WORK/{build} -MD -c $WORK/{tree}/src/a.c -o a.o"
    return compare(box, command, maps, cwd=build)


@pytest.mark.parametrize(
    ("first", "second", "system"),
    [
        ("one/b", "two/out/debug", "cmake"),
        ("one/.mesonpy-abcd1234", "two/.mesonpy-efgh5678", "meson"),
        ("b1", "elsewhere/b2", "autoconf"),
        ("one-build", "two-build", "cmake"),
    ],
)
def test_build_folders(box: Sandbox, cc: str, first: str, second: str, system: str) -> None:
    outcomes = []
    for tree, build in (("one", first), ("two", second)):
        check_out(box, tree, build, system)
        box.write(f"{build}/v.h", HEADER)
        outcomes.append(build_in(box, tree, build))
    assert outcomes == ["miss", "hit"], box.why()
    box.write(f"{second}/v.h", HEADER + "int changed;\n")
    assert build_in(box, "two", second) == "miss"


def test_build_folder_that_is_called_build(box: Sandbox, cc: str) -> None:
    """Its objects are those that the checkout's map alone gives."""
    check_out(box, "one", "one/build")
    box.write("one/build/v.h", HEADER)
    command = "$CC -g -I$WORK/one/build -c $WORK/one/src/a.c"
    assert compare(box, command, ["one=."], cwd="one/build") == "miss"


@pytest.mark.parametrize(
    "text",
    [
        '#include "b1/v.h"\n',
        '#include "v.h"\n#if __has_include(<b1/v.h>)\nint found;\n#endif\n',
        '#include "v.h"\n#define S(x) #x\n#define T(x) S(x)\n#define J(a, b) T(a##b/v.h)\n'
        "#if __has_include(J(b, 1))\nint found;\n#endif\n",
    ],
    ids=["include", "test", "pasted"],
)
def test_build_folder_that_an_include_names(box: Sandbox, text: str) -> None:
    for tree, build in (("one", "b1"), ("two", "b2"), ("three", "b1")):
        check_out(box, tree, f"{tree}/{build}", text=text)
        box.write(f"{tree}/{build}/v.h", "int built;\n")
    if "has_include" not in text:
        box.write("two/b1/v.h", "int other;\n")
    assert build_in(box, "one", "one/b1") == "miss"
    assert build_in(box, "two", "two/b2") == "miss"
    assert build_in(box, "three", "three/b1") == "hit", box.why()


def test_source_folder_with_the_name_of_the_other_build_folder(box: Sandbox) -> None:
    for tree, build in (("one", "one/b1"), ("two", "two/inc")):
        check_out(box, tree, build, text=SOURCE.replace("v.h", "inc/v.h"))
        box.write(f"{tree}/inc/v.h", HEADER)
        assert build_in(box, tree, build) == "miss"


def test_neighbour_of_a_build_folder_keeps_its_name(box: Sandbox) -> None:
    check_out(box, "one", "one/s")
    box.write("one/src/v.h", HEADER)
    assert compare(box, "$CC -g -c $WORK/one/src/a.c", ["one=."], cwd="one/s") == "miss"
    assert b"./src/v.h" in box.compile("gcc -E -P $WORK/one/src/a.c", cwd="one/s").encode()


def test_users_own_map_leaves_the_build_folders_name(box: Sandbox) -> None:
    outcomes = []
    for tree, build in (("one", "one/b1"), ("two", "two/b2"), ("three", "three/b1")):
        check_out(box, tree, build)
        box.write(f"{build}/v.h", HEADER)
        outcomes.append(build_in(box, tree, build, f"-g -fdebug-prefix-map=$WORK/{tree}=/src"))
    assert outcomes == ["miss", "miss", "hit"]


@pytest.mark.parametrize(
    ("below", "source"),
    [
        ("", "$WORK/{}/src/a.c"),
        ("/x", "$WORK/{}/src/a.c"),
        ("", "../src/a.c"),
        ("/src", "../../src/a.c"),
    ],
    ids=["absolute", "absolute-subfolder", "relative", "relative-subfolder"],
)
def test_debugger_finds_the_source_from_the_checkout(
    box: Sandbox, cc: str, below: str, source: str
) -> None:
    for tree, build in (("one", "one/first"), ("two", "two/second")):
        check_out(box, tree, build, text="int f(void) { return 42; }\n")
        box.mkdir(build + below)
        box.compile(f"$CC -g -c {source.format(tree)}", cwd=build + below)
    assert box.counts() == {"miss": 1, "hit": 1}
    shutil.rmtree(box.work / "one")
    debugger = [tool("gdb"), "-nx", "-batch", "-ex", "list f", f"second{below}/a.o"]
    assert "return 42" in box.succeed(debugger, cwd="two")


@pytest.mark.parametrize("folder", ["s", "src", "b/deeper", "build"])
@pytest.mark.parametrize("source", ["$WORK/{tree}/src/a.c", "{up}src/a.c"])
def test_debugger_finds_the_source_from_an_unmarked_folder(
    box: Sandbox, cc: str, folder: str, source: str
) -> None:
    up = "../" * len(folder.split("/"))
    for tree in ("one", "two"):
        check_out(box, tree, text="int f(void) { return 42; }\n")
        box.mkdir(f"{tree}/{folder}")
        box.compile(f"$CC -g -c {source.format(tree=tree, up=up)}", cwd=f"{tree}/{folder}")
    assert box.counts() == {"miss": 1, "hit": 1}, box.why()
    shutil.rmtree(box.work / "one")
    needs_help = (cc, folder) == ("clang", "build") and "$WORK" in source
    advice = ["-ex", "set substitute-path ./build/. ."] if needs_help else []
    debugger = [tool("gdb"), "-nx", "-batch", *advice, "-ex", "list f", f"{folder}/a.o"]
    assert "return 42" in box.succeed(debugger, cwd="two")


def build_with(box: Sandbox, tree: str, folder: str, name: str, flag: str = "-I", **env) -> str:
    check_out(box, tree)
    box.write(f"{folder}/lib/inc/v.h", HEADER)
    command = f"$CC -g {flag}$WORK/{folder}/lib/inc -MD -c src/a.c"
    return compare(box, command, [f"{tree}=.", f"{folder}/=/ccshim/{name}/"], cwd=tree, env=env)


@pytest.mark.parametrize(
    ("variable", "name", "flag"),
    [
        ("VIRTUAL_ENV", "venv", "-I"),
        ("CONDA_PREFIX", "conda", "-isystem"),
        ("CCSHIM_RELOCATE_FOLDERS", "listed-1", "-I"),
    ],
)
def test_environments(box: Sandbox, cc: str, variable: str, name: str, flag: str) -> None:
    outcomes = [
        build_with(box, tree, folder, name, flag, **{variable: str(box.work / folder)})
        for tree, folder in (("one", "envs/first"), ("two", "second"), ("three", "three/.env"))
    ]
    assert outcomes == ["miss", "hit", "hit"], box.why()


def test_listed_pattern(box: Sandbox) -> None:
    box.env["CCSHIM_RELOCATE_FOLDERS"] = f"/nowhere {box.work}/job-*/sdk"
    outcomes = [build_with(box, t, f"job-{t}/sdk", "listed-2") for t in ("one", "two")]
    assert outcomes == ["miss", "hit"], box.why()


def test_environment_that_is_not_active(box: Sandbox) -> None:
    outcomes = []
    for tree in ("one", "two"):
        check_out(box, tree)
        include = f"{tree}-env/lib/python3.12/site-packages/p/include"
        box.write(f"{include}/v.h", HEADER)
        command = f"$CC -g -I$WORK/{include} -c src/a.c"
        outcomes.append(
            compare(box, command, [f"{tree}=.", f"{tree}-env/=/ccshim/env-1/"], cwd=tree)
        )
    assert outcomes == ["miss", "hit"], box.why()


def test_conda_builds_own_maps(box: Sandbox, cc: str) -> None:
    outcomes = []
    for job in ("bld/p_1", "bld/p_22"):
        host = f"{job}/_h_env_placehold"
        check_out(box, f"{job}/work")
        box.write(f"{host}/include/v.h", HEADER)
        command = (
            f"$CC -g -isystem $WORK/{host}/include -fdebug-prefix-map=$WORK/{job}/work=/usr/src/p "
            f"-fdebug-prefix-map=$WORK/{host}=/usr/src/prefix -c src/a.c"
        )
        env = {"CONDA_BUILD": "1", "PREFIX": str(box.work / host)}
        maps = [f"{job}/work=.", f"{host}/=/ccshim/conda-host/"]
        outcomes.append(compare(box, command, maps, cwd=f"{job}/work", env=env))
    assert outcomes == ["miss", "hit"], box.why()


def test_map_that_covers_the_start_of_another_root(box: Sandbox) -> None:
    del box.env["CCSHIM_RELOCATE"]
    box.write("sdk-1/v.h", HEADER)
    for tree in ("sdk", "sd"):
        check_out(box, tree)
        command = f"gcc -ffile-prefix-map=$WORK/{tree}=. -I$WORK/sdk-1 -c src/a.c"
        assert box.outcome(command, cwd=tree) == "miss"


@pytest.mark.parametrize(
    ("command", "cwd"),
    [
        ("gcc -g -I$WORK/one/inc -c $WORK/one/src/a.c", "one"),
        ("gcc -g -I$WORK/one/inc -c $WORK/one/src/a.c", "b"),
        ("gcc -I../inc -c ../src/a.c", "one/out"),
        ("gcc -Ione/inc -c one/src/a.c", "."),
    ],
)
def test_first_releases_entries_hit_beside_unused_folders(
    box: Sandbox, first_release: Path, command: str, cwd: str
) -> None:
    check_out(box, "one", "one/out")
    check_out(box, "one", "b")
    box.write("one/inc/v.h", HEADER)
    box.mkdir("env")
    box.env["VIRTUAL_ENV"] = str(box.work / "env")
    for box.program in (first_release, CCSHIM):
        box.compile(command, cwd=cwd)
    assert box.counts() == {"miss": 1, "hit": 1}
