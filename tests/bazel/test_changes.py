"""After each change, the very next build is right, or fails and says what mends it."""

import re
import shutil
from collections.abc import Iterator

import pytest

from bazel.project import FILES, STEPS, rule
from bazel.runner import Bazel, private_sandbox, processes
from bazel.scripts import USER_FILE
from support.machine import tool
from support.servers import Server

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("seccomp")]

SECRET = "remote_header = x-key=opensesame\n"
WHICH = "int value(void) {\n#ifdef __clang__\nreturn 2;\n#else\nreturn 1;\n#endif\n}\n"


@pytest.fixture(scope="module", params=["4", pytest.param("7", marks=pytest.mark.long)])
def server(request: pytest.FixtureRequest) -> Iterator[Bazel]:
    with private_sandbox() as box, Bazel(box, request.param, "project") as bazel:
        bazel.add_options([f"--disk_cache={box.root}/disk"])
        yield bazel


@pytest.fixture
def bazel(server: Bazel) -> Bazel:
    shutil.rmtree(server.box.home / ".config", ignore_errors=True)
    server.empty_workspace()
    server.write(FILES)
    return server


def value(bazel: Bazel, *arguments: str, env: dict[str, str] | None = None) -> str:
    bazel.build(*arguments, "//:app", env=env)
    return bazel.printed_by("app")


def follow_advice(bazel: Bazel, *arguments: str, env: dict[str, str] | None = None) -> None:
    """A build fails. If it names a command to run, that is run."""
    result = bazel.run("build", *arguments, "//:app", env=env)
    assert result.exit != 0, result.stderr
    advice = re.search(r"ccshim: .*?(?:run `(.*?)`, and )?build again", result.stderr)
    assert advice, result.stderr
    if advice[1]:
        command = advice[1].replace("ccshim ", f"{bazel.box.program} ")
        bazel.box.succeed(["sh", "-c", command], cwd=bazel.folder)


@pytest.mark.parametrize(
    ("files", "arguments", "env"),
    [
        ({}, [], {"CC": "clang"}),
        pytest.param({}, ["--action_env=CC=clang"], {}, marks=pytest.mark.long),
        pytest.param({"my.rc": "build --repo_env=CC=clang\n"}, [], {}, marks=pytest.mark.long),
    ],
    ids=["variable", "action_env", "rc"],
)
def test_another_compiler(bazel: Bazel, files: dict, arguments: list, env: dict) -> None:
    tool("clang")
    bazel.write({"value.c": WHICH, ".bazelrc": "try-import %workspace%/my.rc\n"})
    bazel.init()
    assert value(bazel) == "1 0"
    bazel.write(files)
    assert value(bazel, *arguments, "--disk_cache=", env=env) == "2 0"
    assert sum(bazel.box.counts().values()) == STEPS


@pytest.mark.long
def test_another_compiler_in_the_settings(bazel: Bazel) -> None:
    tool("clang")
    bazel.write({"value.c": WHICH})
    bazel.init()
    assert value(bazel) == "1 0"
    bazel.write({".ccshim.conf": "cc = clang\n"})
    follow_advice(bazel)
    assert value(bazel) == "2 0"


@pytest.mark.long
@pytest.mark.parametrize("change", ["move", "copy"])
def test_moved_or_copied_workspace_builds_by_its_own_rules(bazel: Bazel, change: str) -> None:
    box = bazel.box
    bazel.write({".ccshim.conf": rule(1)})
    bazel.init()
    assert value(bazel) == "1 1"
    with Bazel(box, bazel.version, change) as other:
        other.add_options([f"--disk_cache={box.root}/disk"])
        shutil.copytree(bazel.workspace, other.workspace, symlinks=True)
        if change == "move":
            bazel.empty_workspace()
        # Neither case may find the other's results in the disk cache.
        number = 4 if change == "move" else 5
        other.write({".ccshim.conf": rule(number)})
        assert [value(other), value(other)] == [f"{number} {number}"] * 2
        assert sum(box.counts().values()) == STEPS
        assert processes(other.build("//:app")) == {}
    if change == "copy":
        assert value(bazel) == "1 1"


@pytest.mark.long
def test_copy_that_is_built_in_the_originals_output_base(bazel: Bazel) -> None:
    bazel.write({".ccshim.conf": rule(1)})
    bazel.init()
    assert value(bazel) == "1 1"
    original = bazel.folder
    shutil.copytree(bazel.workspace, bazel.box.work / "twin", symlinks=True)
    bazel.box.write("twin/.ccshim.conf", rule(2))
    try:
        bazel.folder = "twin"
        follow_advice(bazel)
        assert value(bazel) == "2 2"
    finally:
        bazel.folder = original


@pytest.mark.long
@pytest.mark.parametrize("place", ["command", "rc"])
def test_file_that_gains_a_secret_is_not_uploaded(bazel: Bazel, place: str) -> None:
    box = bazel.box
    with Server("bazel", box.root / f"worker-{place}") as worker:
        remote = [f"--remote_executor={worker.address}", "--spawn_strategy=remote,linux-sandbox"]
        if place == "rc":
            bazel.write({".bazelrc": f"build:far {' '.join(remote)}\n"})
            remote = ["--config=far"]
        box.write(USER_FILE, rule(3))
        bazel.init()
        assert value(bazel) == "3 3"
        box.write(USER_FILE, SECRET + rule(3))
        bazel.write({"value.h": f"int value(void); /* {place} */\n"})
        said = bazel.build(*remote, "--disk_cache=", "//:app")
        assert ("remote" in processes(said)) == (place == "rc")
        # A worker has no ccshim, and so no rules.
        assert bazel.printed_by("app").split()[0] == ("0" if place == "rc" else "3")
    inputs = bazel.output_base.glob("external/local_config_cc/extra_tools/ccshim/*")
    files = [path for path in (*worker.folder.rglob("*"), *inputs) if path.is_file()]
    assert files
    assert not [path for path in files if b"opensesame" in path.read_bytes()]
