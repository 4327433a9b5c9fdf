"""The stages of nvcc are shared through the remote, and run on its workers."""

import pytest

from cuda.sources import KERNEL, TWO_GPUS, fat_binary, stages
from remote.proxy import Proxy
from remote.team import Machine, Team
from support.drivers import TIMEOUT_SECONDS
from support.machine import tool

pytestmark = pytest.mark.long


def with_kernel(machine: Machine) -> Machine:
    tool("nvcc")
    machine.mkdir(".git")
    machine.write("k.cu", KERNEL)
    return machine


def test_a_teammate_adds_an_architecture(team: Team) -> None:
    server = team.server()
    one, two = (with_kernel(team.machine(server, relocate="on")) for _ in range(2))
    assert stages(one, "nvcc -gencode arch=compute_75,code=sm_75 -c k.cu") == (0, 4)
    assert one.flush().exit == 0
    assert stages(two, f"nvcc {TWO_GPUS} -c k.cu") == (2, 4)
    two.prepare(f"nvcc {TWO_GPUS} -c k.cu -o bare.o", timeout=TIMEOUT_SECONDS)
    assert fat_binary(two, "k.o") == fat_binary(two, "bare.o")


def test_a_teammate_at_the_same_path(team: Team) -> None:
    one = with_kernel(team.machine(team.server()))
    assert stages(one, "nvcc -c k.cu") == (0, 4)
    assert one.flush().exit == 0
    one.env["CCSHIM_DIR"] = str(one.root / "second cache")
    one.write("k.cu", KERNEL.replace(" = ", "  = "))
    assert stages(one, "nvcc -c k.cu") == (4, 0)


def test_machine_code_is_shared_between_any_folders(team: Team) -> None:
    server = team.server()
    one, two = (with_kernel(team.machine(server)) for _ in range(2))
    stages(one, "nvcc -c k.cu")
    assert one.flush().exit == 0
    assert stages(two, "nvcc -c k.cu") == (1, 3)


def test_each_stage_runs_on_a_worker(team: Team, proxy: Proxy) -> None:
    laptop = with_kernel(team.machine(proxy, remote_exec="on"))
    assert stages(laptop, f"nvcc {TWO_GPUS} -c k.cu") == (0, 6)
    assert laptop.outcomes() == ["remote run"]
    assert len(proxy.seen("Execute")) >= 6
    assert laptop.log()[0]["peak_memory_bytes"] < 100 << 20, "cicc ran here"
    laptop.prepare(f"nvcc {TWO_GPUS} -c k.cu -o bare.o", timeout=TIMEOUT_SECONDS)
    assert fat_binary(laptop, "k.o") == fat_binary(laptop, "bare.o")
