"""A compiler that cannot be run, because its path is relative or leads nowhere."""

import re

import pytest

from support.machine import tool
from support.rules import own_lines
from support.sandbox import Sandbox
from support.sources import PLAIN

NOT_FOUND = 127


@pytest.mark.parametrize("compiler", ["$WORK/absent/gcc", "absent-gcc"])
def test_a_missing_compiler_is_named(box: Sandbox, compiler: str) -> None:
    box.write("a.c", PLAIN)
    compiler = compiler.replace("$WORK", str(box.work))
    result = box.ccshim(compiler, "-c", "a.c")
    assert result.exit == NOT_FOUND
    assert own_lines(result) == result.stderr.splitlines()
    assert compiler in result.stderr


@pytest.mark.parametrize("from_setting", [False, True])
def test_a_relative_path_that_fails_elsewhere_is_explained(
    box: Sandbox, from_setting: bool
) -> None:
    box.symlink("toolchain/gcc", tool("gcc"))
    box.symlink("ccshim-cc", box.program)
    box.write("a.c", PLAIN)
    box.write("build/a.c", PLAIN)
    box.env["CCSHIM_CC"] = "toolchain/gcc"
    call = [box.work / "ccshim-cc"] if from_setting else [box.program, "toolchain/gcc"]
    box.succeed([*call, "-c", "a.c"])
    result = box.run([*call, "-c", "a.c"], cwd="build")
    assert result.exit == NOT_FOUND
    assert "toolchain/gcc" in result.stderr
    assert re.search("relative|absolute", result.stderr), result.stderr
