"""The launcher, the drop-ins and links named like a compiler."""

from pathlib import Path

import pytest

from support.machine import CCSHIM, shell
from support.sandbox import Sandbox
from support.sources import PLAIN, WARNS


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("a.c", WARNS)


def drop_in(name: str) -> Path:
    return CCSHIM.with_name(f"ccshim-{name}")


@pytest.mark.parametrize("name", ["cc", "c++"])
def test_drop_in_runs_the_compiler_on_path(box: Sandbox, name: str) -> None:
    box.warm(f"{name} -Wall -c a.c", call=[drop_in(name), "-Wall", "-c", "a.c"])


@pytest.mark.parametrize(
    ("name", "variable", "real"), [("cc", "CCSHIM_CC", "clang"), ("c++", "CCSHIM_CXX", "clang++")]
)
def test_drop_in_runs_the_compiler_in_its_setting(
    box: Sandbox, name: str, variable: str, real: str
) -> None:
    box.env[variable] = real
    box.warm(f"{real} -Wall -c a.c", call=[drop_in(name), "-Wall", "-c", "a.c"])


@pytest.mark.parametrize("word", ["--version", "--help", "stats", "clear"])
def test_drop_in_has_no_commands_of_its_own(box: Sandbox, word: str) -> None:
    box.same_as_bare(f"cc {word}", call=[drop_in("cc"), word], fails=None)


@pytest.mark.parametrize("name", ["gcc", "g++", "cc", "clang", "arm-linux-gnueabihf-gcc"])
def test_link_named_like_a_compiler(box: Sandbox, name: str) -> None:
    box.symlink(f"links/{name}", CCSHIM)
    path = box.path_with("links")["PATH"]
    box.warm(f"{name} -Wall -c a.c", call=["env", f"PATH={path}", name, "-Wall", "-c", "a.c"])


def test_link_that_is_not_on_path(box: Sandbox) -> None:
    box.symlink("links/gcc", CCSHIM)
    box.warm("gcc -c a.c", call=["links/gcc", "-c", "a.c"])


@pytest.mark.parametrize("launcher", [[], [CCSHIM]], ids=["link", "launcher"])
def test_every_ccshim_on_path_is_passed_over(box: Sandbox, launcher: list[Path]) -> None:
    box.symlink("one/gcc", CCSHIM)
    box.symlink("two/gcc", "../one/gcc")
    box.write("copy/gcc", CCSHIM.read_bytes(), 0o755)
    path = box.path_with("one", "two", "copy", "one")["PATH"]
    for _ in range(2):
        box.same_as_bare("gcc -c a.c", call=["env", f"PATH={path}", *launcher, "gcc", "-c", "a.c"])
    assert box.counts()["hit"] == 1


def test_launcher_in_front_of_itself(box: Sandbox) -> None:
    box.same_as_bare("gcc -c a.c", call=[CCSHIM, *box.launched("gcc -c a.c")])
    box.same_as_bare("cc -c a.c", call=[CCSHIM, drop_in("cc"), "-c", "a.c"])


def test_only_ccshim_has_the_compilers_name(box: Sandbox) -> None:
    box.symlink("links/gcc", CCSHIM)
    result = box.run(["links/gcc", "-c", "a.c"], env={"PATH": f"{box.work}/links"})
    assert result.exit > 0
    assert "gcc" in result.stderr


def test_drop_in_set_to_itself_ends(box: Sandbox) -> None:
    result = box.run(
        [drop_in("cc"), "-c", "a.c"], env={"CCSHIM_CC": str(drop_in("cc"))}, timeout=10
    )
    assert box.exists("a.o") if result.exit == 0 else "ccshim" in result.stderr


def test_script_that_calls_the_link_again_ends(box: Sandbox) -> None:
    """The link finds the script, and the script finds the link. It gives up before we must."""
    box.symlink("links/gcc", CCSHIM)
    box.script("scripts/gcc", 'export N=$((N + 1)); [ $N -gt 40 ] && exit 99\nexec gcc "$@"')
    result = box.run(["links/gcc", "-c", "a.c"], env=box.path_with("links", "scripts"))
    assert result.exit != 99
    assert box.exists("a.o") if result.exit == 0 else "ccshim" in result.stderr


@pytest.mark.parametrize(("compiler", "status"), [("absent-gcc", 127), ("./a.c", 126)])
def test_compiler_that_cannot_run_exits_as_a_shell_would(
    box: Sandbox, compiler: str, status: int
) -> None:
    result = box.ccshim(compiler, "-c", "a.c")
    assert result.exit == status
    assert compiler in result.stderr


@pytest.mark.usefixtures("seccomp")
@pytest.mark.parametrize("compiler", ["gcc", "clang", "arm-linux-gnueabihf-gcc"])
@pytest.mark.parametrize(
    ("name", "text"), [("b.c", PLAIN), ("b.cpp", PLAIN), ("b.s", ".byte 1\n"), ("b.S", ".byte 1\n")]
)
def test_languages(box: Sandbox, compiler: str, name: str, text: str) -> None:
    box.write(name, text)
    box.warm(f"{compiler} -c {name}")


@pytest.mark.usefixtures("observer")
def test_response_file_beyond_the_limit_on_arguments(box: Sandbox) -> None:
    """The compiler must get the file, since its content does not fit on a command line."""
    box.write("flags", f"-DLONG={'x' * 200_000}\n")
    box.warm("clang @flags -c a.c")


@pytest.mark.usefixtures("observer")
def test_thousands_of_arguments(box: Sandbox) -> None:
    box.warm("gcc -c a.c " + " ".join(f"-DD{n} -Iabsent/{n}" for n in range(1500)))


def test_compiler_gets_the_command_as_spelled(box: Sandbox) -> None:
    box.script("bin/gcc", 'printf "[%s]" "$@"; : > a.o')
    box.write("flags", "-O2\n")
    effects = box.same_as_bare("bin/gcc -I x '' @flags -D 'A B' -c a.c -oa.o")
    assert effects["stdout"] == "[-I][x][][@flags][-D][A B][-c][a.c][-oa.o]"


@pytest.mark.usefixtures("observer")
def test_deep_working_directory(box: Sandbox) -> None:
    folder = "/".join(["d" * 200] * 15)
    box.write(f"{folder}/a.c", PLAIN)
    box.warm("gcc -g -MD -c a.c", cwd=folder)


def test_deleted_working_directory(box: Sandbox) -> None:
    via = shell('mkdir gone; cd gone; rmdir ../gone; exec "$@"')
    box.same_as_bare("gcc -c $WORK/a.c -o $WORK/a.o", via=via)
