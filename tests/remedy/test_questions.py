"""A build system's question gets the bare compiler's answer, and a real step its remedy."""

import sys

import pytest

from remedy.samples import NEEDS_LIBM
from support.machine import tool
from support.sandbox import Sandbox

TWO_FUNCTIONS = f"{NEEDS_LIBM}double f(double x) {{ return x / 3; }}\n"
LINKS = """import os, subprocess, sys
sys.exit(subprocess.run([*os.environ['CC'].split(), %s).returncode)
"""
CMAKE = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\n"


@pytest.fixture(autouse=True)
def sources(box: Sandbox) -> None:
    box.write("a.c", TWO_FUNCTIONS)
    box.write("test.c", TWO_FUNCTIONS)
    box.env |= {"CC": f"{box.program} gcc", "NULL": str(box.work / box.null_device())}


@pytest.mark.parametrize(
    "makefile",
    [
        "x: ; $(CC) a.c -o t 2>$(NULL)",
        "x: ; $(CC) a.c -o t >t.log 2>&1",
        "x: ; if $(CC) a.c -o t 2>$(NULL); then true; else false; fi",
        "x: ; ($(CC) -c a.c && $(CC) -o t a.o) >$(NULL) 2>&1",
        "A := $(shell $(CC) a.c -o t 2>$(NULL) && echo yes)\nx: ; test -n '$A'",
    ],
)
def test_a_makefile_that_asks(box: Sandbox, makefile: str) -> None:
    box.write("Makefile", makefile)
    assert box.run(["make"]).exit != 0 and not box.exists("t")
    box.succeed(["make", f"CC={box.program} gcc -Wl,--no-as-needed -lm"])


@pytest.mark.parametrize(
    "script", ["make", "make -j2 -O", "make >log 2>&1", "make 2>$NULL", "$CC a.c -o t 2>&1 | cat"]
)
def test_a_small_program_that_is_wanted(box: Sandbox, script: str) -> None:
    box.write("Makefile", "x: ; $(CC) test.c -o t")
    box.succeed(["sh", "-c", f"{script}\nexit"])
    box.succeed(["./t"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ask.sh", "$CC a.c -o t 2>$NULL\nexit"),
        ("ask.sh", "$CC test.c -o t 2>>log\nexit"),
        ("ask.sh", "said=$($CC test.c -o t 2>&1)\nexit"),
        ("ask.py", LINKS % "'test.c', '-ot'], capture_output=True"),
        ("setup.py", LINKS % "'a.c', '-ot']"),
        ("configure", "make\nexit"),
    ],
)
def test_a_script_that_asks(box: Sandbox, name: str, text: str) -> None:
    box.write("Makefile", "x: ; $(CC) a.c -o t")
    box.write(name, text)
    result = box.run([sys.executable if name.endswith(".py") else "sh", name])
    assert result.exit != 0 and not box.exists("t")
    assert box.counts() and box.stats()["mended"] == 0


@pytest.mark.parametrize("caller", ["sh ask.sh", "bash ask.sh", "./ask.sh", "make"])
@pytest.mark.parametrize("errors", ["", "2>>log"])
def test_a_script_that_writes_its_question(box: Sandbox, caller: str, errors: str) -> None:
    box.script("ask.sh", f"cat >prog.c <<E\n{NEEDS_LIBM}E\n$CC prog.c -o prog {errors}\nexit")
    box.write("Makefile", "x: ; ./ask.sh")
    result = box.run(caller.split())
    assert result.exit != 0 and not box.exists("prog")
    assert "did not add -lm" in (box.read("log").decode() if errors else result.stderr)


def test_a_script_that_is_run_by_its_first_line(box: Sandbox) -> None:
    box.script("detect", "$CC test.c -o t 2>>log\nexit")
    assert box.run(["./detect"]).exit != 0 and not box.exists("t")


def test_a_script_that_builds_a_small_program(box: Sandbox) -> None:
    box.write("prog.c", NEEDS_LIBM)
    box.script("build.sh", "$CC prog.c -o prog\n$CC prog.c -o logged 2>>log\nexit")
    box.succeed(["./build.sh"])
    assert box.exists("prog") and box.exists("logged")


def test_the_log_says_why(box: Sandbox) -> None:
    box.run(["sh", "-c", "$CC test.c 2>log\nexit"])
    assert b"did not add -lm: this may be a probe" in box.read("log")


def test_cmake_asks_by_a_whole_project(box: Sandbox) -> None:
    program = "add_executable(t a.c)\n"
    box.write("trial/a.c", NEEDS_LIBM)
    box.write("trial/CMakeLists.txt", CMAKE + program)
    ask = "try_compile(WORKS ${CMAKE_BINARY_DIR}/trial ${CMAKE_SOURCE_DIR}/trial p)\n"
    box.write("CMakeLists.txt", CMAKE + ask + program)
    box.succeed([tool("cmake"), "-B", "build"])
    assert b"WORKS:INTERNAL=FALSE" in box.read("build/CMakeCache.txt")
    box.succeed([tool("cmake"), "--build", "build"])
    box.succeed(["build/t"])
