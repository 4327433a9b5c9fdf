"""Ways in which being observed could break a step, or hide something from the observer."""

import os
import re
import socket
import subprocess

import pytest

from support.machine import NOBODY, shell, tool
from support.processes import programs_in_session, wait_until
from support.sandbox import Sandbox
from support.sources import INCLUDES_V, PLAIN, USES_V

pytestmark = pytest.mark.usefixtures("seccomp")

TOY = "bin/toy -c a.c"


@pytest.mark.parametrize("role", ["compiler", "assembler"])
def test_signal_handler_does_not_interrupt_opens(box: Sandbox, role: str) -> None:
    toy = box.install("toy")
    box.write("sub/a.c", "open-under-signals a.c\n")
    box.write("a.c", PLAIN)
    box.wrap_tool("as", f"(cd sub && {toy})")
    if role == "compiler":
        stdout = box.compile(f"{toy} -c a.c", cwd="sub")
    else:
        stdout = box.compile("gcc -Btools/ -c a.c")
    assert stdout == "0 opens failed\n"


def test_background_jobs_do_not_interrupt_a_script(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    probes = "[ -f a.c ] || echo lost; " * 20
    loop = f"i=0; while [ $i -lt 300 ]; do : & {probes} i=$((i + 1)); done; wait"
    box.write("bin/cc", f'#!{tool("dash")}\n{loop}\nexec gcc "$@"\n', 0o755)
    assert box.compile("bin/cc -c a.c") == ""
    assert box.exists("a.o")


@pytest.mark.parametrize("redirection", [">/dev/null 2>&1", ""], ids=["detached", "holds-streams"])
def test_child_outlives_the_compiler(box: Sandbox, redirection: str) -> None:
    """The call returns without the child, whose file accesses go on working."""
    box.write("a.c", PLAIN)
    wait = "i=0; until [ -f go ] || [ $i = 1500 ]; do sleep 0.02; i=$((i + 1)); done"
    box.script("bin/cc", f'({wait}; cat a.c > t; mv t late) {redirection} &\nexec gcc "$@"')
    for _ in range(2):
        box.remove("go", "late")
        argv = box.launched("bin/cc -c a.c")
        assert box.run(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).exit == 0
        assert not box.exists("late")
        box.write("go", "")
        wait_until(lambda: box.exists("late"), "the child has copied its file")
        assert box.read("late") == box.read("a.c")
    assert box.counts() == {"bypass": 2}


def test_surviving_child_does_not_hold_the_callers_pipes(box: Sandbox) -> None:
    """A build tool reads to the end of the pipes, so whatever serves the child must drop them."""
    box.write("a.c", PLAIN)
    box.script("bin/cc", '(sleep 5; : > late) </dev/null >/dev/null 2>&1 &\nexec gcc "$@"')
    process = box.start(box.launched("bin/cc -c a.c"))
    assert box.finish(process).exit == 0
    assert not box.exists("late")
    wait_until(lambda: not programs_in_session(process.pid), "the child is gone")
    assert box.exists("late")


@pytest.mark.parametrize("command", [TOY, "bin/cc -c a.c"])
def test_setuid_program_gains_its_user(box: Sandbox, command: str) -> None:
    toy = box.install("toy")
    box.write("a.c", "print-user\n")
    box.script("bin/cc", 'bin/toy "$@"')
    box.become(NOBODY)
    owner = NOBODY - 1
    box.work.chmod(0o777)
    os.chown(toy, owner, owner)
    os.chmod(toy, 0o4755)
    if box.prepare(command, umask=0) != str(owner):
        pytest.skip("setuid has no effect here")
    box.remove("a.o")
    assert box.same_as_bare(command, umask=0)["stdout"] == f"{owner}\n"


def test_child_with_unreadable_memory(box: Sandbox) -> None:
    box.install("toy")
    box.write("a.c", "hide-memory\nread data\n")
    box.drop_privileges()
    for content in ("one", "two"):
        box.write("data", content)
        box.bypassed(TOY)


@pytest.mark.parametrize("restriction", ["no-continue", "no-peeking", "no-ptrace"])
@pytest.mark.parametrize("compiler", ["gcc", "bin/cc"])
def test_kernel_lacks_part_of_the_observer(box: Sandbox, restriction: str, compiler: str) -> None:
    via = [box.install("confine"), restriction]
    box.script("bin/cc", 'exec gcc "$@"')
    box.write("a.c", INCLUDES_V)
    for value in (1, 2):
        box.define("v.h", value)
        assert box.outcome(f"{compiler} -c a.c", via=via) != "hit"
        box.same_as_bare(f"{compiler} -c a.c", via=via)


def test_interpreter_is_an_input(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.write("bin/cc", f'#!{box.work}/bin/interpreter\nexec gcc "$@"\n', 0o755)
    box.write("bin/interpreter", box.read(tool("sh")), 0o755)
    box.warm("bin/cc -c a.c")
    box.write("bin/interpreter", box.read(tool("echo")), 0o755)
    assert box.outcome("bin/cc -c a.c") != "hit"


def test_elf_loader_is_an_input(box: Sandbox) -> None:
    loader = re.search(rb"/lib[\w/-]*/ld-[\w.-]+", box.read(box.install("toy")))
    assert loader
    box.write("ld.so", box.read(loader[0].decode()), 0o755)
    box.install("toy", f"-Wl,--dynamic-linker={box.work}/ld.so")
    box.write("a.c", "read a.c\n")
    box.warm(TOY)
    box.write("ld.so", box.read("ld.so") + b"another release", 0o755)
    assert box.outcome(TOY) == "miss"


def test_shared_library_of_the_compiler_is_an_input(box: Sandbox) -> None:
    box.mkdir("lib")
    source = 'int puts(const char *);\n__attribute__((constructor)) void f() { puts("%s"); }\n'
    box.write("lib.c", source % "old")
    box.prepare("gcc -shared -fPIC lib.c -o lib/libv.so")
    box.install("toy", "-Wl,--no-as-needed", f"-L{box.work}/lib", "-lv", "-Wl,-rpath=lib")
    box.write("a.c", "read a.c\n")
    box.warm(TOY)
    box.write("lib.c", source % "new")
    box.prepare("gcc -shared -fPIC lib.c -o lib/libv.so")
    assert box.outcome(TOY) == "miss"


def test_proc_self_exe_is_the_childs(box: Sandbox) -> None:
    box.install("toy")
    box.write("a.c", "readlink /proc/self/exe\nread /proc/self/exe\n")
    box.warm(TOY)


def test_pipe_is_left_for_the_compiler(box: Sandbox) -> None:
    box.write("a.c", USES_V)
    box.bypassed("clang -c a.c", via=shell('"$@" @<(echo -DV=1)'))


def test_named_pipe_as_header(box: Sandbox) -> None:
    box.write("a.c", INCLUDES_V)
    os.mkfifo(box.work / "v.h")
    box.bypassed("gcc -c a.c", via=shell('echo "#define V 1" > v.h & "$@"; wait'))


def test_device_is_not_modelled(box: Sandbox) -> None:
    box.install("toy")
    box.write("a.c", "read /dev/urandom\n")
    objects = set()
    for _ in range(2):
        box.compile(TOY)
        objects.add(box.read("a.o"))
    assert len(objects) == 2
    assert box.counts() == {"bypass": 2}


def test_socket_is_not_modelled(box: Sandbox) -> None:
    box.install("toy")
    box.write("a.c", "read-socket ../socket\n")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.root / "socket"))
        server.listen()
        server.settimeout(20)
        for answer in (b"one", b"two"):
            process = box.start(box.launched(TOY))
            with server.accept()[0] as connection:
                connection.sendall(answer)
            assert box.finish(process).exit == 0
            assert box.read("a.o").startswith(answer)
    assert box.counts() == {"bypass": 2}


def test_unknown_system_call_abi_is_not_modelled(box: Sandbox) -> None:
    box.install("toy")
    box.write("a.c", "read-32-bit data\n")
    box.write("data", "content")
    if box.run(box.split(TOY)).exit or not box.read("a.o").startswith(b"content"):
        pytest.skip("needs the 32-bit x86 system call ABI")
    box.remove("a.o")
    box.bypassed(TOY)


def test_inner_ccshim_executes_straight_through(box: Sandbox) -> None:
    box.write("a.c", INCLUDES_V)
    box.script("bin/cc", f'exec {box.program} gcc "$@"')
    for value in (1, 2):
        box.define("v.h", value)
        for _ in range(2):
            box.compile("bin/cc -c a.c")
            built = box.read("a.o")
            box.prepare("gcc -c a.c")
            assert built == box.read("a.o")
    assert sum(box.counts().values()) == 4


@pytest.mark.parametrize("folder", [".ccache", ".cache/ccache", "named-by-variable"])
def test_step_that_touches_another_cache_is_not_stored(box: Sandbox, folder: str) -> None:
    box.write("a.c", PLAIN)
    box.write(box.home / folder / "entry", "x\n")
    box.script("bin/cc", f'read line < "$HOME/{folder}/entry"\nexec gcc "$@"')
    if folder == "named-by-variable":
        box.env["CCACHE_DIR"] = str(box.home / folder)
    box.bypassed("bin/cc -c a.c")


def test_compiler_that_is_ccache(box: Sandbox) -> None:
    box.symlink("bin/gcc", tool("ccache"))
    box.write("a.c", INCLUDES_V)
    for value in (1, 2):
        box.define("v.h", value)
        box.bypassed("bin/gcc -c a.c")


def test_source_written_a_moment_ago_is_cached(box: Sandbox, cc: str) -> None:
    for _ in range(2):
        box.compile("$CC -c a.c", via=shell('echo "int n;" > a.c; exec "$@"'))
    assert box.counts() == {"miss": 1, "hit": 1}


def test_hit_starts_no_process(box: Sandbox) -> None:
    box.write("a.c", "#include <stdio.h>\n" + PLAIN)
    via = [box.install("confine"), "no-children"]
    box.warm("gcc -MD -c a.c")
    assert box.run(shell("(:); :"), via=via).exit != 0
    box.same_as_bare("gcc -MD -c a.c", call=[*via, *box.launched("gcc -MD -c a.c")])
