"""A compiler that is killed, or that runs out of memory, is not one that crashed."""

import signal

import pytest

from fallback.attempts import announcement, recover
from support.machine import is_sanitized, shell, with_mounts
from support.processes import kill_compiler, wait_until_compiling
from support.rules import configure, own_lines, rejected
from support.sandbox import Sandbox
from support.sources import PLAIN, SLOW_CXX

KILLED = "Killed signal terminated program cc1"
TRIES = 3
# Ten million statements, unless SMALL is defined.
HUNGRY = """\
#ifdef SMALL
#define TEN(x) x
#else
#define TEN(x) x x x x x x x x x x
#endif
void f(void) { TEN(TEN(TEN(TEN(TEN(TEN(TEN(f();))))))) }
"""
KILOBYTES = {"gcc": 150_000, "clang": 400_000}
TELLING_RULES = """\
[rule on-crash]
failure = crash
note = it crashed
[rule on-memory]
failure = memory
note = it starved
"""


@pytest.fixture(autouse=True)
def own_budget(box: Sandbox) -> None:
    """A retry runs alone, so it would wait for every other build on the machine."""
    shm = box.root / "shm"
    shm.mkdir()
    box.prefix = with_mounts(f"mount --bind {shm} /dev/shm")


def limited_to(kilobytes: int) -> list[str]:
    if is_sanitized():
        pytest.skip("AddressSanitizer cannot start under ulimit -v")
    return shell(f'ulimit -v {kilobytes}; exec "$@"')


@pytest.mark.parametrize(
    ("compiler", "status"), [("g++", 1), ("clang++ -fconstexpr-steps=9999999", -signal.SIGKILL)]
)
def test_a_killed_compiler_is_run_again(box: Sandbox, compiler: str, status: int) -> None:
    box.write("a.cpp", SLOW_CXX)
    command = f"{compiler} -c a.cpp"
    bare = box.start(box.split(command))
    kill_compiler(bare)
    assert box.finish(bare).exit == status

    box.start_log()
    call = box.start(box.launched(command))
    kill_compiler(call)
    announcement(box.finish(call))
    assert (box.counts(), box.stats()["fallbacks"]) == ({"miss": 1}, 1)
    assert box.log()[0]["fallback"]

    box.remove("a.o")
    assert box.outcome(command) == "hit"


@pytest.mark.parametrize(("setting", "tries"), [("", TRIES), ("off", 1)])
def test_a_compiler_that_is_always_killed_fails(box: Sandbox, setting: str, tries: int) -> None:
    box.write("a.c", PLAIN)
    kills = box.root / "kills"
    box.wrap_tool("cc1", before=f'[ "$1" = -E ] || {{ echo >>{kills}; kill -KILL $$; }}')
    result = box.run(box.launched("gcc -Btools/ -c a.c"), env={"CCSHIM_FALLBACK": setting})
    assert (result.exit, result.stderr.count(KILLED)) == (1, 1)
    assert len(kills.read_text()) == tries
    assert (sum(box.counts().values()), box.stats()["fallbacks"]) == (1, 0)


def test_a_killed_linker_is_run_again(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.prepare("gcc -fPIC -c a.c", "a.o")
    once = f'case "$*" in *a.o*) mkdir {box.root}/killed 2>&- && kill -KILL $$ ;; esac'
    box.wrap_tool("ld", before=once)
    recover(box, "gcc -Btools/ -shared a.o -o a.so")
    assert " T f" in box.prepare("nm -D a.so")


def test_an_interrupted_call_is_not_retried(box: Sandbox) -> None:
    box.write("a.cpp", SLOW_CXX)
    call = box.start(box.launched("g++ -c a.cpp"), env={"CCSHIM_FALLBACK": "g++-12"})
    wait_until_compiling(call)
    call.terminate()
    result = box.finish(call)
    assert (result.exit, own_lines(result)) == (-signal.SIGTERM, [])


@pytest.mark.parametrize(
    ("compiler", "kilobytes", "says"),
    [
        ("gcc", KILOBYTES["gcc"], "memory"),
        ("gcc", 30_000, "internal compiler error"),
        ("clang", KILOBYTES["clang"], "out of memory"),
    ],
)
def test_a_memory_limit_is_not_taken_for_a_crash(
    box: Sandbox, compiler: str, kilobytes: int, says: str
) -> None:
    configure(box, TELLING_RULES)
    box.write("a.cpp", HUNGRY)
    command, limit = f"{compiler} -c a.cpp", limited_to(kilobytes)
    expected = rejected(box, command, via=limit)
    assert says in expected.stderr
    result = box.run(box.launched(command), via=limit)
    assert result.exit == expected.exit and says in result.stderr
    assert own_lines(result) == ["ccshim: note: it starved"]


def test_a_fallback_rule_can_answer_a_lack_of_memory(box: Sandbox, cc: str) -> None:
    configure(box, "[rule frugal]\nfailure = memory\nadd = -DSMALL\n")
    box.write("a.c", HUNGRY)
    recover(box, "$CC -c a.c", via=limited_to(KILOBYTES[cc]))
    assert box.exists("a.o")


def test_a_lack_of_memory_is_not_remembered(box: Sandbox) -> None:
    configure(box, "[rule frugal]\nfailure = memory\nadd = -DSMALL\n")
    box.write("a.cpp", f"#ifndef SMALL\n{SLOW_CXX}#endif\n")
    recover(box, "g++ -c a.cpp", via=limited_to(70_000))
    box.remove("a.o")
    box.same_as_bare("g++ -c a.cpp")
