"""The matrix's project: a warning, a precompiled header, debug information and a link."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from .process import BenchError, attempt, run

FILES = {
    ".git/HEAD": "ref: refs/heads/main\n",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.16)
project(shapes CXX)
add_executable(shapes src/main.cc src/area.cc src/untidy.cc src/plain.cc)
target_include_directories(shapes PRIVATE include)
target_compile_options(shapes PRIVATE -Wall)
target_precompile_headers(shapes PRIVATE include/common.h)
set_source_files_properties(src/plain.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
""",
    "include/common.h": """\
#ifndef COMMON_H
#define COMMON_H
#include <cstdio>
template <class T> T square(T x) { return x * x; }
#endif
""",
    "include/shapes.h": """\
#ifndef SHAPES_H
#define SHAPES_H
// Each takes the length of a side.
int area(int side);
int volume(int side);
int perimeter(int side);
#endif
""",
    "src/main.cc": """\
#include "shapes.h"
int main() { std::printf("%d %d %d\\n", area(3), volume(3), perimeter(3)); }
""",
    "src/area.cc": '#include "shapes.h"\nint area(int side) { return square(side); }\n',
    "src/untidy.cc": """\
#include "shapes.h"
int volume(int side) {
    int unused;
    return side * square(side);
}
""",
    "src/plain.cc": '#include "shapes.h"\nint perimeter(int side) { return 4 * side; }\n',
}
PATH = re.compile(r"(?<![\w./-])[\w./+-]*/[\w./+-]+")
CHECKSUM = re.compile(r"\b0x[0-9a-f]{20,32}\b")


@dataclass(frozen=True)
class Toolchain:
    compiler: Path | str
    flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    words: list[str]
    folder: Path

    def file_after(self, flag: str) -> Path | None:
        return self.folder / self.words[self.words.index(flag) + 1] if flag in self.words else None

    @property
    def output(self) -> Path:
        return self.folder / self.words[self.words.index("-o") + 1]

    def clean(self) -> None:
        for path in (self.output, self.file_after("-MF")):
            if path:
                path.unlink(missing_ok=True)

    def perform(self, launcher: list[str], env: dict[str, str]) -> dict[str, object]:
        """Runs it, and returns what must be as with the bare compiler. Paths may be spelled in
        another way, and the debug information may name other folders."""
        self.clean()
        done = attempt([*launcher, *self.words], self.folder, env)
        said = (done.stdout + done.stderr).decode(errors="replace")
        if done.returncode and not launcher:
            raise BenchError(f"{shlex.join(self.words)} exited {done.returncode}:\n{said}")
        result: dict[str, object] = {"exit status": done.returncode, "messages": self.resolve(said)}
        if done.returncode:
            return result
        if listing := self.file_after("-MF"):
            words = self.resolve(listing.read_text()).split()
            result["dependencies"] = sorted({str(self.folder / w) for w in words if w != "\\"})
        if self.output.suffix == ".o":
            stripped = self.folder / "stripped"
            run(["objcopy", "--strip-debug", self.output, stripped], self.folder)
            result["code"] = stripped.read_bytes()
            lines = run(["readelf", "--wide", "--debug-dump=rawline", self.output], self.folder)
            result["source checksums"] = set(CHECKSUM.findall(lines))
            result["line numbers"] = re.findall(r"(?:Line by \S+|column) to (\d+)", lines)
        elif not self.output.suffix:
            result["program's output"] = attempt([self.output], self.folder).stdout
        return result

    def resolve(self, text: str) -> str:
        return PATH.sub(lambda match: os.path.realpath(self.folder / match[0]), text)


def check_out(top: Path, toolchain: Toolchain) -> list[Step]:
    """Writes and configures the project, and returns the commands that ninja would run."""
    for name, text in FILES.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    settings = {
        "BUILD_TYPE": "Debug",
        "CXX_COMPILER": str(toolchain.compiler),
        "CXX_FLAGS": shlex.join(toolchain.flags),
        "EXE_LINKER_FLAGS": shlex.join(toolchain.link_flags),
    }
    definitions = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    run(["cmake", "-GNinja", "-S", top, "-B", top / "build", *definitions], top)
    steps = []
    for line in run(["ninja", "-t", "commands"], top / "build").splitlines():
        steps.append(Step([w for w in shlex.split(line) if w not in (":", "&&")], top / "build"))
        steps[-1].output.parent.mkdir(parents=True, exist_ok=True)
    return steps


def edit_comment(top: Path) -> None:
    """Rewords a comment in the header that every source includes."""
    header = top / "include/shapes.h"
    header.write_text(header.read_text().replace("Each takes", "All of these take"))
