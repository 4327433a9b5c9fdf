"""This repository's own BUILD files, as another workspace sees them."""

import shutil
from collections.abc import Iterator

import pytest

from bazel.offline import needs_real_rules
from bazel.runner import REPOSITORY, Bazel, private_sandbox
from support.machine import tool

pytestmark = [pytest.mark.slow, pytest.mark.long]

WORKSPACE = 'local_repository(name = "cc_cache", path = "../ccshim")\n'
MODULE = """\
bazel_dep(name = "ccshim", repo_name = "cc_cache")
local_path_override(module_name = "ccshim", path = "../ccshim")
"""
BUILD = """\
genrule(
    name = "used",
    srcs = ["a.c"],
    outs = ["a.o", "rules.txt"],
    tools = ["@cc_cache//:ccshim", "@cc_cache//:ccshim-cc", "@cc_cache//:ccshim-agent"],
    cmd = "$(location @cc_cache//:ccshim-cc) -c $< -o $(location a.o) && " +
          "$(location @cc_cache//:ccshim) rules >$(location rules.txt)",
)
"""


@pytest.fixture(scope="module", params=["4", "7", "9"])
def bazel(request: pytest.FixtureRequest) -> Iterator[Bazel]:
    tool("protoc-c")
    needs_real_rules(request.param)
    with private_sandbox() as box, Bazel(box, request.param, "user") as bazel:
        ignored = shutil.ignore_patterns("out", ".git", "bazel-*", "tests")
        shutil.copytree(REPOSITORY, box.work / "ccshim", ignore=ignored)
        bazel.write({"WORKSPACE": WORKSPACE, "MODULE.bazel": MODULE})
        bazel.write({"BUILD": BUILD, "a.c": "int a;\n"})
        yield bazel


def test_another_workspace_builds_and_runs_it(bazel: Bazel) -> None:
    # Only to save time.
    flags = bazel.box.work / "ccshim/tools/build_defs/flags.bzl"
    flags.write_text(flags.read_text().replace("-O2", "-O0"))
    bazel.build("--host_copt=-g0", "//:used")
    assert bazel.output("a.o").read_bytes().startswith(b"\x7fELF")
    assert "darwin-muldefs" in bazel.output("rules.txt").read_text()

    def libraries(program: str) -> str:
        (path,) = bazel.outputs(f"external/cc*/{program}")
        return bazel.box.succeed(["readelf", "-d", path])

    assert "libgrpc" in libraries("ccshim-agent")
    assert "NEEDED" not in libraries("ccshim")


@pytest.mark.parametrize(
    ("package", "header"),
    [("cache/util", "cache/config/settings.h"), ("wrapper/print", "cache/agent/queue.h")],
)
def test_includes_point_one_way(bazel: Bazel, package: str, header: str) -> None:
    path = bazel.box.work / "ccshim" / package / "a_wrong.c"
    path.write_text(f'#include "{header}"\n')
    result = bazel.run("build", f"@cc_cache//{package}:layer")
    path.unlink()
    assert result.exit
    assert header in result.stderr
