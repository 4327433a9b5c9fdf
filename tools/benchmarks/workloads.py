"""Real projects as lists of compiles, with no build tool around them."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import projects
from .contenders import Bench
from .process import run


@dataclass(frozen=True)
class Workload:
    """Compiles that run in one folder, and a header that an edit changes."""

    name: str
    folder: Path
    commands: list[list[str]]
    header: Path


def compile_commands(compiler: str, flags: list[str], sources: list[str]) -> list[list[str]]:
    program = shutil.which(compiler) or compiler
    return [[program, *flags, "-c", name, "-o", f"{Path(name).stem}.o"] for name in sources]


def libiberty(bench: Bench, *options: str) -> Workload:
    folder = bench.folder()
    shutil.copytree(projects.libiberty_configure(bench).parents[1], folder, dirs_exist_ok=True)
    run(["libiberty/configure", "CC=gcc"], folder)
    sources = re.findall(r"(libiberty/[\w-]+\.c) -o [\w-]+\.o", run(["make", "-n"], folder))
    flags = [*options, "-DHAVE_CONFIG_H", "-D_GNU_SOURCE", "-I.", "-Iinclude"]
    commands = compile_commands("gcc", flags, sorted(set(sources)))
    return Workload("libiberty", folder, commands, folder / "include/ansidecl.h")


def googletest(bench: Bench) -> Workload:
    folder = bench.folder()
    shutil.copytree(projects.googletest() / "googletest", folder, dirs_exist_ok=True)
    sources = [f"samples/{path.name}" for path in sorted(folder.glob("samples/*_unittest.cc"))]
    commands = compile_commands("g++", ["-Iinclude"], sources)
    return Workload("GoogleTest's samples", folder, commands, folder / "include/gtest/gtest.h")
