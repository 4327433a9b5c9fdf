"""A key of Bazel's stands for the rules that were applied, and for no others."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from bazel.project import FILES, rule
from bazel.runner import Bazel, private_sandbox, processes
from bazel.toolchains import write_workspace
from support.machine import NOBODY, tool
from support.sandbox import Sandbox
from support.servers import Server

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.usefixtures("seccomp")]

# With this line, only the digest tells Bazel of the rules.
REMOTE = "build:team --remote_cache=unix:absent\n"


@pytest.fixture
def box() -> Iterator[Sandbox]:
    with private_sandbox() as box:
        yield box


def disk(box: Sandbox) -> str:
    return f"--disk_cache={box.root}/disk"


def value(bazel: Bazel, *arguments: str) -> str:
    result = bazel.run("build", disk(bazel.box), *arguments, "//:app")
    assert result.exit == 0, result.stderr[-4000:]
    return bazel.printed_by("app")


def test_another_user_builds_bare_under_bare_keys(box: Sandbox) -> None:
    bazel = Bazel(box, "4", "project")
    bazel.write(FILES | {".bazelrc": REMOTE, ".ccshim.conf": rule(1)})
    box.become(NOBODY)
    init = 'umask 022 && exec "$0" bazel-init --no-check'
    box.succeed(["sh", "-c", init, box.program], cwd=bazel.folder)
    box.become(NOBODY - 1)
    for path in bazel.workspace.glob(".ccshim/*"):
        os.chown(path, NOBODY, NOBODY, follow_symlinks=False)
    with bazel:
        assert value(bazel) == "0 0"
        bazel.clean()
    box.become(NOBODY)
    with bazel:
        assert value(bazel) == "1 1"


def test_build_that_finds_ccshim_gone_stores_nothing_under_its_digest(box: Sandbox) -> None:
    with Bazel(box, "7", "project") as bazel:
        write_workspace(bazel)
        bazel.write({".ccshim.conf": rule(1)})
        program = Path(shutil.copy(box.program, box.work / "ccshim"))
        box.succeed([program, "bazel-init", "--no-check", bazel.workspace])
        program.unlink()
        result = bazel.run("build", disk(box), "--keep_going", "//:app")
        assert result.exit != 0 and "is gone" in result.stderr, result.stderr
        assert value(bazel) == "0 0 0"
        shutil.copy(box.program, program)
        result = bazel.run("build", disk(box), "--keep_going", "//:app")
        assert result.exit != 0 and "build again" in result.stderr, result.stderr
        assert value(bazel) == "1 1 1"
        bazel.write({".ccshim.conf": ""})
        box.succeed([program, "bazel-init", "--no-check", bazel.workspace])
        assert value(bazel) == "0 0 0"


def test_results_of_a_worker_do_not_get_the_digest(box: Sandbox) -> None:
    with Server("bazel", box.root / "worker") as worker, Bazel(box, "4", "project") as bazel:
        far = f"build:far --remote_executor={worker.address} --spawn_strategy=remote,linux-sandbox"
        bazel.write(FILES | {".bazelrc": far, ".ccshim.conf": rule(1)})
        bazel.init()
        assert "remote" in processes(bazel.build("--config=far", "//:app"))
        assert bazel.printed_by("app") == "0 0"
        bazel.build(f"--remote_cache={worker.address}", "//:app")
        assert bazel.printed_by("app") == "1 1"


def test_rules_apply_in_the_hermetic_sandbox(box: Sandbox) -> None:
    shown = [name for name in ("/usr", "/bin", "/lib", "/lib64", "/etc") if os.path.exists(name)]
    options = [f"--sandbox_add_mount_pair={name}" for name in shown]
    with Bazel(box, "7", "project") as bazel:
        bazel.write(FILES | {".bazelrc": REMOTE, ".ccshim.conf": rule(1)})
        bazel.init()
        assert value(bazel, "--experimental_use_hermetic_linux_sandbox", *options) == "1 1"


@pytest.mark.parametrize("is_registered", [False, True])
def test_team_with_a_disk_cache_keeps_its_keys(box: Sandbox, is_registered: bool) -> None:
    with Bazel(box, "7", "project") as bazel:
        write_workspace(bazel) if is_registered else bazel.write(FILES)
        bazel.write({".bazelrc": f"build {disk(box)}\n"})
        bazel.build("//:app")
        bazel.clean()
        bazel.init("--keep-keys")
        assert set(processes(bazel.build("//:app"))) == {"disk cache hit"}
        bazel.write({".ccshim.conf": rule(1)})
        assert "build again" in bazel.run("build", "--keep_going", "//:app").stderr
        assert set(value(bazel).split()) == {"1"}


def test_disk_cache_gives_the_default_toolchain_nothing_stale(box: Sandbox) -> None:
    with Bazel(box, "4", "project") as bazel:
        bazel.write(FILES | {".bazelrc": f"build {disk(box)}\n"})
        box.script("bin/gcc", f'exec {tool("gcc")} -w "$@"')
        bazel.init(env={"CC": f"{box.work}/bin/gcc"})
        assert value(bazel) == "0 0"
        bazel.write({".ccshim.conf": rule(1)})
        assert value(bazel) == "1 1"
        bazel.write({".ccshim.conf": ""})
        box.script("bin/gcc", f'exec {tool("gcc")} -DV=2 "$@"')
        assert value(bazel) == "2 2"
