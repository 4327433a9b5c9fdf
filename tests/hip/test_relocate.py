"""With relocate = on, GPU steps run at fixed names."""

import re

import pytest

from hip.sources import WITH_STATIC, compiler, counted, edit_comment, write_checkouts
from support.machine import tool
from support.sandbox import Sandbox

long = pytest.mark.long


@pytest.fixture(autouse=True)
def relocated(box: Sandbox) -> None:
    box.env["CCSHIM_RELOCATE"] = "on"
    write_checkouts(box, WITH_STATIC)


def ids(box: Sandbox, path: str) -> set[bytes]:
    return set(re.findall(rb"(?:intern[._]+|__hip_cuid_)([0-9a-f]{12,16})", box.read(path)))


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("hipcc", "-g -fgpu-rdc $TREE/k.hip"),
        pytest.param("hipcc", "-g $TREE/k.hip", marks=long),
        pytest.param("clang", "-g -fgpu-rdc $TREE/k.hip", marks=long),
        pytest.param("clang", "-save-temps $TREE/k.hip", marks=long),
        pytest.param("clang", "-Xarch_device -DDEVICE $TREE/k.hip", marks=long),
        pytest.param("clang21", "-g $TREE/k.hip", marks=long),
        pytest.param("cuda", "$TREE/k.hip", marks=long),
        pytest.param("cuda", "-fgpu-rdc k.hip", marks=long),
    ],
)
def test_a_hit_is_what_the_second_checkout_would_build(box: Sandbox, name: str, flags: str) -> None:
    command = f"{compiler(name)} -MD -c {flags} -o k.o"
    assert counted(box, command, "one") == "miss"
    assert counted(box, command, "other", env={"CI_JOB_ID": "7"}) == "hit", box.why(cwd="other")
    served = box.read("other/k.o"), box.read("other/k.d")
    assert counted(box, command, "other", env={"CCSHIM_CACHE": "refresh"}) == "miss"
    assert served == (box.read("other/k.o"), box.read("other/k.d"))
    assert b"/one/" not in served[0] + served[1]
    assert b"fixed-fixed" not in served[1]


@long
@pytest.mark.parametrize("name", ["hipcc", "clang"])
def test_without_an_id_the_bytes_are_the_bare_compilers(box: Sandbox, name: str) -> None:
    for tree, outcome in (("one", "miss"), ("other", "hit")):
        box.write(f"{tree}/build/CMakeCache.txt", "")
        command = f"{compiler(name)} -g -c $WORK/{tree}/k.hip"
        assert counted(box, command, f"{tree}/build") == outcome
    maps = "-ffile-prefix-map=$WORK/other=. -ffile-prefix-map=$WORK/other/build=."
    box.prepare(f"{command} {maps} -o bare.o", cwd="other/build")
    assert box.read("other/build/k.o") == box.read("other/build/bare.o")


@long
def test_a_comment_does_not_change_the_id(box: Sandbox) -> None:
    command = f"{compiler('clang')} -fgpu-rdc -c $TREE/k.hip"
    assert counted(box, command, "one") == "miss"
    edit_comment(box, "other/k.hip")
    assert counted(box, command, "other") == "hit"
    counted(box, command, "other", env={"CCSHIM_CACHE": "refresh"})
    assert box.read("one/k.o") == box.read("other/k.o")


def make_two_projects(box: Sandbox) -> None:
    """They have one source, one path and one command. Only a header differs."""
    for tree in ("one", "other"):
        box.write(f"{tree}/v.h", f"#define V 1\n#define NAME {tree}\n")


@pytest.mark.parametrize("name", ["clang", pytest.param("hipcc", marks=long)])
def test_objects_of_two_projects_link(box: Sandbox, name: str) -> None:
    make_two_projects(box)
    for tree in ("one", "other"):
        assert counted(box, f"{compiler(name)} -fPIC -fgpu-rdc -c $TREE/k.hip", tree) == "miss"
    assert ids(box, "one/k.o")
    assert not ids(box, "one/k.o") & ids(box, "other/k.o")
    box.write("other/first.o", box.read("one/k.o"))
    box.write("one/first.o", box.read("one/k.o"))
    box.write("one/k.o", box.read("other/k.o"))
    link = f"{compiler(name)} -fgpu-rdc --hip-link -shared first.o $TREE/k.o -o both.so"
    assert [counted(box, link, tree) for tree in ("one", "other")] == ["miss", "hit"]
    assert len(ids(box, "other/both.so")) == 2


@long
@pytest.mark.parametrize("way", ["clang21", "cuda", "variable", "script", "amdclang++"])
def test_two_projects_never_share_an_id(box: Sandbox, way: str) -> None:
    make_two_projects(box)
    source = "$TREE/k.hip"
    if way == "variable":
        box.env["HIPCC_COMPILE_FLAGS_APPEND"] = "-fgpu-rdc"
        start = compiler("hipcc")
    elif way == "script":
        box.script("wrap", f'exec {compiler("clang")} -fgpu-rdc -x hip "$@"')
        start, source = "$WORK/wrap", "$TREE/k.cpp"
        for tree in ("one", "other"):
            box.write(f"{tree}/k.cpp", WITH_STATIC)
    elif way == "amdclang++":
        box.script(way, f'exec {compiler("clang")} "$@"')
        start = f"$WORK/{way} -fgpu-rdc"
    else:
        start = f"{compiler(way)} -fgpu-rdc"
    symbols = []
    for tree in ("one", "other"):
        counted(box, f"{start} -c {source}", tree)
        module = re.findall(rb"__fatbinwrap__nv_\w+", box.read(f"{tree}/k.o"))
        symbols.append(ids(box, f"{tree}/k.o") | set(module))
    assert symbols[0]
    assert not symbols[0] & symbols[1]


@long
def test_hipcc_for_nvidia_gets_no_flag_of_clangs(box: Sandbox) -> None:
    tool("nvcc")
    argv = [box.program, "explain", tool("hipcc"), "--offload-arch=gfx906", "-c", "k.hip"]
    for platform in ("amd", "nvidia"):
        explained = box.succeed(argv, cwd="one", env={"HIP_PLATFORM": platform})
        assert ("-ffile-prefix-map" in explained) == (platform == "amd")
