"""Workers and schedulers that fail or differ, interruptions, and racing them locally."""

import os
import signal
from pathlib import Path

import pytest

from remote import faults
from remote.messages import EXECUTING, QUEUED, digest_of, new, packed
from remote.proxy import Proxy, Refusal
from remote.team import COMMAND, Machine, Team
from support.processes import (
    _busy_compilers,
    programs_in_session,
    wait_until,
    wait_until_compiling,
)
from support.sandbox import Result
from support.servers import Server
from support.sources import SLOW_CXX

pytestmark = pytest.mark.slow

STDIO = Path("/usr/include/stdio.h")
INVALID_ARGUMENT, DEADLINE_EXCEEDED, FAILED_PRECONDITION, INTERNAL = 3, 4, 9, 13


@pytest.fixture
def laptop(team: Team, proxy: Proxy) -> Machine:
    return team.machine(proxy, remote_exec="on")


def assert_falls_back(machine: Machine, proxy: Proxy) -> None:
    machine.expect("miss")
    assert proxy.seen("Execute")
    assert "local" in machine.why() or "remote" in machine.why()
    machine.expect("hit")


def cancelled(proxy: Proxy) -> list[str]:
    return [call.request.name for call in proxy.seen("CancelOperation")]


def test_a_worker_with_another_compiler(team: Team, kind: str) -> None:
    one = team.machine(None, remote_exec="on")
    cc1 = Path(one.prepare("gcc -print-prog-name=cc1"))
    mounts = one.substitute(cc1, cc1.read_bytes() + b"rebuilt")
    one.env |= team.server(kind, mounts=mounts).settings()
    for command in one.sources(3):
        one.expect("miss", command)
    assert "cc1" in one.problem()


@pytest.mark.parametrize("change", ["edited", "shadowed", "lacking"])
def test_a_worker_with_other_system_headers(team: Team, change: str) -> None:
    one = team.machine(None, remote_exec="on")
    theirs = b"int from_the_worker = 1;\n"
    one.write("a.c", "#if __has_include(<arpa/ftp.h>)\n#include <stdio.h>\nint has;\n#endif\n")
    shadow = one.write(one.root / "include/stdio.h", theirs)
    mounts = {
        "edited": one.substitute(STDIO, STDIO.read_bytes() + theirs),
        "shadowed": f"mount --bind {shadow.parent} /usr/local/include",
        "lacking": "mount -t tmpfs none /usr/include/arpa",
    }
    one.env |= team.server(mounts=mounts[change]).settings()
    if one.how(COMMAND) != "remote run":
        assert ".h" in one.problem()
    one.expect("hit")


def test_a_worker_without_the_compiler(team: Team) -> None:
    one = team.machine(None, remote_exec="on")
    folder = Path(one.prepare("gcc -print-prog-name=cc1")).parent
    one.env |= team.server(mounts=f"mount -t tmpfs none {folder}").settings()
    one.expect("miss")
    one.problem()


def test_a_server_that_only_caches(team: Team, laptop: Machine, proxy: Proxy) -> None:
    faults.edit_responses(
        proxy, "GetCapabilities", lambda r: r.ClearField("execution_capabilities")
    )
    laptop.expect("miss")
    assert laptop.flush().exit == 0
    assert not proxy.seen("Execute")
    assert "remote_exec" in laptop.problem()
    team.machine(proxy).expect("remote hit")


@pytest.mark.parametrize("code", ["UNAVAILABLE", "PERMISSION_DENIED"])
def test_execute_is_refused(laptop: Machine, proxy: Proxy, code: str) -> None:
    faults.refuse(proxy, code, "Execute")
    assert_falls_back(laptop, proxy)
    assert laptop.stats()["remote_errors"] == 1


def fail_with(code: int):
    return lambda response: setattr(response.status, "code", code)


def exit_with(code: int):
    return lambda response: setattr(response.result, "exit_code", code)


def lose_outputs(response) -> None:
    response.result.ClearField("output_files")


def lose_blobs(response) -> None:
    for file in response.result.output_files:
        file.digest.hash, file.contents = "f" * 64, b""


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(fail_with(INTERNAL), id="failure-with-exit-0"),
        pytest.param(fail_with(DEADLINE_EXCEEDED), id="timeout"),
        pytest.param(exit_with(128 + signal.SIGKILL), id="killed"),
        pytest.param(exit_with(-signal.SIGKILL), id="signal"),
        lose_outputs,
        lose_blobs,
    ],
)
def test_an_execution_that_goes_wrong(laptop: Machine, proxy: Proxy, edit) -> None:
    faults.edit_executions(proxy, edit)
    assert_falls_back(laptop, proxy)


def test_outputs_that_are_damaged(laptop: Machine, proxy: Proxy) -> None:
    faults.edit_downloads(proxy, lambda data: data[:-1] + bytes([data[-1] ^ 1]))
    assert_falls_back(laptop, proxy)


def test_a_worker_that_reports_nonsense(laptop: Machine, proxy: Proxy) -> None:
    def halve(response):
        for file in response.result.output_files:
            data = proxy.blob(file.digest) if file.digest.size_bytes else b""
            file.digest.CopyFrom(proxy.store(data[: len(data) // 2]))
            file.contents = b""

    faults.edit_executions(proxy, halve)
    assert_falls_back(laptop, proxy)


def test_an_error_that_only_the_worker_sees(team: Team) -> None:
    one = team.machine(None, remote_exec="on")
    one.env |= team.server(mounts=one.substitute(STDIO, b"#error remote\n")).settings()
    one.same_as_bare(COMMAND)


@pytest.mark.parametrize(
    ("stage", "setting"),
    [(QUEUED, "CCSHIM_REMOTE_QUEUE_TIMEOUT"), (EXECUTING, "CCSHIM_REMOTE_EXEC_TIMEOUT")],
    ids=["queued", "executing"],
)
def test_an_operation_that_never_ends(
    laptop: Machine, proxy: Proxy, stage: int, setting: str
) -> None:
    laptop.env[setting] = "1s"
    faults.stall_operations(proxy, stage)
    assert_falls_back(laptop, proxy)
    wait_until(lambda: cancelled(proxy) == ["stalled/0"], "the operation is cancelled")


def test_a_long_compile_outlasts_the_deadline_of_a_call(laptop: Machine, proxy: Proxy) -> None:
    laptop.env |= {"CCSHIM_REMOTE_TIMEOUT": "2s", "CCSHIM_REMOTE_QUEUE_TIMEOUT": "2s"}

    @proxy.on("Execute")
    def _(call, forward):
        yield new(
            "Operation", name="x", metadata=packed("ExecuteOperationMetadata", stage=EXECUTING)
        )
        call.over.wait(3)
        yield list(forward(call))[-1]

    laptop.expect("remote run")


@pytest.mark.parametrize("ending", ["UNAVAILABLE", "OK", "forgotten"])
def test_a_broken_stream_is_resumed(laptop: Machine, proxy: Proxy, ending: str) -> None:
    finished = []

    @proxy.on("Execute")
    def _(call, forward):
        if finished:
            yield from forward(call)
            return
        finished.append(list(forward(call))[-1])
        yield new("Operation", name=finished[0].name)
        if ending != "OK":
            raise Refusal("UNAVAILABLE")

    @proxy.on("WaitExecution")
    def _(call, forward):
        if ending == "forgotten" or call.request.name != finished[0].name:
            raise Refusal("NOT_FOUND")
        return finished

    laptop.expect("remote run")
    methods = [call.method for call in proxy.seen("Execute", "WaitExecution")]
    assert methods == ["Execute", "WaitExecution", *["Execute"] * (ending == "forgotten")]


def evict(server: Server, data: bytes) -> None:
    (stored,) = server.folder.rglob(f"*{digest_of(data).hash[2:]}*")
    stored.unlink()


def test_an_evicted_input_is_uploaded_again(team: Team, server: Server) -> None:
    """The two servers report it in ways of their own, and neither as the protocol says."""
    one = team.machine(server, remote_exec="on")
    first, second, third = one.sources(3)
    one.expect("remote run", first)
    evict(server, one.read("v.h"))
    one.same_as_bare(second)
    one.expect("remote run", third)


def test_failed_precondition_means_upload_again(team: Team) -> None:
    server = team.server()
    proxy = team.proxy(server)
    one = team.machine(proxy, remote_exec="on")
    first, second = one.sources(2)
    one.expect("remote run", first)
    header = one.read("v.h")
    evict(server, header)

    @proxy.on("Execute")
    def _(call, forward):
        if proxy.uploads().count(digest_of(header).hash) > 1:
            return forward(call)
        response = packed("ExecuteResponse", status=new("Status", code=FAILED_PRECONDITION))
        return [new("Operation", name="x", done=True, response=response)]

    one.expect("remote run", second)


def test_a_source_edited_in_flight_does_not_poison_the_cache(laptop: Machine, proxy: Proxy) -> None:
    released = faults.hold(proxy, "Execute")
    process = laptop.start(laptop.launched(COMMAND))
    wait_until(lambda: proxy.seen("Execute"), "the action is sent")
    laptop.define("v.h", 2)
    released.set()
    assert laptop.finish(process).exit == 0
    laptop.remove("a.o")
    laptop.same_as_bare(COMMAND)
    laptop.define("v.h", 1)
    laptop.same_as_bare(COMMAND)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_interruption_cancels_the_operation(laptop: Machine, proxy: Proxy, number: int) -> None:
    faults.stall_operations(proxy, EXECUTING)
    process = laptop.start(laptop.launched(COMMAND), via=["env", "--default-signal"])
    wait_until(lambda: proxy.seen("Execute"), "the action is sent")
    wait_until(lambda: laptop.agent()["executing"], "the agent follows it")
    os.killpg(process.pid, number)
    assert laptop.finish(process, timeout=20) == Result(-number, "", "")
    wait_until(lambda: cancelled(proxy) == ["stalled/0"], "the operation is cancelled")
    wait_until(lambda: not laptop.agent()["executing"], "the agent lets go")
    assert not laptop.exists("a.o")
    assert not os.listdir(laptop.tmp)


def test_an_agent_killed_during_an_execution(laptop: Machine, proxy: Proxy) -> None:
    laptop.prepare("gcc -c a.c -o bare.o")
    faults.stall_operations(proxy, EXECUTING)
    process = laptop.start(laptop.launched(COMMAND))
    wait_until(lambda: proxy.seen("Execute"), "the action is sent")
    proxy.heal()
    laptop.kill_agent()
    assert laptop.finish(process, timeout=30) == Result(0, "", "")
    assert laptop.read("a.o") == laptop.read("bare.o")


def test_a_race_that_the_local_core_wins(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy, remote_exec="race")
    one.write("a.cc", SLOW_CXX)
    faults.stall_operations(proxy)
    one.expect("miss", "g++ -c a.cc", timeout=30)
    wait_until(lambda: len(cancelled(proxy)) == len(proxy.seen("Execute")), "it is cancelled")
    one.expect("hit", "g++ -c a.cc")


def test_a_race_that_the_worker_wins(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy, remote_exec="race")
    one.write("a.cc", SLOW_CXX)
    one.prepare("g++ -c a.cc -o bare.o")
    released = faults.hold(proxy, "Execute")
    process = one.start(one.launched("g++ -c a.cc"))
    wait_until_compiling(process)
    os.kill(_busy_compilers(process)[0], signal.SIGSTOP)
    released.set()
    assert one.finish(process) == Result(0, "", "")
    assert one.outcomes() == ["remote run"]
    wait_until(lambda: not programs_in_session(process.pid), "the local compiler has gone")
    assert one.read("a.o") == one.read("bare.o")
    assert not os.listdir(one.tmp)


def test_a_race_uses_only_idle_cores(team: Team, proxy: Proxy) -> None:
    """Those that find the cores taken are left to the workers."""
    one = team.machine(proxy, remote_exec="race")
    count = 6
    endless = SLOW_CXX.replace("i < 3", "i < 3000")
    faults.stall_operations(proxy)
    core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    processes = []
    for number in range(count):
        one.write(f"s{number}.cc", f"{endless}int number = {number};\n")
        argv = one.launched(f"g++ -fconstexpr-ops-limit=20000000000 -c s{number}.cc")
        processes.append(one.start(argv, via=core))
    wait_until(lambda: len(proxy.seen("Execute")) == count, "all are in flight", 60)
    wait_until(lambda: any(map(_busy_compilers, processes)), "one runs locally")
    assert sum("cc1plus" in programs_in_session(process.pid) for process in processes) == 1


def test_a_worker_cannot_ask_for_a_private_file(laptop: Machine, proxy: Proxy) -> None:
    secret = laptop.write(laptop.home / "private/key", b"not for the server")
    decoy = "d" * len(str(secret))
    laptop.write(decoy, "int decoy;\n")
    laptop.write("a.c", f'#include "{decoy}"\n')

    def ask_for_it(response):
        for file in response.result.output_files:
            if file.path == "trace":
                report = proxy.blob(file.digest).replace(decoy.encode(), bytes(secret))
                forged.append(bytes(secret) in report)
                file.digest.CopyFrom(proxy.store(report))

    forged: list[bool] = []
    faults.edit_executions(proxy, ask_for_it)
    laptop.expect("miss")
    assert set(forged) == {True}
    assert digest_of(secret.read_bytes()).hash not in proxy.uploads()


def test_a_program_that_the_worker_was_still_writing(laptop: Machine, proxy: Proxy) -> None:
    def refuse_once(response):
        if len(proxy.seen("Execute")) == 1:
            response.status.code = INVALID_ARGUMENT
            response.status.message = "Unable to execute [./ccshim]: Text file busy"

    faults.edit_executions(proxy, refuse_once)
    laptop.expect("remote run")
    assert len(proxy.seen("Execute")) == 2
