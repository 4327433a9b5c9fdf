"""Bazel 7 with MODULE.bazel. Stand-ins take the place of the modules that Bazel itself needs."""

import re
import shutil
from collections.abc import Iterator

import pytest

from bazel.project import FILES, STEPS, rule
from bazel.runner import REPOSITORY, Bazel, private_sandbox
from support.toolchains import conda_file

pytestmark = [pytest.mark.long, pytest.mark.slow, pytest.mark.usefixtures("seccomp")]

MORE = {
    "platforms": 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")'
}
MODULE = """\
bazel_dep(name = "ccshim")
local_path_override(module_name = "ccshim", path = "../ccshim")
repository = use_repo_rule("@ccshim//tools/bazel:repository.bzl", "ccshim_toolchain_repository")
repository(name = "toolchain", build_file = "//:own.bazel", conf = "//:rules.conf")
register_toolchains("@toolchain//:all")
"""
TOOLCHAIN = """\
load("@ccshim//tools/bazel:toolchain.bzl", "ccshim_cc_toolchain")
ccshim_cc_toolchain(name = "toolchain")
"""


@pytest.fixture
def bazel() -> Iterator[Bazel]:
    install = conda_file("bazel", "share/bazel/install/*/A-server.jar").parent
    needed = re.findall(
        r'dep\(name = "(\w+)"', (install / "embedded_tools/MODULE.bazel").read_text()
    )
    with private_sandbox() as box, Bazel(box, "7", "project") as bazel:
        options = ["--enable_bzlmod", "--noenable_workspace", f"--registry=file://{box.tmp}"]
        for name in needed:
            folder = box.work / "modules" / name
            source = install / name if name == "platforms" else REPOSITORY / "tools/offline" / name
            if source.is_dir():
                shutil.copytree(source, folder)
            box.write(folder / "MODULE.bazel", f'module(name = "{name}")\n{MORE.get(name, "")}')
            options.append(f"--override_module={name}={folder}")
        bazel.add_options(options)
        bazel.write({name: text for name, text in FILES.items() if name != "WORKSPACE"})
        yield bazel


def test_bazel_init(bazel: Bazel) -> None:
    bazel.write({"MODULE.bazel": ""})
    bazel.init()
    bazel.build("//:app")
    assert bazel.box.counts() == {"miss": STEPS}
    bazel.write({".ccshim.conf": rule(1)})
    bazel.build("//:app")
    assert bazel.printed_by("app") == "1 1"


def test_own_toolchain(bazel: Bazel) -> None:
    box = bazel.box
    shutil.copytree(REPOSITORY / "tools/bazel", box.work / "ccshim/tools/bazel")
    shutil.copy(REPOSITORY / "MODULE.bazel", box.work / "ccshim")
    bazel.write({"MODULE.bazel": MODULE, "own.bazel": TOOLCHAIN, "rules.conf": rule(2)})
    bazel.build(f"--repo_env=CCSHIM_PROGRAM={box.program}", "//:app")
    assert bazel.printed_by("app") == "2 2"
