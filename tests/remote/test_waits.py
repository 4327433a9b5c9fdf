"""A call that waits for the remote or for a core says so once. One that is being run does not."""

import os
import select

import pytest

from remote import faults
from remote.messages import EXECUTING, QUEUED
from remote.proxy import Proxy
from remote.team import COMMAND, Team
from support.machine import tool
from support.processes import wait_until, wait_until_compiling
from support.sources import SLOW_CXX

pytestmark = pytest.mark.slow


def test_waiting_for_the_remote_cache(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy, remote_timeout="60s")
    released = faults.hold(proxy, "GetActionResult")
    call = one.start(one.launched(COMMAND))
    wait_until(lambda: select.select([call.stderr], [], [], 0)[0], "it says why it waits")
    released.set()
    assert one.finish(call).stderr == "ccshim: a.c is waiting for the remote cache\n"


@pytest.mark.parametrize(
    ("stage", "said"),
    [(QUEUED, "ccshim: a.c is waiting for a remote worker\n"), (EXECUTING, "")],
    ids=["queued", "executing"],
)
def test_waiting_for_a_worker(team: Team, proxy: Proxy, stage: int, said: str) -> None:
    one = team.machine(proxy, remote_exec="on", remote_queue_timeout="5s", remote_exec_timeout="5s")
    faults.stall_operations(proxy, stage)
    result = one.run(one.launched(COMMAND))
    assert (result.exit, result.stderr) == (0, said)


def test_waiting_for_a_core(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy, remote_exec="on", observer="compiler")
    core = [tool("taskset"), "-c", str(min(os.sched_getaffinity(0)))]
    one.write("slow.cc", SLOW_CXX.replace("i < 3", "i < 3000"))
    slow = one.start(one.launched("g++ -fconstexpr-ops-limit=20000000000 -c slow.cc"), via=core)
    wait_until_compiling(slow)
    call = one.start(one.launched(COMMAND))
    wait_until(lambda: select.select([call.stderr], [], [], 0)[0], "it says why it waits")
    slow.terminate()
    assert one.finish(call).stderr == "ccshim: a.c is waiting for a free core on this machine\n"
