"""Exit codes, descriptors and limits are as with the bare compiler."""

import signal

import pytest

from support.machine import is_sanitized, shell, tool, with_mounts
from support.sandbox import Sandbox
from support.sources import BROKEN, MAIN, PLAIN, WARNS

pytestmark = pytest.mark.usefixtures("observer")


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("a.c", WARNS)


@pytest.mark.parametrize("status", [1, 2, 42, 126, 127, 255])
def test_exit_code(box: Sandbox, status: int) -> None:
    box.script("bin/cc", f"echo out; echo error >&2; exit {status}")
    for _ in range(2):
        assert box.same_as_bare("bin/cc -c a.c", fails=True)["exit"] == str(status)


@pytest.mark.parametrize("name", ["SEGV", "KILL", "ABRT", "TERM", "INT", "PIPE"])
def test_death_by_signal(box: Sandbox, name: str) -> None:
    box.script("bin/cc", f"ulimit -c 0; kill -{name} $$")
    for _ in range(2):
        effects = box.same_as_bare("bin/cc -c a.c", via=["env", "--default-signal"], fails=True)
        assert effects["exit"] == str(-signal.Signals[f"SIG{name}"])
    assert "hit" not in box.counts()


@pytest.mark.parametrize("warm", [False, True], ids=["cold", "warm"])
@pytest.mark.parametrize("redirection", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams(box: Sandbox, redirection: str, warm: bool) -> None:
    """A file of the cache that took a free descriptor would receive the compiler's output."""
    # Without -pipe, gcc's warnings would land in the assembly file that takes descriptor 2.
    command = "gcc -Wall -c a.c" + (" -pipe" if redirection == "2>&-" else "")
    box.write("b.c", PLAIN)
    box.warm(command if warm else "gcc -c b.c")
    result = box.run(box.launched(command), via=shell(f'exec "$@" {redirection}'))
    assert result.exit == 0
    built = box.read("a.o")
    box.prepare(command)
    assert built == box.read("a.o")
    box.remove("a.o")
    box.same_as_bare(command)
    assert box.ccshim("verify").exit == 0


@pytest.mark.parametrize("warm", [False, True], ids=["cold", "warm"])
@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
def test_stdout_that_takes_nothing_fails(box: Sandbox, redirection: str, warm: bool) -> None:
    if warm:
        box.compile("gcc -E a.c")
    via = shell(f'exec "$@" {redirection}')
    assert box.run(box.split("gcc -E a.c"), via=via).exit != 0
    assert box.run(box.launched("gcc -E a.c"), via=via).exit != 0
    box.same_as_bare("gcc -E a.c")


def test_result_under_closed_stderr_is_not_replayed(box: Sandbox) -> None:
    """gcc then writes its warnings into whichever file takes descriptor 2."""
    box.run(box.launched("gcc -Wall -c a.c"), via=shell('exec "$@" 2>&-'))
    box.remove("a.o")
    assert "unused" in box.same_as_bare("gcc -Wall -c a.c")["stderr"]


def test_full_stderr_does_not_fail_gcc(box: Sandbox) -> None:
    for _ in range(2):
        box.same_as_bare("gcc -Wall -c a.c", via=shell('exec "$@" 2>/dev/full'))
    box.same_as_bare("gcc -Wall -c a.c")


def test_reader_of_stdout_goes_away(box: Sandbox) -> None:
    box.write("a.c", "int a_long_name_that_fills_the_pipe;\n" * 20_000)
    via = shell('"$@" | head -c 1; exit "${PIPESTATUS[0]}"')
    for _ in range(2):
        assert box.run(box.launched("gcc -E a.c"), via=via).exit != 0
        box.same_as_bare("gcc -E a.c")


def test_output_on_a_full_disk_fails(box: Sandbox) -> None:
    box.bulky("a", 200_000)
    box.mkdir("out")
    box.compile("gcc -c a.c -o out/a.o")
    via = [
        *with_mounts("mount -t tmpfs -o size=64k none out"),
        *shell('"$@" || { ls -A out; false; }'),
    ]
    result = box.run(box.launched("gcc -c a.c -o out/a.o"), via=via)
    assert (result.exit, result.stdout) == (1, "")
    assert "No space left" in result.stderr


def test_compiler_inherits_exactly_the_callers_descriptors(box: Sandbox) -> None:
    box.script("bin/cc", "ls /proc/self/fd")
    box.warm("gcc -c a.c")
    effects = box.same_as_bare("bin/cc -c a.c", via=shell('exec "$@" 7<a.c'))
    assert "7" in effects["stdout"].split()


@pytest.mark.parametrize(
    "option", ["--default-signal", "--ignore-signal=INT,PIPE,CHLD", "--block-signal=USR1"]
)
def test_compiler_inherits_signal_dispositions(box: Sandbox, option: str) -> None:
    box.write("bin/cc", box.read(tool("grep")), 0o755)
    effects = box.same_as_bare(
        "bin/cc -Eh ^Sig(Blk|Ign) /proc/self/status a.c", via=["env", option]
    )
    assert "SigIgn" in effects["stdout"]


def test_caller_ignores_sigchld(box: Sandbox) -> None:
    """The kernel then discards the status of children, unless ccshim takes care."""
    via = ["env", "--ignore-signal=CHLD"]
    box.same_as_bare("clang -c a.c", via=via)
    box.write("a.c", BROKEN)
    box.same_as_bare("clang -c a.c", via=via, fails=True)


def test_jobserver_reaches_the_compiler(box: Sandbox) -> None:
    """The compiler is a make, which warns if the jobserver's descriptors are gone."""
    box.write("inner.mk", "all: x y\nx y:\n\t@:\n")
    box.script("bin/cc", 'make -s -f inner.mk && exec gcc "$@"')
    box.write("Makefile", f"all: x.o y.o\nx.o y.o:\n\t+@{box.program} bin/cc -c a.c -o $@\n")
    result = box.run(box.split("make -j2"))
    assert (result.exit, result.stderr) == (0, "")
    assert box.exists("y.o")


def test_lto_link_uses_the_jobserver(box: Sandbox) -> None:
    box.write("a.c", MAIN)
    link = "gcc -flto=jobserver -flto-partition=max a.c -o $@"
    box.write("Makefile", f"program:\n\t+@{box.program} {link}\n")
    for _ in range(2):
        box.remove("program")
        result = box.run(box.split("make -j2"))
        assert (result.exit, result.stderr) == (0, "")
        box.prepare("./program")


def test_address_space_limit(box: Sandbox) -> None:
    if is_sanitized():
        pytest.skip("AddressSanitizer needs unlimited address space")
    box.warm("gcc -c a.c", via=shell('ulimit -v 600000; exec "$@"'))


@pytest.mark.parametrize("limit", ["-n 12", "-f 8", "-s 256"])
def test_tight_limits_that_the_compiler_fits_in(box: Sandbox, limit: str) -> None:
    for _ in range(2):
        box.same_as_bare("gcc -c a.c", via=shell(f'ulimit -S {limit}; exec "$@"'))
    box.same_as_bare("gcc -c a.c")


def test_unusable_tmpdir(box: Sandbox) -> None:
    for _ in range(2):
        box.same_as_bare("gcc -Wall -c a.c", env={"TMPDIR": f"{box.work}/absent"})
