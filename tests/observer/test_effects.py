"""A step that may have had an effect is never started again, and ends as it would bare."""

import os
import shlex
import signal
import subprocess

import pytest

from support.machine import NOBODY, shell, tool
from support.processes import programs_in_session, wait_until
from support.sandbox import Sandbox
from support.sources import INCLUDES_V, PLAIN

pytestmark = pytest.mark.usefixtures("seccomp")

COUNT = "echo $(($(cat count) + 1)) > count"
STRACE = "strace -o ../strace -e trace=exit_group"


@pytest.fixture(autouse=True)
def sources(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.write("count", "0\n")


@pytest.mark.parametrize("role", ["compiler", "assembler"])
@pytest.mark.parametrize(
    "command",
    [
        "unshare -U true",
        f"{STRACE} true && cat ../strace",
        f"rm -f said; sleep 30 & p=$!; {STRACE} -p $p 2>said &\n"
        "until [ -s said ]; do sleep 0.02; done; grep -c attached said; kill $p; wait",
        "ccache --version",
        "(cd sub && ../bin/toy -c a.c)",
        "bin/confine no-ptrace true",
    ],
    ids=["unshare", "strace", "attach", "other-cache", "other-abi", "seccomp"],
)
def test_what_cannot_be_observed_runs_once(box: Sandbox, role: str, command: str) -> None:
    for name in ("unshare", "strace", "ccache"):
        if name in command:
            tool(name)
    box.install("confine" if "confine" in command else "toy")
    box.write("sub/a.c", "read-32-bit a.c\n")
    box.script("bin/cc", f'{COUNT}\n{command}\nexec gcc "$@"')
    box.wrap_tool("as", f"{COUNT}\n{command}")
    call = "bin/cc -c a.c" if role == "compiler" else "gcc -Btools/ -c a.c"
    expected = box.run(box.split(call))
    box.remove("a.o")
    assert box.run(box.launched(call)) == expected
    assert box.read("count") == b"2\n"
    assert box.exists("a.o")


def test_setuid_program_gains_its_user_and_runs_once(box: Sandbox) -> None:
    box.write("bin/id", box.read(tool("id")), 0o755)
    box.wrap_tool("as", f"{COUNT}\nbin/id -u")
    box.become(NOBODY)
    os.chown(box.work / "bin/id", NOBODY - 1, -1)
    os.chmod(box.work / "bin/id", 0o4755)
    if box.prepare("bin/id -u") != str(NOBODY - 1):
        pytest.skip("setuid has no effect here")
    assert box.compile("gcc -Btools/ -c a.c") == f"{NOBODY - 1}\n"
    assert box.read("count") == b"1\n"


@pytest.mark.parametrize("reader", ["cat", "exec 5<&0 </dev/null; cat <&5", "cat /dev/stdin"])
def test_stdin_is_not_lost(box: Sandbox, reader: str) -> None:
    box.script("bin/cc", f"{reader} > in.c\n{tool('unshare')} -U true\nexec gcc -c in.c -o out.o")
    box.compile("bin/cc a.c", stdin="int from_stdin;\n")
    assert "from_stdin" in box.prepare("nm out.o")


@pytest.mark.parametrize("header", ["/dev/stdin", "pipe"])
def test_pipe_is_read_once_although_a_script_follows(box: Sandbox, header: str) -> None:
    box.write("a.c", INCLUDES_V.replace("v.h", header))
    box.wrap_tool("as")
    os.mkfifo(box.work / "pipe")
    feed = 'echo "#define V 1" > pipe & "$@"' if header == "pipe" else 'echo "#define V 1" | "$@"'
    box.compile("gcc -Btools/ -c a.c", via=shell(feed), timeout=20)
    assert box.exists("a.o")


@pytest.mark.parametrize("use", ["echo line >&7", "gcc --version >&7", "read x <&8; echo $x"])
def test_callers_descriptors_are_not_replayed(box: Sandbox, use: str) -> None:
    box.script("bin/cc", f'{use}\nexec gcc "$@"')
    box.bypassed("bin/cc -c a.c", via=shell('exec "$@" 7>seven 8<count'))


def test_unused_descriptors_cost_no_hit(box: Sandbox) -> None:
    box.script("bin/cc", '{ echo line >&7; } 7>&1\nexec gcc "$@"')
    box.warm("bin/cc -c a.c", via=shell('exec "$@" 7<count'))


@pytest.mark.parametrize("full", ["/dev/full", "disk"])
def test_stdout_that_takes_nothing_does_not_repeat_a_script(box: Sandbox, full: str) -> None:
    box.script("bin/cc", f'{COUNT}\nexec gcc "$@"')
    box.write("disk", "x" * 8192)
    via = shell(f'trap "" XFSZ; ulimit -f 8; exec "$@" >>{full}')
    assert box.run(box.launched("bin/cc -E a.c"), via=via).exit == 1
    assert box.read("count") == b"1\n"


@pytest.mark.parametrize("cache", ["on", "off"])
@pytest.mark.parametrize("death", ["KILL", "SEGV"])
def test_crash_does_not_repeat_a_script_that_read_stdin(
    box: Sandbox, death: str, cache: str
) -> None:
    box.wrap_tool("as", f"{COUNT}\nread line\nkill -{death} $$")
    env = {"CCSHIM_FALLBACK": "arm-linux-gnueabihf-gcc gcc-12 clang", "CCSHIM_CACHE": cache}
    assert box.run(box.launched("gcc -Btools/ -c a.c"), env=env, stdin="line\n").exit != 0
    assert box.read("count") == b"1\n"


def test_script_that_only_forwards_still_falls_back(box: Sandbox) -> None:
    box.write("a.c", "#pragma clang __debug parser_crash\n" + PLAIN)
    box.script("bin/cc", f'exec {tool("clang")} -fno-crash-diagnostics "$@"')
    env = {"CCSHIM_FALLBACK": "gcc", "LLVM_DISABLE_SYMBOLIZATION": "1"}
    result = box.run(box.launched("bin/cc -c a.c"), env=env)
    assert result.exit == 0 and "used gcc instead" in result.stderr


def test_death_of_the_monitor_does_not_repeat_a_script(box: Sandbox) -> None:
    box.script("bin/cc", f'{COUNT}\n[ "$(cat count)" = 1 ] && kill -KILL $PPID && sleep 9')
    assert box.run(box.launched("bin/cc -c a.c")).exit == -signal.SIGKILL
    assert box.read("count") == b"1\n"


@pytest.mark.parametrize(
    "logs", ["echo mine >> log", "echo mine > log", "echo mine > new; mv new log"]
)
def test_other_jobs_lines_are_not_stored(box: Sandbox, logs: str) -> None:
    box.script("bin/cc", f'{logs}\nsleep 1\nexec gcc "$@"')
    process = box.start(box.launched("bin/cc -c a.c"))
    wait_until(lambda: "sleep" in programs_in_session(process.pid), "the script has logged")
    with (box.work / "log").open("a") as log:
        log.write("theirs\n")
    assert box.finish(process).exit == 0
    box.remove("log", "a.o")
    box.compile("bin/cc -c a.c")
    assert box.read("log") == b"mine\n"


@pytest.mark.parametrize("command", ["bin/cc -c a.c", "gcc -O2 -fopt-info-all=log -c a.c"])
def test_only_a_file_of_its_own_is_replayed(box: Sandbox, command: str) -> None:
    box.script("bin/cc", 'echo one >> log; echo two >> log\nexec gcc "$@"')
    box.warm(command)
    box.write("log", "theirs\n")
    box.compile(command)
    assert box.read("log").startswith(b"theirs\n")
    assert box.bypass_reasons() == ["shared_file"]


def test_interruption_leaves_a_log(box: Sandbox) -> None:
    box.script("bin/cc", f"echo mine >> log\nexec {shlex.quote(tool('sleep'))} 30")
    process = box.start(box.launched("bin/cc -c a.c"), stdout=subprocess.DEVNULL)
    wait_until(lambda: "sleep" in programs_in_session(process.pid), "the script sleeps")
    process.terminate()
    assert box.finish(process).exit == -signal.SIGTERM
    assert box.read("log") == b"mine\n"
