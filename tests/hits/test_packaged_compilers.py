"""A compiler or linker is known by its content, whatever its name. A look-alike is not."""

import shutil
from pathlib import Path

import pytest

from support.machine import CCSHIM, tool
from support.sandbox import Sandbox
from support.sources import MAIN, PLAIN
from support.toolchains import conda_file

pytestmark = pytest.mark.usefixtures("seccomp")


def copy(box: Sandbox, program: str | Path, name: str, more: bytes = b"") -> Path:
    return box.write(f"bin/{name}", Path(program).read_bytes() + more, 0o755)


def in_second_checkout(box: Sandbox, command: str) -> str:
    """Only a step of known programs hits there."""
    for tree in ("one", "two"):
        box.write(f"{tree}/a.c", MAIN)
    assert box.outcome(command, cwd="one") == "miss"
    return box.outcome(command, cwd="two")


@pytest.mark.parametrize("name", ["compiler", "gcc-mp-12", "tools.g++12"])
def test_renamed_gcc(box: Sandbox, name: str) -> None:
    folder = Path(tool(box.prepare("gcc -print-prog-name=cc1"))).parent
    gcc = copy(box, tool("gcc"), name)
    assert in_second_checkout(box, f"{gcc} -B{folder}/ -c a.c") == "hit", box.why()


@pytest.mark.parametrize("name", ["compiler", "clang-16.real"])
def test_renamed_clang_whose_code_is_in_a_library(box: Sandbox, name: str) -> None:
    clang = copy(box, tool("clang-16"), name)
    box.prepare(f"strip {clang}", f"bin/{name}")
    assert in_second_checkout(box, f"{clang} -c a.c") == "hit", box.why()


@pytest.mark.parametrize(
    ("real", "called", "hits"),
    [
        ("llvm", "clang", 1),
        ("driver", "x86_64-linux-gnu-clang-16", 1),
        ("llvm", "llvm-ar", 0),
    ],
)
def test_one_file_for_all_of_llvm(box: Sandbox, real: str, called: str, hits: int) -> None:
    """No package has that file, so this is clang with its banner."""
    copy(box, tool("clang-16"), real, b"OVERVIEW: llvm toolchain driver\n")
    box.symlink(f"bin/{called}", real)
    flag = "-fno-integrated-cc1" if (real, called) == ("llvm", "clang") else ""
    command = f"$WORK/bin/{called} {flag} -c a.c"
    for tree in ("one", "two"):
        box.write(f"{tree}/a.c", MAIN)
        box.same_as_bare(command, cwd=tree)
    assert box.stats()["hits"] == hits


@pytest.mark.parametrize(
    "linker", ["mold", *(pytest.param(n, marks=pytest.mark.long) for n in ("ld.bfd", "ld.gold"))]
)
def test_renamed_linker(box: Sandbox, linker: str) -> None:
    real = conda_file("mold", "bin/mold") if linker == "mold" else Path(tool(linker))
    box.mkdir("bin")
    box.symlink("lib", real.parent.parent / "lib")
    shutil.copy2(real, box.work / "bin/linker")
    box.symlink("bin/ld", "linker")
    assert in_second_checkout(box, "gcc -B$WORK/bin/ a.c") == "hit", box.why()


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_a_wrapper_that_names_a_compilers_variables(box: Sandbox, name: str) -> None:
    box.write(
        "wrapper.c",
        f"""#include <stdlib.h>
        #include <unistd.h>
        int main(int count, char **words) {{
            unsetenv("COLLECT_GCC_OPTIONS");
            unsetenv("CCC_OVERRIDE_OPTIONS");
            return execl("{tool("gcc")}", "gcc", getenv("LEVEL"), words[1], words[2], NULL);
        }}""",
    )
    box.write("a.c", PLAIN)
    box.prepare(f"gcc wrapper.c -o {name}", name)
    for level in ("-O0", "-O2"):
        assert box.outcome(f"$WORK/{name} -c a.c", env={"LEVEL": level}) == "miss"


def test_ccshim_is_not_known_by_the_marks_in_its_tables(box: Sandbox) -> None:
    box.symlink("tools/as", copy(box, CCSHIM, "other"))
    box.write("a.c", PLAIN)
    box.compile("gcc -Btools/ -c a.c", env={"CCSHIM_OBSERVER": "compiler"})
    assert "an unknown program" in box.why()
