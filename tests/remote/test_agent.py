"""The agent's life, its socket and its queue of uploads."""

import os
import shutil
import signal
import stat
from pathlib import Path

import pytest

from remote import faults
from remote.proxy import Proxy
from remote.team import COMMAND, IMPATIENT, Team, alive
from support.machine import NOBODY, require_root, shell, tool
from support.processes import wait_until
from support.sandbox import Result

CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"


def test_start_status_and_stop(team: Team) -> None:
    server = team.server()
    one = team.machine(server)
    assert not one.agent()["running"]
    assert one.ccshim("agent", "status").exit == 1
    assert (one.flush().exit, one.ccshim("agent", "stop").exit) == (0, 0)
    pid = one.start_agent()
    assert one.start_agent() == pid
    status = one.agent()
    assert status["remote"] == server.address
    assert status["version"] in one.ccshim("--version").stdout
    assert (status["queued_uploads"], status["executing"]) == (0, 0)
    assert str(pid) in one.succeed([one.program, "agent", "status"])
    assert one.ccshim("agent", "stop").exit == 0
    assert not one.agent()["running"]
    wait_until(lambda: not alive(pid), "the agent has gone")


def test_no_agent_starts_without_a_remote_or_from_a_bazel_action(team: Team) -> None:
    for remote, env in ((None, {}), (team.server(), {"PWD": "/proc/self/cwd"})):
        one = team.machine(remote)
        one.install_programs()
        one.expect("miss", env=env)
        assert not one.agents()


@pytest.mark.slow
def test_64_racing_wrappers_share_one_agent(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy)
    one.install_programs()
    one.compile_at_once(one.sources(64))
    assert one.flush().exit == 0
    assert one.agents() == [one.agent()["pid"]]
    assert len({call.peer for call in proxy.calls}) == 2, "one for lookups, one for uploads"
    assert [call["remote_error"] for call in one.log()] == [""] * 64
    assert one.stats()["remote_uploads"] == 64


def test_wrappers_are_served_side_by_side(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy)
    released = faults.hold(proxy, "GetActionResult")
    first, *others = one.sources(8)
    processes = [one.start(one.launched(first))]
    wait_until(lambda: proxy.seen("GetActionResult"), "a lookup is held")
    proxy.heal()
    one.compile_at_once(others)
    assert processes[0].poll() is None
    released.set()
    assert one.finish(processes[0]) == Result(0, "", "")
    assert one.stats()["remote_errors"] == 0


@pytest.mark.slow
def test_it_exits_when_idle_but_not_with_work_queued(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy, agent_idle="500ms")
    one.install_programs()
    faults.delay(proxy, 0.8, "UpdateActionResult")
    one.compile(COMMAND)
    wait_until(lambda: not one.agents(), "the agent has gone")
    assert one.flush().exit == 0
    team.machine(proxy).expect("remote hit")
    proxy.heal()
    one.remove("a.o")
    one.define("v.h", 2)
    one.share()


def test_other_settings_replace_it(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy, remote_header="x-team=blue")
    one.share()
    first = one.agent()["pid"]
    proxy.calls.clear()
    one.env["CCSHIM_REMOTE_HEADER"] = "x-team=green"
    one.define("v.h", 2)
    one.share()
    assert {call.header("x-team")[0] for call in proxy.calls} == {"green"}
    wait_until(lambda: not alive(first), "the old agent has gone")


def test_a_replaced_agent_finishes_its_uploads(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy)
    released = faults.hold(proxy, "UpdateActionResult")
    one.compile(COMMAND)
    first = one.agent()["pid"]
    one.env["CCSHIM_REMOTE_RETRIES"] = "5"
    assert one.start_agent() != first
    released.set()
    assert one.flush().exit == 0
    team.machine(proxy).expect("remote hit")


def test_an_upgrade_replaces_it(team: Team) -> None:
    one = team.machine(team.server())
    one.install_programs()
    first = one.start_agent()
    program = one.program.with_name("ccshim-agent")
    one.write(program.with_name("new"), program.read_bytes() + b"newer", 0o755).replace(program)
    one.share()
    assert one.agent()["pid"] != first
    wait_until(lambda: not alive(first), "the old agent has gone")


def test_a_missing_agent_program_leaves_the_build_local(team: Team) -> None:
    one = team.machine(team.server())
    one.install_programs()
    one.program.with_name("ccshim-agent").unlink()
    one.expect("miss")
    assert "ccshim-agent" in one.problem()


def test_only_its_owner_can_use_the_socket(team: Team) -> None:
    require_root()
    one = team.machine(team.server())
    one.succeed([one.program, "agent", "start"], umask=0)
    socket = Path(one.agent()["socket"])
    assert socket.parent == one.cache / f"agent-{os.geteuid()}"
    assert stat.S_IMODE(socket.parent.stat().st_mode) == 0o700
    for folder in (one.root, one.cache):
        folder.chmod(0o777)
    connect = ["/usr/bin/python3", "-c", CONNECT, socket]
    assert one.run(connect).exit == 0
    stranger = [tool("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    assert "PermissionError" in one.run(connect, via=stranger).stderr


def test_a_socket_folder_that_another_user_made_is_not_used(team: Team, proxy: Proxy) -> None:
    require_root()
    one = team.machine(proxy)
    planted = one.cache / f"agent-{os.geteuid()}"
    planted.mkdir(parents=True)
    os.chown(planted, NOBODY, NOBODY)
    one.expect("miss")
    assert not list(planted.iterdir())


def test_a_cache_folder_too_deep_for_a_socket_address(team: Team) -> None:
    one = team.machine(team.server())
    one.env["CCSHIM_DIR"] = str(one.cache / ("deep" * 40))
    one.share()


def test_it_holds_nothing_of_the_build_that_started_it(team: Team) -> None:
    """Otherwise make would wait for its jobserver, and Ctrl-C would reach the agent."""
    one = team.machine(team.server())
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as pipe:
        with open(writer, "wb"):
            process = one.start(one.launched(COMMAND), pass_fds=[writer])
        assert one.finish(process).exit == 0
        os.set_blocking(reader, False)
        wait_until(lambda: pipe.read(1) == b"", "the pipe is closed")
    pid = one.agent()["pid"]
    assert os.getsid(pid) != process.pid
    assert not Path(os.readlink(f"/proc/{pid}/cwd")).is_relative_to(one.work)


def test_a_deleted_cache_folder_gets_a_new_agent(team: Team) -> None:
    one = team.machine(team.server(), agent_idle="3s")
    one.share()
    shutil.rmtree(one.cache)
    one.expect("remote hit")


def test_uploads_follow_the_wrapper_and_flush_waits_for_them(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy)
    released = faults.hold(proxy, "FindMissingBlobs", *faults.UPLOADS)
    one.expect("miss", timeout=20)
    assert one.agent()["queued_uploads"] == 1
    flush = one.start([one.program, "agent", "flush"])
    team.machine(proxy, remote_upload="off").expect("miss")
    assert flush.poll() is None
    released.set()
    assert one.finish(flush).exit == 0
    assert one.agent()["queued_uploads"] == 0
    team.machine(proxy).expect("remote hit")


def test_flush_reports_a_failed_upload_once(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy)
    faults.refuse(proxy, "PERMISSION_DENIED", "UpdateActionResult")
    one.expect("miss")
    failed = one.flush()
    assert failed.exit == 1
    assert "upload" in failed.stderr
    assert (one.stats()["remote_uploads"], one.stats()["remote_upload_errors"]) == (0, 1)
    assert one.flush().exit == 0


def test_flush_reports_uploads_lost_with_a_killed_agent(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy)
    faults.hold(proxy, *faults.UPLOADS)
    one.expect("miss")
    one.kill_agent()
    assert one.flush().exit == 1
    proxy.heal()
    one.define("v.h", 2)
    one.share()


def test_an_agent_killed_during_a_lookup(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy)
    one.prepare("gcc -c a.c -o bare.o")
    faults.hold(proxy, "GetActionResult")
    process = one.start(one.launched(COMMAND))
    wait_until(lambda: proxy.seen("GetActionResult"), "the lookup is held")
    proxy.heal()
    one.kill_agent()
    assert one.finish(process, timeout=20) == Result(0, "", "")
    assert one.read("a.o") == one.read("bare.o")


@pytest.mark.slow
def test_a_frozen_agent_does_not_hang_the_build(team: Team) -> None:
    one = team.machine(team.server(), **IMPATIENT)
    pid = one.start_agent()
    os.kill(pid, signal.SIGSTOP)
    try:
        one.expect("miss", timeout=30)
        assert one.log()[-1]["remote_error"]
    finally:
        if alive(pid):
            os.kill(pid, signal.SIGCONT)


@pytest.mark.slow
def test_the_queue_is_bounded(team: Team, proxy: Proxy) -> None:
    """It takes half of the descriptors that the agent may have."""
    one = team.machine(proxy)
    one.succeed([one.program, "agent", "start"], via=shell('ulimit -n 64; exec "$@"'))
    release = faults.hold(proxy, "FindMissingBlobs")
    for command in one.sources(34):
        one.compile(command)
    assert one.agent()["queued_uploads"] == 32
    release.set()
    flushed = one.flush()
    assert flushed.exit == 1
    assert "2 uploads failed; the first: the queue of uploads is full" in flushed.stderr
