"""A compiler that lies in a conda environment or a listed folder, wherever that is."""

import shutil
from pathlib import Path

import pytest

from support.sandbox import Sandbox
from support.toolchains import conda_file

pytestmark = pytest.mark.usefixtures("seccomp")

SOURCE = "#include <stddef.h>\n#include <v.h>\nsize_t f(void) { int unused; return V; }\n"
GCC = "bin/x86_64-conda-linux-gnu-gcc"
PARTS = (GCC, "libexec/gcc/*/*/cc1", "lib/gcc/*/*/include/stddef.h", "lib/gcc/*/*/specs")


def install(box: Sandbox, prefix: Path) -> Path:
    """As much of conda's gcc as a compile needs, with its path in it as conda would put it."""
    original = conda_file("gxx_linux-64", GCC).parent.parent.resolve()
    for path in (next(original.glob(pattern)) for pattern in PARTS):
        copy = prefix / path.relative_to(original)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
    assert f"-rpath {original}/lib" in specs(prefix).read_text()
    box.write(specs(prefix), specs(prefix).read_text().replace(str(original), str(prefix)))
    box.define(prefix / "include/v.h", 1)
    return prefix


def specs(prefix: Path) -> Path:
    return next(prefix.glob(PARTS[-1]))


def compile_in(box: Sandbox, tree: str, prefix: Path, flags: str = "", **env: str) -> str:
    box.mkdir(f"{tree}/.git", f"{tree}/b")
    box.write(f"{tree}/src/a.c", SOURCE)
    flags += f" -Wall -MD -isystem {prefix}/include"
    return box.outcome(f"{prefix / GCC} {flags} -c $WORK/{tree}/src/a.c", cwd=f"{tree}/b", env=env)


def test_include_folder_beside_the_compiler_lets_the_checkout_move(box: Sandbox) -> None:
    prefix = install(box, box.root / "env")
    assert compile_in(box, "one", prefix) == "miss"
    assert compile_in(box, "two", prefix) == "hit", box.why()
    box.symlink(prefix / "include/v.h", box.write(prefix / "v.h", "#define V 1\n"))
    assert compile_in(box, "two", prefix) == "miss"


def test_environment_becomes_a_link(box: Sandbox) -> None:
    """gcc then lists its headers by their shorter paths."""
    prefix = install(box, box.root / "long-name/env")
    assert compile_in(box, "one", prefix) == "miss"
    prefix.parent.rename(box.root / "s")
    prefix.parent.symlink_to("s")
    assert compile_in(box, "two", prefix) == "miss"


@pytest.mark.parametrize(
    ("variable", "places"),
    [
        ("CONDA_PREFIX", ("ann/env", "bartholomew/envs/x")),
        pytest.param("CCSHIM_RELOCATE_FOLDERS", ("sdk", "opt/sdk-2"), marks=pytest.mark.long),
        pytest.param("CONDA_PREFIX", ("work/one/.pixi", "work/two/.pixi"), marks=pytest.mark.long),
    ],
    ids=["active", "listed", "in-checkout"],
)
def test_each_user_has_a_copy(box: Sandbox, variable: str, places: tuple[str, str]) -> None:
    box.env["CCSHIM_RELOCATE"] = "on"
    first, second = (install(box, box.root / place) for place in places)
    assert compile_in(box, "one", first, **{variable: str(first)}) == "miss"
    shutil.rmtree(first)
    box.env[variable] = str(second)
    assert compile_in(box, "two", second) == "hit", box.why()
    box.define(second / "include/v.h", 2)
    assert compile_in(box, "two", second) == "miss"
    text = specs(second).read_text()
    box.write(specs(second), text.replace("*cc1:\n", "*cc1:\n-fcf-protection "))
    assert compile_in(box, "two", second) == "miss"


def test_path_in_a_spec_for_the_compiler_counts(box: Sandbox) -> None:
    box.env["CCSHIM_RELOCATE"] = "on"
    for tree in ("one", "two"):
        prefix = install(box, box.root / tree)
        text = specs(prefix).read_text()
        box.write(specs(prefix), text.replace("*cpp:\n", f'*cpp:\n-DV=sizeof("{prefix}") '))
        box.write(prefix / "include/v.h", "")
        assert compile_in(box, tree, prefix, CONDA_PREFIX=str(prefix)) == "miss"


def test_why_offers_to_map_a_copy(box: Sandbox) -> None:
    for name in ("first", "second"):
        assert compile_in(box, "one", install(box, box.root / name)) == "miss"
    assert "list its folder in relocate_folders" in box.why()
