"""bazel-init on a Mac, which is known by its xcrun."""

import pytest

from bazel.runner import Bazel, private_sandbox
from bazel.scripts import init, options
from support.sandbox import Sandbox

PLAIN_TOOLCHAIN = "--repo_env=BAZEL_NO_APPLE_CPP_TOOLCHAIN="


def choices(box: Sandbox, rc: str, has_xcode: bool = True) -> dict[str, str]:
    box.write("ws/WORKSPACE", "")
    box.write("ws/.bazelrc", rc)
    box.script("bin/xcrun", "exit 1")
    init(box, env=box.path_with("bin") if has_xcode else {})
    return {s: o[-1] for s, o in options(box) if o.startswith(PLAIN_TOOLCHAIN)}


def test_other_machines_get_no_choice(box: Sandbox) -> None:
    assert not choices(box, "", has_xcode=False)


def test_configurations_for_ios_keep_apples_toolchain(box: Sandbox) -> None:
    rc = "build --apple_platform_type=macos\nbuild:ios --cpu ios_arm64\nbuild:fat --config=ios\n"
    kept = {"build:ios": "0", "build:fat": "0", "build:ccshim-apple": "0"}
    assert choices(box, rc) == {"build": "1", **kept}


@pytest.mark.parametrize("option", ["--ios_multi_cpus=arm64", f"{PLAIN_TOOLCHAIN}0"])
def test_a_workspace_that_needs_apples_toolchain_keeps_it(box: Sandbox, option: str) -> None:
    assert "build" not in choices(box, f"build {option}\n")


@pytest.mark.long
@pytest.mark.usefixtures("seccomp")
def test_bazel_that_takes_this_machine_for_a_mac() -> None:
    """Bazel's own scripts for macOS choose the toolchain, and a compile goes through ccshim."""
    with private_sandbox() as box, Bazel(box, "4", "project") as bazel:
        box.script("bin/xcrun", "exit 1")
        bazel.write({"WORKSPACE": "", "BUILD": 'cc_library(name = "a", srcs = ["a.c"])', "a.c": ""})
        bazel.init(env=box.path_with("bin") | {"CC": "clang"})
        as_a_mac = ["os.name=Mac OS X", "blaze.os=Linux", "jdk.lang.Process.launchMechanism=FORK"]
        result = bazel.run(
            "--batch",
            *(f"--host_jvm_args=-D{setting}" for setting in as_a_mac),
            *("build", "--cpu=darwin", "--host_cpu=darwin", "--output_groups=compilation_outputs"),
            "//:a",
        )
        assert result.exit == 0, result.stderr[-4000:]
        assert "macosx" in (bazel.output_base / "external/local_config_cc/BUILD").read_text()
        assert box.counts() == {"miss": 1}
