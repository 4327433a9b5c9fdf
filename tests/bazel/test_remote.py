"""ccshim's remote cache from inside Bazel's sandbox, with the network off."""

import shutil
from collections.abc import Iterator

import pytest

from bazel.project import FILES, STEPS
from bazel.runner import Bazel, private_sandbox, read_log
from support.servers import Server

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("seccomp")]

OFFLINE = "--sandbox_default_allow_network=false"


@pytest.fixture(params=["4", pytest.param("7", marks=pytest.mark.long)])
def bazel(request: pytest.FixtureRequest) -> Iterator[Bazel]:
    with (
        private_sandbox() as box,
        Server("buildbox", box.root / "server") as server,
        Bazel(box, request.param, "project") as bazel,
    ):
        box.env |= server.settings() | {"CCSHIM_REMOTE_HEADER": "x-key=a\nx-team=b"}
        box.env["CCSHIM_LOG"] = str(box.root / "logs/calls")
        box.mkdir("../logs")
        bazel.write(FILES)
        bazel.init()
        try:
            yield bazel
        finally:
            box.ccshim("agent", "stop")


def start_afresh(bazel: Bazel) -> None:
    box = bazel.box
    box.succeed([box.program, "agent", "flush"])
    box.succeed([box.program, "agent", "stop"])
    shutil.rmtree(box.cache)
    (box.root / "logs/calls").unlink()
    bazel.clean()
    bazel.init()


def test_actions_reach_an_agent_that_was_started_outside(bazel: Bazel) -> None:
    box = bazel.box
    bazel.build(OFFLINE, "//:app")
    assert box.counts() == {"miss": STEPS}
    products = bazel.products()

    start_afresh(bazel)
    bazel.build(OFFLINE, "//:app")
    assert box.stats()["remote_hits"] == STEPS
    assert bazel.products() == products

    # A build starts it too, and passes over a variable that actions do not get.
    start_afresh(bazel)
    box.succeed([box.program, "agent", "stop"])
    bazel.build(OFFLINE, "//:value.h", env={"CCSHIM_REMOTE_RETRIES": "7"})
    bazel.build(OFFLINE, "--workspace_status_command=true", "//:app")
    assert [call["outcome"] for call in read_log(box.root / "logs/calls")] == ["hit"] * STEPS

    box.succeed([box.program, "agent", "stop"])
    alone = shutil.copy(box.program, box.work / "ccshim")
    box.succeed([alone, "bazel-init", "--no-check", bazel.workspace])
    bazel.write({"value.c": "int value(void) { return 9; }\n"})
    assert "ccshim-agent" in bazel.build(OFFLINE, "//:value")
    assert list(box.counts()) == ["miss"]
