"""A hit that is killed leaves nothing beside its outputs."""

import fcntl
import os

import pytest

from faults.mounts import Mounts
from support.machine import tool
from support.processes import wait_until
from support.sandbox import Sandbox

pytestmark = pytest.mark.usefixtures("seccomp")

COMMAND = "gcc -c big.c -o out/big.o"


@pytest.fixture
def product(box: Sandbox) -> bytes:
    box.bulky("big", 3 << 20)
    box.mkdir("out")
    box.compile(COMMAND)
    return box.read("out/big.o")


def kill_at(box: Sandbox, calls: str, when: int) -> None:
    injection = f"--inject={calls}:signal=KILL:when={when}"
    strace = [tool("strace"), "-o", f"{box.root}/calls", injection]
    assert box.run([*strace, *box.launched(COMMAND)]).exit == -9


def only_the_output_is_left(box: Sandbox, product: bytes) -> None:
    wait_until(lambda: set(os.listdir(box.work / "out")) <= {"big.o"}, "the folder is clean", 5)
    assert not box.exists("out/big.o") or box.read("out/big.o") == product
    box.compile(COMMAND)
    assert box.why().endswith("hit")
    assert box.read("out/big.o") == product


MOMENTS = [("write", 2), ("/^(link|rename)", 1)]


@pytest.mark.parametrize(("calls", "when"), [*MOMENTS, ("linkat", 2)])
def test_a_kill_on_a_local_disk(box: Sandbox, product: bytes, calls: str, when: int) -> None:
    kill_at(box, calls, when)
    only_the_output_is_left(box, product)


@pytest.mark.parametrize(("calls", "when"), MOMENTS)
def test_a_kill_where_every_file_needs_a_name(
    box: Sandbox, mounts: Mounts, product: bytes, calls: str, when: int
) -> None:
    mounts.mount("out", "bindfs out")
    kill_at(box, calls, when)
    only_the_output_is_left(box, product)


def test_a_draft_is_removed_only_if_its_writer_is_gone(
    box: Sandbox, mounts: Mounts, product: bytes
) -> None:
    mounts.mount("out", "bindfs out")
    box.write("out/.ccshim-draft-abandoned", "half")
    box.write("out/.ccshim-draft-busy", "half")
    with (mounts.work / "out/.ccshim-draft-busy").open() as busy:
        fcntl.flock(busy, fcntl.LOCK_EX)
        box.compile(COMMAND)
    assert sorted(os.listdir(box.work / "out")) == [".ccshim-draft-busy", "big.o"]
    assert box.read("out/big.o") == product


def test_an_output_is_copied_where_links_are_refused(box: Sandbox, product: bytes) -> None:
    box.remove("out/big.o")
    strace = [tool("strace"), "-o", f"{box.root}/calls", "--inject=linkat:error=EPERM"]
    box.succeed([*strace, *box.launched(COMMAND)])
    assert box.counts() == {"miss": 1, "hit": 1}
    assert box.read("out/big.o") == product
