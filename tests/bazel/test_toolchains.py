"""bazel-init alone gets in front of the toolchains that a workspace registers."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from bazel import project
from bazel.project import rule
from bazel.runner import Bazel, private_sandbox, processes
from bazel.toolchains import STEPS, write_workspace
from support.sandbox import Sandbox

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("seccomp")]

# The stand-in for Bazel 9's rules_cc has no default toolchain.
OBJECT = """\
def _object(ctx):
    out = ctx.actions.declare_file("a.o")
    ctx.actions.run(
        executable = "/usr/bin/gcc", inputs = [ctx.file.src], outputs = [out],
        arguments = ["-c", ctx.file.src.path, "-o", out.path], env = {"PATH": "/usr/bin"},
    )
    return [DefaultInfo(files = depset([out]))]

object = rule(_object, attrs = {"src": attr.label(allow_single_file = True)})
"""


@pytest.fixture
def box() -> Iterator[Sandbox]:
    with private_sandbox() as box:
        yield box


def value(bazel: Bazel) -> str:
    bazel.build("//:app")
    return bazel.printed_by("app")


def test_registered_toolchains(box: Sandbox) -> None:
    with Bazel(box, "7", "my project") as bazel:
        write_workspace(bazel)
        env = bazel.path_with_bazel()
        said = box.succeed([box.program, "bazel-init"], cwd=bazel.folder, env=env, timeout=900)
        assert "by external/clang/bin/clang goes through" in said, said
        assert not box.counts()
        assert value(bazel) == "0 0 0"
        assert box.counts() == {"miss": STEPS}

        bazel.write({".ccshim.conf": rule(1)})
        result = bazel.run("build", "//:app")
        assert result.exit != 0 and "build again" in result.stderr
        assert value(bazel) == "1 1 1"


@pytest.mark.long
def test_second_checkout_hits_on_every_step(box: Sandbox) -> None:
    products = []
    for folder, outcome in (("first", "miss"), ("far/second", "hit")):
        with Bazel(box, "7", folder) as bazel:
            write_workspace(bazel)
            bazel.init()
            assert value(bazel) == "0 0 0"
            assert box.counts() == {outcome: STEPS}, box.why()
            products.append(bazel.products())
            bazel.clean("--expunge")
    assert products[0] == products[1]


@pytest.mark.long
@pytest.mark.parametrize("rules", ["", rule(1)])
@pytest.mark.parametrize("is_registered", [False, True])
def test_another_users_checkout_hits_in_bazels_cache(
    box: Sandbox, is_registered: bool, rules: str
) -> None:
    for folder, runner in (("first", "linux-sandbox"), ("far/second", "disk cache hit")):
        with Bazel(box, "7", folder) as bazel:
            write_workspace(bazel) if is_registered else bazel.write(project.FILES)
            bazel.write({".ccshim.conf": rules})
            home = box.root / "homes" / folder
            env = {"HOME": str(home), "CCSHIM_DIR": f"{home}/cache", "CCSHIM_LOG": f"{home}/log"}
            bazel.init(env=env)
            assert set(processes(bazel.build(f"--disk_cache={box.root}/disk", "//:app"))) == {
                runner
            }
            assert set(bazel.printed_by("app").split()) == {"1" if rules else "0"}


@pytest.mark.long
def test_team_with_a_remote_cache_keeps_the_keys_that_it_had(box: Sandbox) -> None:
    with Bazel(box, "7", "project") as bazel:
        bazel.write(project.FILES | {".bazelrc": "build:team --remote_cache=unix:absent\n"})
        bazel.build(f"--disk_cache={box.root}/disk", "//:app")
        bazel.init()
        bazel.clean()
        said = bazel.build(f"--disk_cache={box.root}/disk", "//:app")
        assert set(processes(said)) == {"disk cache hit"}


@pytest.mark.long
def test_check_says_when_ccshim_is_not_in_front(box: Sandbox) -> None:
    with Bazel(box, "7", "project") as bazel:
        write_workspace(bazel)
        options = {"cwd": bazel.folder, "env": bazel.path_with_bazel(), "timeout": 900}
        assert "NOT WORKING" in box.succeed([box.program, "bazel-init", "--wrappers"], **options)
        result = box.ccshim("doctor", **options)
        assert result.exit == 1 and "does not go through ccshim" in result.stdout
        bazel.init()
        assert "bin/clang goes through ccshim" in box.ccshim("doctor", **options).stdout


@pytest.mark.long
def test_workspace_of_the_first_release(box: Sandbox, first_release: Path) -> None:
    program = box.work / "ccshim"
    box.symlink("ccshim", first_release)
    with Bazel(box, "4", "project") as bazel:
        bazel.write(project.FILES | {".ccshim.conf": rule(1)})
        box.succeed([program, "bazel-init"], cwd=bazel.folder)
        assert value(bazel) == "1 1"
        program.unlink()
        box.symlink("ccshim", box.program)
        bazel.write({".ccshim.conf": rule(2)})
        assert [value(bazel), value(bazel)] == ["2 2", "2 2"]
        bazel.init()
        bazel.write({".ccshim.conf": rule(3)})
        assert value(bazel) == "3 3"


@pytest.mark.long
def test_bazel_9_in_a_workspace_whose_path_is_not_ascii(box: Sandbox) -> None:
    """Without a Latin-1 locale, Bazel 7 itself refuses one."""
    with Bazel(box, "9", "café") as bazel:
        bazel.write({"MODULE.bazel": "", "a.c": "", "rules.bzl": OBJECT})
        bazel.write({"BUILD": 'load(":rules.bzl", "object")\nobject(name = "a", src = "a.c")'})
        bazel.init()
        bazel.build("//:a")
        assert box.counts() == {"miss": 1}
