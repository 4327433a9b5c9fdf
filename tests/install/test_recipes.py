"""The manual's recipes and its tables for ccache's users, run as they are printed."""

import re
import shutil

import pytest

from install.making import REPOSITORY, recipes
from support.machine import tool
from support.rules import configure
from support.sandbox import Sandbox
from support.sources import CALLS_F
from support.toolchains import conda_file

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("seccomp")]

MAKEFILE = "app: main.o f.o\n\t$(CXX) -o $@ $^\n"
SOURCES = {"main.c": CALLS_F, "f.cc": 'extern "C" int f() { return 0; }\n'}
PROJECTS = {
    "make": {"Makefile": MAKEFILE},
    "Autoconf": {
        "configure.ac": "AC_INIT([app], [1])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.in": "CC = @CC@\nCXX = ccshim g++\n" + MAKEFILE,
    },
    "CMake": {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.21)\nproject(app C CXX)\n"
        "add_executable(app main.c f.cc)\n"
    },
    "Meson": {"meson.build": "project('app', 'c', 'cpp')\nexecutable('app', 'main.c', 'f.cc')\n"},
    "Any build": {"Makefile": MAKEFILE},
    "conda": {"Makefile": MAKEFILE},
    "CI": {"Makefile": "CFLAGS = -g\nCXXFLAGS = -g\n" + MAKEFILE},
}
PROJECTS["CI with one archive"] = PROJECTS["CI"]


def build(box: Sandbox, name: str, folder: str, script: str = "") -> list[str]:
    """Build a fresh copy; return the outcomes of the project's own two compiles and its link."""
    for file, text in (SOURCES | PROJECTS[name]).items():
        box.write(f"{folder}/{file}", text)
    if name == "Autoconf":
        box.succeed([tool("autoconf")], cwd=folder)
    box.start_log()
    box.write(box.env["CCSHIM_LOG"], "")
    box.succeed(["bash", "-ec", script or recipes()[name]], cwd=folder)
    box.succeed([next((box.work / folder).glob("**/app"))])
    own = re.compile(r"(.*/)?(app|main(\.c)?\.o|f(\.cc)?\.o)")
    return [call["outcome"] for call in box.log() if own.fullmatch(call["output"])]


def test_every_recipe_is_tried() -> None:
    """Those for Python are in test_python_builds.py."""
    assert set(recipes()) == {*PROJECTS, "pip, uv and setuptools", "PyTorch extensions"}


@pytest.mark.parametrize("name", [n for n in PROJECTS if not n.startswith(("CI", "conda"))])
def test_second_build_hits(installed: Sandbox, name: str) -> None:
    tool({"CMake": "cmake", "Meson": "meson"}.get(name, "make"))
    assert build(installed, name, "app") == ["miss"] * 3
    shutil.rmtree(installed.work / "app")
    assert build(installed, name, "app") == ["hit"] * 3


def test_restored_cache_serves_a_job_in_another_folder(installed: Sandbox) -> None:
    assert build(installed, "CI", "first") == ["miss"] * 3
    shutil.copytree(*(installed.work / job / ".ccshim-cache" for job in ("first", "second")))
    shutil.rmtree(installed.work / "first")
    assert build(installed, "CI", "second") == ["hit"] * 3
    assert b"100% hits" in installed.read("second/ccshim.html")


def test_an_archive_serves_a_job_on_a_fresh_runner(installed: Sandbox) -> None:
    assert build(installed, "CI with one archive", "first") == ["miss"] * 3
    installed.write("second/entries.ccshim", installed.read("first/entries.ccshim"))
    for folder in (installed.work / "first", installed.cache):
        shutil.rmtree(folder)
    assert build(installed, "CI with one archive", "second") == ["hit"] * 3


@pytest.mark.long
def test_conda_in_a_second_checkout(installed: Sandbox) -> None:
    prefix = conda_file("gxx_linux-64", "etc/conda/activate.d").parents[2]
    installed.env |= {"CONDA_PREFIX": str(prefix), "PATH": f"{prefix}/bin:{installed.env['PATH']}"}
    activate = 'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$f" || :; done\n'
    script = f'{activate}CFLAGS+=" -g -include stddef.h"\n{recipes()["conda"]}'
    assert build(installed, "conda", "first", script) == ["miss"] * 3
    assert "-conda-" in installed.log()[0]["compiler"]
    assert build(installed, "conda", "second", script) == ["hit"] * 3


@pytest.mark.long
def test_meson_native_file(installed: Sandbox) -> None:
    installed.write("native.ini", "[binaries]\nc = ['ccshim', 'gcc']\ncpp = ['ccshim', 'g++']\n")
    script = "meson setup --native-file ../native.ini build && meson compile -C build"
    assert build(installed, "Meson", "app", script) == ["miss"] * 3


@pytest.mark.long
def test_cmake_cuda_launcher(installed: Sandbox) -> None:
    installed.write("k.cu", "__global__ void k() {}\n")
    project = "cmake_minimum_required(VERSION 3.24)\nproject(k CUDA)\nadd_library(k k.cu)\n"
    installed.write("CMakeLists.txt", project)
    installed.env |= {"CUDACXX": tool("nvcc"), "CMAKE_CUDA_COMPILER_LAUNCHER": "ccshim"}
    installed.succeed(["cmake", "-B", "build"], timeout=300)
    for _ in range(2):
        installed.succeed(["cmake", "--build", "build", "--clean-first"])
    assert installed.why("k.cu").endswith("k.cu: hit")


def test_counterparts_of_ccaches_commands_and_settings(installed: Sandbox) -> None:
    text = (REPOSITORY / "docs/ccache.md").read_text()
    cells = re.findall(r"^\| [^|]+ \| `([^`]+)`", text, re.M)
    calls = [cell for cell in cells if cell.startswith("ccshim ")]
    lines = [cell for cell in cells if " = " in cell]
    assert len(calls) >= 7 and len(lines) >= 9
    installed.write("main.c", CALLS_F)
    installed.compile("gcc -c main.c")
    for call in calls:
        installed.succeed(call.split())
    for line in lines:
        configure(installed, line)
        installed.succeed(["ccshim", "config"])
