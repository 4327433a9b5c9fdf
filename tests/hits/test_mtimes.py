"""A new mtime costs a hit only if it reaches the result, or the compiler checks it."""

import shutil

import pytest

from support.machine import tool
from support.sandbox import Sandbox
from support.sources import USES_V
from support.toolchains import conda_file

pytestmark = pytest.mark.usefixtures("seccomp")

MAKE_PCH = "-c -x c++-header v.h -o v.pch"
USE_PCH = "-include-pch v.pch -c a.cc"
MODULE = 'module;\n#include "v.h"\nexport module m;\nexport int v() { return V; }\n'
GCC_MODULE = "g++ -std=c++20 -fmodules-ts -fmodule-mapper=map -x c++ -c m.cppm"


@pytest.fixture(params=["14", "16", pytest.param("21", marks=pytest.mark.long)])
def clang(request: pytest.FixtureRequest) -> str:
    if request.param == "21":
        return f"{conda_file('clangxx', 'bin/clang++')} --no-default-config"
    return tool(f"clang++-{request.param}")


@pytest.fixture(autouse=True)
def sources(box: Sandbox) -> None:
    box.define("v.h", 1)
    box.write("a.cc", USES_V)
    box.write("m.cppm", MODULE)
    box.write("u.cc", "import m;\nint main() { return v(); }\n")
    box.write("map", "m m.gcm\n")


def touch(box: Sandbox, *names: str) -> None:
    for name in names:
        box.backdate(name)


def produce(box: Sandbox, command: str) -> str:
    """As `outcome`, but the outputs stay."""
    outcome = box.outcome(command)
    box.compile(command)
    return outcome


def test_pch_with_mtimes(box: Sandbox, clang: str) -> None:
    box.write("flags", MAKE_PCH)
    assert box.outcome(f"{clang} @flags") == "miss"
    touch(box, "flags")
    assert produce(box, f"{clang} @flags") == "hit", box.why()
    assert box.outcome(f"{clang} {USE_PCH}") == "miss"
    touch(box, "a.cc", "v.pch")
    assert box.outcome(f"{clang} {USE_PCH}") == "hit", box.why()
    before = int((box.work / "v.h").stat().st_mtime)
    for _ in range(2):
        touch(box, "v.h")
        assert box.outcome(f"{clang} {USE_PCH}", fails=True) == "miss"
    box.backdate("v.h", before)
    assert box.outcome(f"{clang} {USE_PCH}") == "hit", box.why()
    touch(box, "v.h")
    box.remove("v.pch")
    assert box.outcome(f"{clang} @flags") == "miss"


def test_pch_without_mtimes(box: Sandbox, clang: str) -> None:
    for outcome in ("miss", "hit"):
        box.remove("v.pch")
        make = f"{clang} -Xclang -fno-pch-timestamp {MAKE_PCH}"
        assert produce(box, make) == outcome, box.why()
        touch(box, "v.h", "a.cc")
        assert box.outcome(f"{clang} {USE_PCH}") == outcome, box.why()
    box.define("v.h", 22)
    assert box.outcome(f"{clang} {USE_PCH}", fails=True) == "miss"


@pytest.mark.long
@pytest.mark.parametrize("flags", ["", "-g -gmodules"])
def test_a_header_dated_zero_or_in_a_wrapped_pch(box: Sandbox, clang: str, flags: str) -> None:
    box.backdate("v.h", 0)
    for _ in range(2):
        box.remove("v.pch")
        assert produce(box, f"{clang} {flags} {MAKE_PCH}") == "miss"
        touch(box, "v.h")


def test_chained_pch_holds_the_mtime_of_the_first(box: Sandbox) -> None:
    box.write("w.h", "int w;\n")
    box.prepare(f"clang++ {MAKE_PCH}", "v.pch")
    command = "clang++ -include-pch v.pch -x c++-header w.h -o w.pch"
    box.warm(command)
    touch(box, "v.pch")
    box.same_as_bare(command)


def test_clang_modules(box: Sandbox, clang: str) -> None:
    for outcome in ("miss", "hit"):
        box.remove("m.pcm")
        touch(box, "v.h", "m.cppm", "u.cc")
        make = f"{clang} -std=c++20 --precompile m.cppm"
        assert produce(box, make) == outcome, box.why()
        use = f"{clang} -std=c++20 -fprebuilt-module-path=. -c u.cc"
        assert box.outcome(use) == outcome, box.why()


def test_gcc_module_takes_its_date_from_the_epoch(box: Sandbox) -> None:
    for epoch, outcome in (("1000", "miss"), ("1000", "hit"), ("2000000", "miss")):
        touch(box, "v.h", "m.cppm", "map")
        assert box.outcome(GCC_MODULE, env={"SOURCE_DATE_EPOCH": epoch}) == outcome, box.why()


@pytest.mark.parametrize("flag", ["-DW=__TIMESTAMP__", "'-DW=PASTE(__TIME,STAMP__)'"])
def test_gcc_module_that_holds_an_mtime(box: Sandbox, flag: str) -> None:
    box.write("m.cppm", "export module m;\n#define PASTE(a, b) a##b\nexport char w[] = W;\n")
    for _ in range(2):
        touch(box, "m.cppm")
        assert box.outcome(f"{GCC_MODULE} {flag}", env={"SOURCE_DATE_EPOCH": "1"}) == "miss"
    box.compile(f"{GCC_MODULE} {flag}")
    assert box.bypass_reasons() == ["reads_clock"]


def test_gcc_date_from_the_epoch_needs_no_mtime(box: Sandbox) -> None:
    box.write("a.c", "const char *date = __DATE__;\n")
    for outcome in ("miss", "hit"):
        touch(box, "a.c")
        assert box.outcome("gcc -c a.c", env={"SOURCE_DATE_EPOCH": "1"}) == outcome, box.why()


@pytest.mark.parametrize("start", ["", "#pragma once\n"])
def test_identical_headers(box: Sandbox, cc: str, start: str) -> None:
    box.write("a.c", 'int n[] = {\n#include "x.h"\n#include "y.h"\n};\n')
    for name in ("x.h", "y.h"):
        box.write(name, start + "1,\n", mtime=1000)
    assert box.outcome("$CC -c a.c") == "miss"
    touch(box, "y.h")
    assert box.outcome("$CC -c a.c") == ("miss" if start and cc == "gcc" else "hit"), box.why()


PCH_PROJECT = "add_executable(p a.cc main.cc)\ntarget_precompile_headers(p PRIVATE v.h)\n"
MODULE_PROJECT = """set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
add_executable(p u.cc)
target_sources(p PRIVATE FILE_SET CXX_MODULES FILES m.cppm)
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("compiler", "project", "steps"),
    [
        ("g++", PCH_PROJECT, 4),
        ("clang++-16;-Xclang;-fno-pch-timestamp", PCH_PROJECT, 4),
        ("conda's g++", MODULE_PROJECT, 3),
        ("clang++-16", MODULE_PROJECT, 3),
    ],
    ids=["gcc-pch", "clang-pch", "gcc-modules", "clang-modules"],
)
def test_cmake_in_a_fresh_clone(box: Sandbox, compiler: str, project: str, steps: int) -> None:
    if compiler.startswith("conda"):
        compiler = str(conda_file("gxx_linux-64", "bin/*-g++"))
    elif project == MODULE_PROJECT:
        tool("clang-scan-deps-16")
    box.write("main.cc", "int main() {}\n")
    box.write("CMakeLists.txt", f"cmake_minimum_required(VERSION 3.28)\nproject(p CXX)\n{project}")
    launchers = [f"-DCMAKE_CXX_{kind}_LAUNCHER={box.program}" for kind in ("COMPILER", "LINKER")]
    cmake = [conda_file("cmake", "bin/cmake"), "-Bb", "-GNinja", f"-DCMAKE_CXX_COMPILER={compiler}"]
    for outcome in ("miss", "hit"):
        shutil.rmtree(box.work / "b", ignore_errors=True)
        touch(box, *(path.name for path in box.work.iterdir()))
        box.succeed([*cmake, *launchers])
        box.succeed([box.program, "stats", "--zero"])
        box.prepare("ninja -C b")
        assert box.counts() == {outcome: steps}, box.why()


@pytest.mark.parametrize(("flag", "outcome"), [("-g", "miss"), ("-g0", "hit")])
def test_a_mach_o_program_dates_its_objects(box: Sandbox, flag: str, outcome: str) -> None:
    compiler = "clang -target x86_64-apple-macos11"
    box.write("a.c", "int main(void) { return 0; }\n")
    box.prepare(f"{compiler} {flag} -c a.c", "a.o")
    link = f"{compiler} -fuse-ld=lld -mlinker-version=600 -nostdlib a.o -o a"
    box.warm(link)
    box.backdate("a.o")
    assert box.outcome(link) == outcome
