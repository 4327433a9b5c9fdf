"""GoogleTest, from Debian's googletest: CMake and Ninja."""

import shutil
from pathlib import Path

import pytest

from support.machine import CCSHIM, tool
from support.sandbox import Sandbox
from projects.building import BUILD_TIMEOUT_SECONDS, assert_all_hit, forget_calls, products

pytestmark = [pytest.mark.long, pytest.mark.slow, pytest.mark.usefixtures("seccomp")]

SOURCES = Path("/usr/src/googletest")
LAUNCHER = f"-DCMAKE_CXX_COMPILER_LAUNCHER={CCSHIM}"
SIZES = pytest.mark.parametrize(
    "options",
    [
        pytest.param("-DBUILD_GMOCK=OFF", id="gtest"),
        pytest.param("-Dgtest_build_samples=ON", id="everything"),
        pytest.param("-DCMAKE_CXX_COMPILER=clang++", id="clang"),
    ],
)


def check_out(box: Sandbox, *trees: str) -> None:
    if not SOURCES.is_dir():
        pytest.skip("needs googletest")
    tool("ninja")
    for tree in trees:
        shutil.copytree(SOURCES, box.work / tree)


def build(box: Sandbox, tree: str, options: str) -> dict[str, str]:
    """Configure and build from nothing, and return the digests of the objects."""
    folder = box.work / tree / "build"
    shutil.rmtree(folder, ignore_errors=True)
    box.prepare(f"cmake -G Ninja -S {tree} -B {folder} -DCMAKE_BUILD_TYPE=Debug {options}")
    forget_calls(box)
    box.prepare("ninja -j2", cwd=folder, timeout=BUILD_TIMEOUT_SECONDS)
    assert "no work to do" in box.prepare("ninja", cwd=folder)
    return products(folder, "*.cc.o")


@SIZES
def test_cold_and_warm_builds_equal_a_bare_one(box: Sandbox, options: str) -> None:
    check_out(box, "one", "two")
    expected = build(box, "one", options)
    assert build(box, "one", f"{options} {LAUNCHER}") == expected
    assert build(box, "one", f"{options} {LAUNCHER}") == expected
    assert_all_hit(box, at_least=len(expected))

    box.prepare(f"cmake -G Ninja -S two -B two/build -DCMAKE_BUILD_TYPE=Debug {options} {LAUNCHER}")
    box.prepare("ninja googletest/CMakeFiles/gtest_main.dir/src/gtest_main.cc.o", cwd="two/build")
    assert "relocate" in box.why()


@SIZES
def test_second_checkout_hits_with_relocate(box: Sandbox, options: str) -> None:
    second = "elsewhere/two"
    check_out(box, "one", second)
    box.env["CCSHIM_RELOCATE"] = "on"
    expected = build(box, second, f"{options} -DCMAKE_CXX_FLAGS=-ffile-prefix-map=$WORK/{second}=.")
    assert build(box, "one", f"{options} {LAUNCHER}") == expected
    assert build(box, second, f"{options} {LAUNCHER}") == expected
    assert_all_hit(box, at_least=len(expected))
    dependencies = box.prepare("ninja -t deps", cwd=f"{second}/build")
    assert f"{box.work}/{second}/googletest/include/gtest/gtest.h" in dependencies
    assert f"{box.work}/one" not in dependencies
