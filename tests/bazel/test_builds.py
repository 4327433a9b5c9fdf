"""Builds after bazel-init. Each version of Bazel keeps one server and workspace for all of them."""

import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from bazel.project import FILES, STEPS, rule
from bazel.runner import SEVEN_IS_LONG, VERSIONS, Bazel, private_sandbox, processes, read_log
from support.machine import tool

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("seccomp")]

SECRET = "remote_header = x-key=opensesame\n"
USER_FILE = "../home/.config/ccshim/ccshim.conf"


@pytest.fixture(scope="module", params=VERSIONS)
def server(request: pytest.FixtureRequest) -> Iterator[Bazel]:
    # Bazel 4 refuses a workspace whose path has a space.
    folder = "project" if request.param == "4" else "my project #1"
    with private_sandbox() as box, Bazel(box, request.param, folder) as bazel:
        box.cache = box.root / "my cache"
        box.env["CCSHIM_DIR"] = str(box.cache)
        yield bazel


@pytest.fixture
def bazel(server: Bazel) -> Bazel:
    """The workspace as it was checked out, with no cache and no outputs."""
    box = server.box
    for folder in (box.cache, box.home / ".config", box.root / "disk"):
        shutil.rmtree(folder, ignore_errors=True)
    server.empty_workspace()
    server.write(FILES)
    server.clean_before_next_run()
    return server


def value_after_build(bazel: Bazel) -> str:
    bazel.build(f"--disk_cache={bazel.box.root}/disk", "//:app")
    return bazel.printed_by("app")


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.long)])
def test_flags_and_outputs_are_the_bare_compilers(bazel: Bazel, compiler: str) -> None:
    env = {"CC": tool(compiler)}
    bazel.build("-c", "dbg", "//...", env=env)
    flags, products = bazel.toolchain_flags(), bazel.products()
    bazel.init(env=env)
    said = bazel.build("-c", "dbg", "//...")
    assert set(processes(said)) == {"linux-sandbox"}
    assert "ccshim" not in said
    assert bazel.toolchain_flags() == flags
    assert bazel.products() == products
    steps = bazel.box.counts()
    assert list(steps) == ["miss"]

    bazel.clean()
    bazel.build("-c", "dbg", "//...")
    assert bazel.box.counts() == {"hit": steps["miss"]}
    assert bazel.products() == products
    assert processes(bazel.build("-c", "dbg", "//...")) == {}


def test_edited_rules_reach_the_next_build(bazel: Bazel) -> None:
    bazel.init()
    assert value_after_build(bazel) == "0 0"
    assert bazel.box.counts() == {"miss": STEPS}
    bazel.box.write(USER_FILE, rule(1))
    assert value_after_build(bazel) == "1 1"
    bazel.write({".ccshim.conf": rule(2)})
    assert value_after_build(bazel) == "2 2"
    assert processes(bazel.build("//:app")) == {}
    bazel.write({".ccshim.conf": "max_size = 5G\n"})
    assert value_after_build(bazel) == "1 1"
    assert bazel.box.counts() == {"hit": STEPS}


@SEVEN_IS_LONG
def test_replaced_compiler_reaches_the_next_build(bazel: Bazel) -> None:
    box = bazel.box
    box.script("bin/gcc", f'exec {tool("gcc")} -B{box.work}/passes/ "$@"')
    cc1 = box.prepare("gcc -print-prog-name=cc1")
    box.script("passes/cc1", f'exec {cc1} -DV=1 "$@"')
    bazel.init(env={"CC": f"{box.work}/bin/gcc"})
    assert value_after_build(bazel) == "1 1"
    box.script("passes/cc1", f'exec {cc1} -DV=2 "$@"')
    assert value_after_build(bazel) == "2 2"


@SEVEN_IS_LONG
def test_replaced_or_removed_ccshim_reaches_the_next_build(bazel: Bazel) -> None:
    box = bazel.box
    program = Path(shutil.copy(box.program, box.work / "ccshim"))
    bazel.write({".ccshim.conf": rule(1)})
    box.succeed([program, "bazel-init", "--no-check", bazel.workspace])
    assert value_after_build(bazel) == "1 1"
    upgraded = program.read_bytes() + b"\0"
    program.unlink()
    box.write("ccshim", upgraded, 0o755)
    assert value_after_build(bazel) == "1 1"
    assert box.counts() == {"hit": STEPS}
    program.unlink()
    assert value_after_build(bazel) == "0 0"


@SEVEN_IS_LONG
def test_builds_go_on_without_a_writable_cache(bazel: Bazel) -> None:
    box = bazel.box
    log = box.root / "logs/calls.jsonl"
    log.parent.mkdir()
    bazel.init(env={"CCSHIM_LOG": str(log)})
    shutil.rmtree(box.cache)
    box.cache.write_text("no folder")
    try:
        assert bazel.run("build", "//:app").exit == 0
    finally:
        box.cache.unlink()
    assert [call["reason"] for call in read_log(log)] == ["cache_unwritable"] * STEPS
    assert bazel.printed_by("app") == "0 0"
    # The status command makes the folder again.
    bazel.build("//:value.h")
    bazel.clean()
    bazel.build("//:app")
    assert box.counts() == {"miss": STEPS}


@SEVEN_IS_LONG
def test_status_command_of_the_users_keeps_working(bazel: Bazel) -> None:
    bazel.box.script(f"{bazel.folder}/tools/stamp.sh", 'echo "STABLE_WHO $*"')
    bazel.write({".bazelrc": "build --workspace_status_command='tools/stamp.sh \"a  b\"'"})
    bazel.init()
    bazel.build("//:value")
    (status,) = bazel.output_base.glob("execroot/*/bazel-out/stable-status.txt")
    assert "STABLE_WHO a  b\n" in status.read_text()
    bazel.box.script(f"{bazel.folder}/tools/stamp.sh", "exit 3")
    assert bazel.run("build", "//:value").exit != 0


@SEVEN_IS_LONG
def test_file_with_a_secret_is_no_input(bazel: Bazel) -> None:
    bazel.box.write(USER_FILE, SECRET + rule(1))
    bazel.write({"BUILD": FILES["BUILD"] + 'filegroup(name = "all_files", srcs = glob(["**"]))'})
    bazel.init()
    assert value_after_build(bazel) == "1 1"
    inputs = list(bazel.output_base.glob("external/local_config_cc/extra_tools/ccshim/*"))
    assert any(path.exists() for path in inputs)
    assert not any(path.exists() and b"opensesame" in path.read_bytes() for path in inputs)
    assert ".ccshim" not in bazel.build("--show_result=100", "//:all_files")

    # This build may file the new rule's results under the old key, which must never come back.
    bazel.box.write(USER_FILE, SECRET + rule(2))
    bazel.write({"value.h": "int value(void); /* edited */\n"})
    result = bazel.run("build", f"--disk_cache={bazel.box.root}/disk", "//:app")
    assert result.exit != 0 and "build again" in result.stderr
    bazel.box.write(USER_FILE, SECRET + rule(1))
    bazel.init()
    assert value_after_build(bazel) == "1 1"


@SEVEN_IS_LONG
def test_drop_in_as_cc_finds_the_bare_compilers_flags(bazel: Bazel) -> None:
    """With no bazel-init, the probes go through ccshim itself: past its rules, and its cache."""
    box = bazel.box
    bazel.build("--nobuild", "//:app")
    expected = bazel.toolchain_flags()
    box.write("links/ccshim.conf", "[rule r]\ndrop = -Wthread-safety -fuse-ld=*\nlossy = no\n")
    box.symlink("links/gcc", box.program)
    for attempt in ("cold", "warm"):
        # Bazel probes again when this variable changes.
        env = {"CC": f"{box.work}/links/gcc", "CCSHIM_DIR": str(box.cache), "TEMP": attempt}
        bazel.build("--nobuild", "//:app", env=env)
        folder = str(Path(tool("gcc")).parent)
        assert [f.replace(f"{box.work}/links", folder) for f in bazel.toolchain_flags()] == expected
        assert box.counts()


@SEVEN_IS_LONG
def test_teammate_without_bazel_init_builds_bare(bazel: Bazel) -> None:
    bazel.init()
    shutil.rmtree(bazel.workspace / ".ccshim")
    bazel.build("//:value")
    assert bazel.box.counts() == {}


def test_cache_and_settings_under_tmp(bazel: Bazel) -> None:
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        env = {"CCSHIM_DIR": f"{folder}/cache", "CCSHIM_CONFIG": f"{folder}/rules.conf"}
        Path(env["CCSHIM_CONFIG"]).write_text(rule(4))
        bazel.init(env=env)
        assert value_after_build(bazel) == "4 4"
        assert bazel.box.counts(env=env) == {"miss": STEPS}


@SEVEN_IS_LONG
def test_sandboxes_share_one_memory_budget(bazel: Bazel) -> None:
    box = bazel.box
    # It fails if another compile is running.
    busy = shlex.quote(f"{box.cache}/busy")
    alone = f"mkdir {busy} || exit; sleep 0.4; rmdir {busy}"
    box.script("bin/gcc", f'case "$*" in *-MD*) {alone} ;; esac; exec {tool("gcc")} "$@"')
    bazel.init(env={"CC": f"{box.work}/bin/gcc", "CCSHIM_MEMORY": "1M"})
    bazel.build("--jobs=8", "--local_cpu_resources=8", "//:value", "//:tool")
    assert sum(box.counts().values()) == 3


@pytest.mark.long
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_split_dwarf_in_a_second_workspace(bazel: Bazel, compiler: str) -> None:
    box, env = bazel.box, {"CC": tool(compiler)}
    # The toolchain that Bazel 4 configures ignores --fission, and keeps no .dwo file.
    flag = "--copt=-gsplit-dwarf" if bazel.version == "4" else "--copt=-g"
    arguments = ("-c", "dbg", "--fission=yes", flag, "//:app")
    bazel.init(env=env)
    bazel.build(*arguments)
    assert box.counts() == {"miss": STEPS}
    assert bazel.version == "4" or bazel.outputs("_objs/app/*.dwo")
    with Bazel(box, bazel.version, f"second-{compiler}") as other:
        other.write(FILES)
        other.init(env=env)
        other.build(*arguments)
        assert box.counts() == {"hit": STEPS}, box.why()
        assert other.products() == bazel.products()
