"""gfortran hits in a second checkout, unless the result depends on the checkout's path."""

import pytest

from support.sandbox import Sandbox

pytestmark = pytest.mark.usefixtures("seccomp")

TREES = ("one", "elsewhere/a-second-checkout")
RELATIVE, ABSOLUTE = "..", "{root}"
STYLES = pytest.mark.parametrize("top", [RELATIVE, ABSOLUTE], ids=["relative", "absolute"])
EXTENSIONS = pytest.mark.parametrize("extension", ["f90", "F90"])

MODULE = "module sizes\ninclude 'k.inc'\nend module\n"
USER = "integer function f()\nuse sizes\nf = k\nend\n"
PRINTS = "subroutine s()\nprint *, 1\nend\n"


def constant(value: int) -> str:
    return f"integer, parameter :: k = {value}\n"


def check_out(box: Sandbox, name: str, source: str) -> None:
    for tree in TREES:
        box.mkdir(f"{tree}/.git", f"{tree}/build/mod")
        box.write(f"{tree}/src/{name}", source)
        box.write(f"{tree}/inc/k.inc", constant(1))


def build(box: Sandbox, tree: str, flags: str) -> str:
    """Compares every output with the bare compiler's, and then removes it."""
    command = "gfortran -c " + flags.format(root=box.work / tree)
    return box.outcome(command, cwd=f"{tree}/build")


def build_both(box: Sandbox, flags: str) -> list[str]:
    return [build(box, tree, flags) for tree in TREES]


def make_module(box: Sandbox, tree: str, value: int) -> None:
    box.write(f"{tree}/build/sizes.f90", f"module sizes\n{constant(value)}end module\n")
    box.prepare("gfortran -fsyntax-only -Jmod sizes.f90", cwd=f"{tree}/build")


@STYLES
@EXTENSIONS
def test_source_that_writes_a_module_hits(box: Sandbox, top: str, extension: str) -> None:
    check_out(box, f"a.{extension}", MODULE)
    flags = f"-O2 -fimplicit-none -I{top}/inc -Jmod {top}/src/a.{extension} -o a.o"
    assert build_both(box, flags) == ["miss", "hit"], box.why()
    box.write(f"{TREES[1]}/inc/k.inc", constant(2))
    assert build(box, TREES[1], flags) == "miss"


@STYLES
@EXTENSIONS
def test_source_that_uses_a_module_hits(box: Sandbox, top: str, extension: str) -> None:
    check_out(box, f"a.{extension}", USER)
    for tree in TREES:
        make_module(box, tree, 1)
    flags = f"-I{top}/build/mod {top}/src/a.{extension} -o a.o"
    assert build_both(box, flags) == ["miss", "hit"], box.why()
    make_module(box, TREES[1], 2)
    assert build(box, TREES[1], flags) == "miss"


def test_unchanged_module_is_left_alone(box: Sandbox) -> None:
    box.write("a.f90", f"module sizes\n{constant(1)}end module\n")
    module = box.work / "sizes.mod"
    box.compile("gfortran -c a.f90")
    box.backdate("sizes.mod")
    before = module.stat()
    for _ in range(2):
        box.compile("gfortran -c a.f90")
        assert (module.stat().st_ino, module.stat().st_mtime) == (before.st_ino, before.st_mtime)
    assert box.counts() == {"miss": 2, "hit": 1}


def test_outdated_module_is_replaced(box: Sandbox) -> None:
    modules = []
    for value in (1, 2, 1, 2):
        box.write("a.f90", f"module sizes\n{constant(value)}end module\n")
        box.compile("gfortran -c a.f90")
        modules.append((box.work / "sizes.mod").read_bytes())
    assert modules[0] != modules[1]
    assert modules[2:] == modules[:2]


def test_absolute_module_folder_gets_its_own_module(box: Sandbox) -> None:
    check_out(box, "a.f90", MODULE)
    assert build_both(box, "-I{root}/inc -J{root}/build/mod {root}/src/a.f90") == ["miss", "miss"]


@EXTENSIONS
def test_runtime_messages_hold_the_path_as_typed(box: Sandbox, extension: str) -> None:
    check_out(box, f"a.{extension}", PRINTS)
    assert build_both(box, f"../src/a.{extension}") == ["miss", "hit"], box.why()
    assert build_both(box, f"{{root}}/src/a.{extension}") == ["miss", "miss"]


@pytest.mark.parametrize(
    ("flags", "source"),
    [
        ("", "integer, parameter :: n = len(__FILE__)"),
        ("", "character(*), parameter :: n = __BASE_FILE__"),
        ("", "#define F __FI/**/LE__\ninteger, parameter :: n = len(F)"),
        ("", "integer, parameter :: n = len(__FI\\\nLE__)"),
        ("", "#define J(a,b) a/**/b\ninteger, parameter :: n = len(J(__FI,LE__))"),
        ("-DF=__FILE__", "integer, parameter :: n = len(F)"),
        ("-g", "integer :: n"),
    ],
)
def test_path_that_reaches_an_output_misses(box: Sandbox, flags: str, source: str) -> None:
    check_out(box, "a.F90", f"module m\n{source}\nend module\n")
    flags += " -ffree-line-length-none {root}/src/a.F90"
    assert build_both(box, flags) == ["miss", "miss"]


@pytest.mark.parametrize(
    "lines",
    [
        "include '{work}/one/inc/k.inc'",
        "#define P(x) '{work}/x/inc/k.inc'\ninclude P(one)",
        "include NAMED",
    ],
    ids=["whole", "in-pieces", "by-flag"],
)
def test_include_by_absolute_path_does_not_move(box: Sandbox, lines: str) -> None:
    check_out(box, "a.F90", f"module m\n{lines.format(work=box.work)}\nend module\n")
    flags = "-ffree-line-length-none -I{root}/inc {root}/src/a.F90"
    if "NAMED" in lines:
        flags += f" -DNAMED=\"'{box.work}/one/inc/k.inc'\""
    assert build(box, TREES[0], flags) == "miss"
    box.write("one/inc/k.inc", constant(2))
    assert build(box, TREES[1], flags) == "miss"


def test_what_c_takes_for_a_comment_counts(box: Sandbox) -> None:
    for text in ("b", "c"):
        box.write("a.f90", f"character(2) function f()\nf = 'a' // '{text}'\nend\n")
        box.warm("gfortran -c a.f90")


def test_date_is_not_stored(box: Sandbox) -> None:
    box.write("a.F90", "character(11) function f()\nf = __DATE__\nend\n")
    box.compile("gfortran -c a.F90")
    assert box.counts() == {"bypass": 1}


def test_dependency_file_and_link_match_the_bare_compilers(box: Sandbox) -> None:
    box.write("a.F90", f"module sizes\n{constant(1)}end module\nuse sizes\nprint *, k\nend\n")
    for output in ("a.o", "b.o"):
        box.warm(f"gfortran -cpp -MD -c a.F90 -o {output}")
    box.warm("gfortran a.F90 -o program")
