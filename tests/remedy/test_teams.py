"""Relaxed mode with a real remote cache, and in a real Bazel's sandbox."""

from pathlib import Path

import pytest

from bazel.runner import Bazel, private_sandbox
from remedy.samples import UNUSED, WERROR, fails_untouched, remedy_of
from remote.team import Team

pytestmark = pytest.mark.usefixtures("seccomp")


def test_a_remote_serves_the_remedy_only_to_those_who_ask(root: Path) -> None:
    with Team(root) as team:
        server = team.server()
        machines = [team.machine(server, mend=mode) for mode in ("relaxed", "relaxed", "on")]
        for machine in machines:
            machine.write("a.c", UNUSED)
            machine.start_agent()
        one, two, strict = machines
        change = remedy_of(one, WERROR)
        assert one.flush().exit == 0
        assert remedy_of(two, WERROR) == change and two.outcomes() == ["remote hit"]
        fails_untouched(strict, WERROR)
        assert not strict.exists("a.o")


@pytest.mark.long
def test_in_bazel() -> None:
    with private_sandbox() as box, Bazel(box, "7", "project") as bazel:
        build = (
            'cc_library(name = "a", srcs = ["test.c"], copts = ["-Werror"], linkstatic = True)\n'
        )
        bazel.write({"WORKSPACE": "", "BUILD": build, "test.c": UNUSED, ".ccshim.conf": ""})
        bazel.init()
        assert bazel.run("build", "//:a").exit != 0
        rule = box.succeed([box.program, "suggest"])
        bazel.write({".ccshim.conf": rule})
        assert "ccshim: " not in bazel.build("//:a")

        bazel.write({".ccshim.conf": "mend = relaxed\n"})
        for _ in range(2):
            bazel.clean()
            assert "added -Wno-error=unused-variable" in bazel.build("//:a")
        assert box.counts() == {"hit": 1}

        bazel.write({".ccshim.conf": ""})
        assert "-Werror=unused-variable" in bazel.run("build", "//:a").stderr
