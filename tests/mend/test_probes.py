"""Real build systems never learn that a dropped flag works, though their builds are mended."""

import shlex

import pytest

from mend.darwin import Darwin
from support.machine import with_mounts
from support.rules import configure
from support.sandbox import Sandbox
from support.sources import MAIN

DROPS_UNKNOWN_FLAG = "[rule unknown]\ndrop = -fno-such-flag\n"
CONFIGURE_AC = """\
AC_INIT([probe], [1])
AC_PROG_CC
for flag in $FLAGS; do
    LDFLAGS=$flag
    AC_LINK_IFELSE([AC_LANG_PROGRAM()], [echo "$flag" >>accepted])
done
"""
CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.18)
project(probe C)
include(CheckCCompilerFlag)
include(CheckLinkerFlag)
check_c_compiler_flag(-Wall KNOWN)
check_c_compiler_flag(-fno-such-flag COMPILES)
check_linker_flag(C -fno-such-flag LINKS)
message(STATUS "known=${KNOWN} compiles=${COMPILES} links=${LINKS}.")
add_executable(app main.c)
target_compile_options(app PRIVATE -fno-such-flag)
"""
MESON_BUILD = """\
project('probe', 'c')
cc = meson.get_compiler('c')
assert(cc.has_argument('-Wall'))
assert(not cc.has_argument('-fno-such-flag'))
assert(not cc.has_link_argument('-fno-such-flag'))
executable('app', 'main.c', c_args: '-fno-such-flag')
"""


def launcher(box: Sandbox, compiler: str) -> dict[str, str]:
    return {"CC": f"{shlex.quote(str(box.program))} {compiler}"}


def test_autoconf(box: Sandbox, mac: Darwin) -> None:
    box.write("configure.ac", CONFIGURE_AC)
    box.prepare("autoconf")
    flags = {"FLAGS": "-Wl,-zmuldefs -Wl,--gc-sections -lrt -Wl,-dead_strip -march=haswell"}
    box.prepare("./configure --host=aarch64-apple-darwin", env=launcher(box, mac.ld) | flags)
    assert box.read("accepted") == b"-Wl,-dead_strip\n"


def test_cmake(box: Sandbox) -> None:
    configure(box, DROPS_UNKNOWN_FLAG)
    box.write("CMakeLists.txt", CMAKE_LISTS)
    box.write("main.c", MAIN)
    assert "known=1 compiles= links=." in box.prepare("cmake -B build", env=launcher(box, "gcc"))
    box.prepare("cmake --build build")
    box.prepare("build/app")


def test_meson(box: Sandbox) -> None:
    configure(box, DROPS_UNKNOWN_FLAG)
    box.write("meson.build", MESON_BUILD)
    box.write("main.c", MAIN)
    box.prepare("meson setup build", env=launcher(box, "gcc"))
    box.prepare("ninja -C build")
    box.prepare("build/app")


def test_a_probe_does_not_hit_on_the_mended_result(box: Sandbox) -> None:
    box.write("a.c", MAIN)
    box.write("conftest.c", MAIN)
    compiler = "clang --target=aarch64-linux-gnu -march=haswell"
    box.compile(f"{compiler} -c a.c")
    assert box.run(box.launched(f"{compiler} -c conftest.c")).exit == 1


@pytest.mark.parametrize(
    "arguments",
    [
        "-fno-canonical-system-headers -o /dev/null -c tools/cpp/empty.cc",
        "--target=arm64-apple-macos11 -fuse-ld=lld -Wl,-z,relro,-z,now -o /dev/null "
        "tools/cpp/empty.cc",
        "-Wl,--gc-sections,--no-such-option -o /dev/null tools/cpp/empty.cc",
        "-E -xc++ - -v -fno-canonical-system-headers",
    ],
)
def test_bazels_probes_see_the_bare_compiler(box: Sandbox, arguments: str) -> None:
    configure(box, "[rule lossless]\ndrop = -Wl,--no-such-option\nlossy = no\n")
    box.write("external/local_config_cc/tools/cpp/empty.cc", "int main() {}\n")
    private_null = with_mounts(f"mount --bind {box.work / box.null_device()} /dev/null")
    options = {"cwd": "external/local_config_cc", "via": private_null}
    box.same_as_bare(f"clang-16 {arguments}", fails=True, **options)
    assert box.stats()["mended"] == 0
