"""GoogleTest's sources as a workspace, from Debian's googletest, which has no BUILD files."""

import shutil
from pathlib import Path

import pytest

from bazel.runner import REPOSITORY, VERSIONS, Bazel, private_sandbox, processes

pytestmark = [pytest.mark.long, pytest.mark.slow, pytest.mark.usefixtures("seccomp")]

SOURCES = Path("/usr/src/googletest")
BUILD = REPOSITORY / "tools/benchmarks/BUILD.googletest.bazel"


def check_out(bazel: Bazel) -> None:
    if not SOURCES.is_dir():
        pytest.skip("needs googletest")
    shutil.copytree(SOURCES, bazel.workspace, ignore=shutil.ignore_patterns("BUILD*", "WORKSPACE"))
    bazel.write({"WORKSPACE": 'workspace(name = "googletest")\n', "BUILD": BUILD.read_text()})


@pytest.mark.parametrize("mode", ["fastbuild", "dbg"])
@pytest.mark.parametrize("version", VERSIONS)
def test_outputs_are_the_bare_ones_and_every_step_hits(version: str, mode: str) -> None:
    arguments = ["-c", mode, "//..."]
    with private_sandbox() as box:
        with Bazel(box, version, "one") as bazel:
            check_out(bazel)
            bazel.build(*arguments)
            products = bazel.products()
            compiles = sum(name.endswith(".o") for name in products)
            assert compiles > 10

            bazel.init()
            assert list(processes(bazel.build(*arguments))) == ["linux-sandbox"]
            assert bazel.products() == products
            steps = sum(box.counts().values())
            assert steps > compiles
            assert "PASSED" in box.succeed([bazel.output("samples", mode)])

            bazel.clean("--expunge")
            bazel.build(*arguments)
            assert box.counts() == {"hit": steps}
            assert bazel.products() == products

        with Bazel(box, version, "elsewhere/two") as second:
            check_out(second)
            second.init()
            second.build(*arguments)
            assert box.counts() == {"hit": steps}
            assert second.products() == products
