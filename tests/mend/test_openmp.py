"""-lgomp against -fopenmp: one runtime, and as many threads as the program asks for."""

import re

import pytest

from mend.darwin import Darwin
from support.machine import tool, with_mounts
from support.rules import explain, mend, note_after, rejected
from support.sandbox import Sandbox
from support.toolchains import conda_file

# Without omp.h, so that a compiler that lacks libomp gets as far as the link.
THREADS = """\
int omp_get_num_threads(void);
int main(void) {
    int count = 0;
#pragma omp parallel num_threads(3)
#pragma omp master
    count = omp_get_num_threads();
    return count;
}
"""

# Apple's driver differs from LLVM's in its name, and in refusing -fopenmp.
APPLE_CLANG = """\
previous=
for argument; do
    case $previous,$argument in
    -Xpreprocessor,* | -Xclang,*) ;;
    *,-fopenmp) echo "clang: error: unsupported option '-fopenmp'" >&2; exit 1 ;;
    *,--version | *,-v | *,-###) asks_version=yes ;;
    esac
    previous=$argument
done
set -- %s -Qunused-arguments -D__apple_build_version__=16000026 "$@"
[ "$asks_version" ] || exec "$@"
rename='s/^.*clang version [0-9.]*.*/Apple clang version 16.0.0 (clang-1600.0.26.6)/'
{ "$@" 2>&1 >&3 | sed "$rename" >&2; } 3>&1 | sed "$rename"
"""
PACKAGE_MANAGERS = {
    "Homebrew": ("homebrew/opt/libomp/include", "homebrew/opt/libomp/lib"),
    "MacPorts": ("local/include/libomp", "local/lib/libomp"),
}


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("omp.c", THREADS)


@pytest.fixture
def libomp(box: Sandbox) -> None:
    if box.run(box.split("clang -fopenmp omp.c -o reference")).exit:
        pytest.skip("needs libomp for clang")


@pytest.fixture
def clang_without_libomp(box: Sandbox) -> str:
    if not box.run(box.split("clang-16 -fopenmp omp.c -o reference")).exit:
        pytest.skip("needs a clang-16 without libomp")
    return "clang-16"


@pytest.fixture
def apple_clang(box: Sandbox, mac: Darwin) -> str:
    box.script("xcode/clang", APPLE_CLANG % mac.ld.replace("clang-16", tool("clang-16"), 1))
    return "xcode/clang"


def threads_and_runtimes(box: Sandbox) -> tuple[int, list[str]]:
    runtimes = re.findall(r"\[(libg?omp)\.", box.prepare("readelf -d app"))
    return box.run(["./app"]).exit, sorted(runtimes)


def with_opt(box: Sandbox) -> list[str]:
    """A prefix under which the sandbox's opt/ is /opt."""
    box.mkdir("opt")
    return with_mounts("mount --bind opt /opt")


@pytest.mark.usefixtures("libomp")
@pytest.mark.parametrize(
    "flags", ["-fopenmp -lgomp", "-lgomp -fopenmp", "-fopenmp -l gomp", "-fopenmp=libgomp"]
)
def test_clang_runs_three_threads(box: Sandbox, flags: str) -> None:
    command = f"clang omp.c {flags} -o app"
    box.prepare(command)
    assert threads_and_runtimes(box)[0] == 1
    mend(box, command)
    assert threads_and_runtimes(box) == (3, ["libomp"])


@pytest.mark.usefixtures("libomp")
def test_clangs_object_links_with_lgomp(box: Sandbox) -> None:
    box.compile("clang -fopenmp -c omp.c")
    assert "__kmpc_" in rejected(box, "clang omp.o -lgomp -o app").stderr
    mend(box, "clang omp.o -lgomp -o app")
    assert threads_and_runtimes(box) == (3, ["libomp"])


@pytest.mark.usefixtures("libomp")
def test_gccs_object_keeps_its_threads_when_clang_links_it(box: Sandbox) -> None:
    box.prepare("gcc -fopenmp -c omp.c", "omp.o")
    box.compile("clang omp.o -lgomp -o app")
    threads, runtimes = threads_and_runtimes(box)
    assert (threads, len(runtimes)) == (3, 1)


@pytest.mark.usefixtures("libomp")
def test_two_named_runtimes_become_one(box: Sandbox) -> None:
    command = "clang omp.c -fopenmp -lgomp -lomp -o app"
    box.prepare(command)
    assert threads_and_runtimes(box) == (1, ["libgomp", "libomp"])
    mend(box, command)
    assert threads_and_runtimes(box) == (3, ["libomp"])


def test_gcc_is_left_alone(box: Sandbox) -> None:
    box.compile("gcc omp.c -fopenmp -lgomp -o app")
    assert threads_and_runtimes(box) == (3, ["libgomp"])
    assert box.stats()["mended"] == 0


def test_a_working_link_survives_a_missing_libomp(box: Sandbox, clang_without_libomp: str) -> None:
    box.prepare("gcc -fopenmp -c omp.c", "omp.o")
    box.same_as_bare(f"{clang_without_libomp} omp.o -lgomp -o app")


@pytest.mark.parametrize("arguments", ["omp.o -fopenmp", "omp.o -lgomp", "-fopenmp -c header.c"])
def test_a_missing_libomp_is_named(box: Sandbox, clang_without_libomp: str, arguments: str) -> None:
    box.write("header.c", "#include <omp.h>\n")
    box.prepare(f"{clang_without_libomp} -fopenmp -c omp.c", "omp.o")
    assert "libomp" in note_after(box, f"{clang_without_libomp} {arguments} -o app")


@pytest.mark.parametrize("linker", ["ld64", "lld"])
def test_llvm_clang_links_libomp_on_darwin(box: Sandbox, linker: str) -> None:
    darwin = Darwin(box, "arm64", linker)
    box.write("lib/libomp.dylib", conda_file("llvm-openmp", "lib/libomp.dylib").read_bytes())
    box.prepare(f"{darwin.cc} -fopenmp -c omp.c", "omp.o")
    command = f"{darwin.ld} omp.o -Llib -lgomp -o app"
    assert "library not found for -lgomp" in rejected(box, command).stderr
    mend(box, command)
    assert darwin.libraries("app") == ["libomp.dylib"]


@pytest.mark.parametrize("manager", PACKAGE_MANAGERS)
@pytest.mark.parametrize("flags", ["-fopenmp", "-lgomp", "-fopenmp -lgomp"])
def test_apple_clang_uses_an_installed_libomp(
    box: Sandbox, mac: Darwin, apple_clang: str, manager: str, flags: str
) -> None:
    include, lib = PACKAGE_MANAGERS[manager]
    box.write(f"opt/{include}/omp.h", "int omp_get_num_threads(void);\n")
    box.write(f"opt/{lib}/libomp.dylib", conda_file("llvm-openmp", "lib/libomp.dylib").read_bytes())
    box.write("omp.c", "#include <omp.h>\n" + THREADS)
    for command in (f"{apple_clang} -fopenmp -c omp.c", f"{apple_clang} omp.o {flags} -o app"):
        rejected(box, command, via=with_opt(box))
        mend(box, command, via=with_opt(box))
    assert "___kmpc_fork_call" in box.prepare("llvm-nm -u app")
    assert mac.libraries("app") == ["libomp.dylib"]


def test_apple_clang_without_libomp_gets_a_note(box: Sandbox, apple_clang: str) -> None:
    result = box.run(box.launched(f"{apple_clang} -fopenmp omp.c -o app"), via=with_opt(box))
    assert result.exit == 1
    assert re.fullmatch(r"ccshim: note: .*libomp.*", result.stderr.splitlines()[-1])


def test_apples_own_spelling_is_left_alone(box: Sandbox, apple_clang: str) -> None:
    told = explain(box, f"{apple_clang} -Xpreprocessor -fopenmp omp.c -lomp", via=with_opt(box))
    assert told["after"] == told["before"]


@pytest.mark.usefixtures("libomp")
@pytest.mark.parametrize("flags", ["", "-static"])
def test_link_of_gccs_objects_keeps_libgomp(box: Sandbox, flags: str) -> None:
    box.prepare("gcc -fopenmp -c omp.c")
    box.compile(f"clang {flags} omp.o -lgomp -o app")
    assert box.stats()["mended"] == 0
    assert box.run(["./app"]).exit == 3
