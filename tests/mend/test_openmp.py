"""-lgomp against -fopenmp: one runtime, and as many threads as the program asks for."""

import re

import pytest

from mend.conftest import CLANGS
from mend.darwin import Darwin
from support.machine import with_mounts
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

PACKAGE_MANAGERS = {
    "Homebrew": ("homebrew/opt/libomp/include", "homebrew/opt/libomp/lib"),
    "MacPorts": ("local/include/libomp", "local/lib/libomp"),
}


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("omp.c", THREADS)


@pytest.fixture
def clang_without_libomp(box: Sandbox) -> str:
    for name in CLANGS:
        if box.run(box.split(f"{name} -fopenmp omp.c -o reference")).exit:
            return name
    pytest.skip("needs a clang without libomp")


def threads_and_runtimes(box: Sandbox) -> tuple[int, list[str]]:
    runtimes = re.findall(r"\[(libg?omp)\.", box.prepare("readelf -d app"))
    return box.run(["./app"]).exit, sorted(runtimes)


def with_opt(box: Sandbox) -> list[str]:
    """A prefix under which the sandbox's opt/ is /opt."""
    box.mkdir("opt")
    return with_mounts("mount --bind opt /opt")


@pytest.mark.parametrize(
    "flags",
    ["-fopenmp -lgomp", "-lgomp -fopenmp", "-fopenmp -l gomp", "-fno-openmp -fopenmp -lgomp"],
)
def test_clang_runs_three_threads(box: Sandbox, clang: str, flags: str) -> None:
    command = f"{clang} omp.c {flags} -o app"
    box.prepare(command)
    assert threads_and_runtimes(box)[0] == 1
    mend(box, command)
    assert threads_and_runtimes(box) == (3, ["libomp"])


def test_clangs_object_links_with_lgomp(box: Sandbox, clang: str) -> None:
    box.compile(f"{clang} -fopenmp -c omp.c")
    assert "__kmpc_" in rejected(box, f"{clang} omp.o -lgomp -o app").stderr
    mend(box, f"{clang} omp.o -lgomp -o app")
    assert threads_and_runtimes(box) == (3, ["libomp"])


def test_gccs_object_keeps_its_threads_when_clang_links_it(box: Sandbox, clang: str) -> None:
    box.prepare("gcc -fopenmp -c omp.c", "omp.o")
    box.compile(f"{clang} omp.o -lgomp -o app")
    threads, runtimes = threads_and_runtimes(box)
    assert (threads, len(runtimes)) == (3, 1)


def test_two_named_runtimes_become_one(box: Sandbox, clang: str) -> None:
    command = f"{clang} omp.c -fopenmp -lgomp -lomp -o app"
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


@pytest.mark.parametrize("flags", ["", "-static"])
def test_link_of_gccs_objects_keeps_libgomp(box: Sandbox, clang: str, flags: str) -> None:
    box.prepare("gcc -fopenmp -c omp.c")
    box.compile(f"{clang} {flags} omp.o -lgomp -o app")
    assert box.stats()["mended"] == 0
    assert box.run(["./app"]).exit == 3


@pytest.mark.parametrize(
    "flags",
    [
        "-lgomp",
        "-fopenmp-simd -lgomp",
        "-fopenmp -fno-openmp -lgomp",
        "-fopenmp=libgomp",
        "-fopenmp=libomp -fopenmp=libgomp -lgomp",
        "-fopenmp -lomp -lgomp",
    ],
)
def test_a_program_that_works_keeps_its_threads(box: Sandbox, clang: str, flags: str) -> None:
    box.same_as_bare(f"{clang} omp.c {flags} -o app")


@pytest.mark.parametrize("inputs", ["-fopenmp omp.o", "omp.o libunused.a"])
def test_gccs_code_keeps_its_runtime(box: Sandbox, clang: str, inputs: str) -> None:
    box.write("unused.c", THREADS.replace("main", "unused"))
    box.prepare(f"{clang} -fopenmp -c unused.c")
    box.prepare("ar rcs libunused.a unused.o", "libunused.a")
    box.prepare("gcc -fopenmp -c omp.c", "omp.o")
    box.same_as_bare(f"{clang} {inputs} -lgomp -o app")


def test_an_object_links_with_a_compiler_that_is_not_wrapped(box: Sandbox, clang: str) -> None:
    box.compile(f"{clang} -fopenmp=libgomp -c omp.c")
    box.prepare(f"{clang} -fopenmp=libgomp omp.o -o app")
    assert threads_and_runtimes(box) == (1, ["libgomp"])


@pytest.mark.parametrize("flags", ["-fopenmp=libgomp", "-Wl,-Bstatic -lgomp -Wl,-Bdynamic"])
def test_clangs_archive_gets_libomp(box: Sandbox, clang: str, flags: str) -> None:
    box.prepare(f"{clang} -fopenmp -c omp.c")
    box.prepare("ar rcs libmain.a omp.o", "libmain.a")
    rejected(box, f"{clang} -L. -lmain {flags} -o app")
    mend(box, f"{clang} -L. -lmain {flags} -o app")
    assert threads_and_runtimes(box) == (3, ["libomp"])


def test_libomp_for_an_object_leaves_a_sources_pragmas_off(box: Sandbox, clang: str) -> None:
    box.write("lib.c", THREADS.replace("main", "threads"))
    box.prepare(f"{clang} -fopenmp -c lib.c", "lib.o")
    box.write(
        "main.c",
        "#ifndef _OPENMP\nint threads(void);\nint main(void) { return threads(); }\n#endif\n",
    )
    mend(box, f"{clang} main.c lib.o -lgomp -o app")
    assert threads_and_runtimes(box) == (3, ["libomp"])


@pytest.mark.parametrize("attribute", ["", "__attribute__((weak))"])
def test_what_only_libgomp_has_is_kept(box: Sandbox, clang: str, attribute: str) -> None:
    source = THREADS.replace("return count", "return count + 10 * acc_get_num_devices(2)")
    box.write("omp.c", f"{attribute} int acc_get_num_devices(int);\n{source}")
    mend(box, f"{clang} -lgomp -fopenmp omp.c -o app")
    assert threads_and_runtimes(box) == (13, ["libgomp", "libomp"])


def test_a_small_program_is_not_taken_for_a_probe(box: Sandbox, clang: str) -> None:
    command = box.launched(f"{clang} -fopenmp -x c - -lgomp -o app")
    assert box.run(command, stdin=THREADS).exit == 0
    assert threads_and_runtimes(box)[0] == 3
