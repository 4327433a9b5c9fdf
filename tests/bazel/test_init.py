"""What bazel-init writes and takes back. These run its scripts as Bazel would, without Bazel."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest

from bazel.scripts import (
    LINE,
    USER_FILE,
    action,
    compiler,
    defines,
    init,
    option,
    options,
    snapshot,
    start_build,
    value,
)
from support.machine import tool
from support.sandbox import Result, Sandbox

SECRET = "opensesame"


@pytest.fixture(autouse=True)
def workspace(box: Sandbox) -> None:
    box.write("ws/WORKSPACE", "")
    box.write("sandbox/v.c", "V\n")


@pytest.mark.parametrize(
    "before",
    [None, "", "build -s\n", "build -s", "build -s\r\n", "a\r\nb", "build \\\n", "build \\"],
)
def test_one_line_is_added_once_and_undone_to_the_byte(box: Sandbox, before: str | None) -> None:
    if before is not None:
        box.write("ws/.bazelrc", before, 0o640)
    original = snapshot(box.work)
    assert LINE in init(box).stdout
    text = box.read("ws/.bazelrc").decode()
    assert text.startswith(before or "")
    assert text.replace("\\\n", "").splitlines()[-1] == LINE
    assert text.endswith("\r\n") == ("\r" in (before or ""))
    written = snapshot(box.work)
    assert "already" in init(box).stdout
    assert snapshot(box.work) == written
    init(box, "--undo")
    assert snapshot(box.work) == original
    assert "Nothing to undo" in init(box, "--undo").stdout


def test_linked_bazelrc_stays_a_link(box: Sandbox) -> None:
    box.write("shared.rc", "build -s\n")
    box.symlink("ws/.bazelrc", "../shared.rc")
    original = snapshot(box.work)
    init(box)
    assert box.read("shared.rc").decode() == f"build -s\n{LINE}\n"
    init(box, "--undo")
    assert snapshot(box.work) == original


def test_undo_keeps_what_is_the_users(box: Sandbox) -> None:
    box.write("ws/.bazelrc", "build -s")
    init(box)
    box.write("ws/.bazelrc", box.read("ws/.bazelrc") + b"test -s\n")
    box.write("ws/.ccshim/notes", "mine")
    box.write("ws/.ccshim/ccshim.conf", box.read("ws/.ccshim/ccshim.conf") + b"mend = off\n")
    assert "your own files" in init(box, "--undo").stdout
    assert box.read("ws/.bazelrc") == b"build -s\ntest -s\n"
    assert sorted(os.listdir(box.work / "ws/.ccshim")) == [".gitignore", "ccshim.conf", "notes"]
    init(box)
    assert box.read("ws/.ccshim/ccshim.conf").endswith(b"mend = off\n")


def test_only_the_line_is_for_the_team(box: Sandbox) -> None:
    box.prepare("git init -q", cwd="ws")
    init(box, env={"CCSHIM_REMOTE_HEADER": f"key={SECRET}"})
    box.prepare("git add -A", cwd="ws")
    assert box.prepare("git ls-files", cwd="ws").split() == [".bazelrc", "WORKSPACE"]
    assert box.read("ws/.bazelrc").decode() == f"{LINE}\n"

    box.prepare("git checkout-index -a --prefix=../clone/", cwd="ws")
    original = snapshot(box.work / "clone")
    init(box, cwd="clone")
    init(box, "--undo", cwd="clone")
    assert snapshot(box.work / "clone") == original


@pytest.mark.parametrize("mark", ["WORKSPACE.bazel", "MODULE.bazel"])
def test_workspace_is_found_from_below_or_by_name(box: Sandbox, mark: str) -> None:
    box.write(f"other/{mark}", "")
    box.mkdir("other/a/b")
    init(box, cwd="other/a/b")
    assert box.exists("other/.ccshim/ccshim.conf")
    init(box, "other", "--undo", cwd=".")
    assert sorted(os.listdir(box.work / "other")) == [mark, "a"]


@pytest.mark.parametrize(
    ("files", "arguments", "env", "code", "complaint"),
    [
        ({}, "sandbox", {}, 1, "not in a Bazel workspace"),
        ({}, "absent", {}, 1, "absent: No such file"),
        ({}, "ws/WORKSPACE", {}, 1, "Not a directory"),
        ({}, "ws ws", {}, 2, "usage"),
        ({}, "ws --redo", {}, 2, "usage"),
        ({}, "ws", {"CC": "no-such-cc"}, 1, "no-such-cc: not found"),
        ({"ws/.ccshim/ccshim.conf": "mine"}, "ws", {}, 1, "in the way"),
        ({"ws/.ccshim": "mine"}, "ws", {}, 1, "in the way"),
        ({"ws/.bazelrc/file": ""}, "ws", {}, 1, ".bazelrc: Is a directory"),
        ({"ws/.ccshim.conf": "cache = maybe"}, "ws", {}, 1, ".ccshim.conf:1"),
        ({"ws/.ccshim.conf": "[rule r]\nwhy = x"}, "ws", {}, 1, "does nothing"),
        ({"it's/WORKSPACE": ""}, "it's", {}, 1, "quotation mark"),
        ({"fix%2Fit/WORKSPACE": ""}, "fix%2Fit", {}, 1, "rename the folder"),
        ({"café/WORKSPACE": ""}, "café", {}, 1, "ASCII"),
    ],
)
def test_refusal_changes_nothing(
    box: Sandbox, files: dict, arguments: str, env: dict, code: int, complaint: str
) -> None:
    for name, text in files.items():
        box.write(name, text)
    original = snapshot(box.work)
    result = box.ccshim("bazel-init", "--wrappers", *arguments.split(), env=env)
    assert (result.exit, result.stdout) == (code, "")
    assert complaint in result.stderr
    assert snapshot(box.work) == original


@pytest.mark.parametrize("edit", [b"", b"mend = off\n"])
def test_refused_repeat_leaves_the_first_in_force(box: Sandbox, edit: bytes) -> None:
    init(box, env={"CCSHIM_MAX_SIZE": "1G"})
    name = "ws/.ccshim/ccshim.conf"
    box.write(name, edit + box.read(name), 0o600)
    original = snapshot(box.work)
    result = box.ccshim("bazel-init", "--wrappers", "ws", env={"CCSHIM_CC": "no-such-cc"})
    assert (result.exit, result.stdout) == (1, "")
    assert snapshot(box.work) == original


def test_wrappers_folder_is_taken_out_of_a_link_uncounted(box: Sandbox) -> None:
    init(box)
    box.write("sandbox/m.c", "int main(void) { return 0; }\n")
    assert action(box, "-c", "m.c").exit == 0
    folder = os.path.dirname(option(box, "--repo_env=CC="))
    result = action(box, f"-B{folder}", "m.o", "-o", "m", "-v")
    assert (result.exit, folder in result.stderr) == (0, False)
    assert box.stats()["mended"] == 0


@pytest.mark.parametrize("name", ["a #1", "it's $x", 'a "b" ;c'])
def test_marks_in_a_variable_stay_text(box: Sandbox, name: str) -> None:
    log = box.work / f"{name}.jsonl"
    init(box, env={"CCSHIM_LOG": str(log)})
    assert start_build(box).stderr == ""
    assert action(box, "-E", "v.c").stderr == ""
    assert log.exists()


def test_a_variable_that_cancels_a_files_setting_is_kept(box: Sandbox) -> None:
    box.write(USER_FILE, f"log = {box.work}/unwanted\n")
    init(box, env={"CCSHIM_LOG": "none"})
    assert start_build(box).exit == action(box, "-E", "v.c").exit == 0
    assert not box.exists("unwanted")


def test_bazel_is_not_given_a_folder_that_it_may_fail_on(box: Sandbox) -> None:
    result = init(box, env={"CCSHIM_DIR": f"{box.root}/caché"})
    assert "ASCII" in result.stdout + result.stderr
    assert not [value for _, value in options(box) if "writable_path" in value]


def test_wrapper_may_be_called_by_another_path(box: Sandbox) -> None:
    program = shutil.copy(box.program, box.work / "ccshim")
    box.succeed([program, "bazel-init", "--no-check", "--wrappers", "ws"])
    # With ccshim gone, a wrapper that ran itself would loop rather than multiply.
    os.unlink(program)
    box.symlink("sandbox/cc", option(box, "--repo_env=CC="))
    assert box.succeed(["./cc", "-E", "-P", "v.c"], cwd="sandbox", timeout=20).strip() == "V"


def test_actions_get_the_settings_in_force(box: Sandbox) -> None:
    properties = "remote_default_exec_properties"
    box.write(USER_FILE, f"max_size = 1G\nrelocate = on\n{properties} = a=1\n{properties} = b=2\n")
    box.write("ws/.ccshim.conf", "max_size = 2G\nkey_env = X\n")
    box.write("ws/named.conf", "key_env = Y\nignore_env = Z\n")
    env = {"CCSHIM_CONFIG": "named.conf", "CCSHIM_IGNORE_ENV": "W", "CCSHIM_LOG": "../calls"}
    env |= {"CCSHIM_REMOTE_HEADER": "a=1\nb=2"}
    init(box, env=env)

    def values(**how: object) -> list[str]:
        lines = box.succeed([box.program, "config"], **how).splitlines()
        return [line.rpartition(" (")[0].strip() for line in lines]

    inside = values(env={"CCSHIM_CONFIG": "ws/.ccshim/in-force.conf", "HOME": ""})
    assert inside == values(env=env, cwd="ws")
    assert action(box, "-DV=", "-c", "v.c").exit == 0
    assert json.loads(box.read("calls"))["source"] == "v.c"


@pytest.mark.parametrize("name", [USER_FILE, "ws/.ccshim.conf", ".ccshim.conf", "named.conf"])
def test_rules_are_read_where_they_are(box: Sandbox, name: str) -> None:
    box.write("named.conf", "")
    init(box, env={"CCSHIM_CONFIG": "../named.conf"})
    assert value(box) == "V"
    box.write(name, defines(1))
    assert value(box) == "1"
    watched = (box.work / "ws/.ccshim").glob("toolchain-*/inputs/*")
    assert (box.work / name).resolve() in [path.resolve() for path in watched]
    box.write(name, "nonsense\n" + defines(2))
    assert value(box) == "2"
    assert ".conf:1: expected" in action(box, "-E", "v.c").stderr


def test_paths_in_rules_keep_their_meaning(box: Sandbox) -> None:
    box.write("sandbox/lib/v.c", "V\n")
    box.script("../home/.config/ccshim/my cc", f'exec {tool("gcc")} -DV=7 "$@"')
    box.write(USER_FILE, f'[rule r]\nsource = {box.work}/ws/lib/*\nuse = "./my cc"\n')
    init(box)
    assert (value(box), value(box, "lib/v.c")) == ("V", "7")


@pytest.mark.parametrize("pattern", ["ws/", "./ws/lib", "../work/ws/lib/*"])
def test_source_from_above_the_workspace_keeps_its_meaning(box: Sandbox, pattern: str) -> None:
    box.write("sandbox/lib/v.c", "V\n")
    box.write(".ccshim.conf", defines(1, f"source = {pattern}\n"))
    init(box)
    assert (value(box), value(box, "lib/v.c")) == ("1" if pattern == "ws/" else "V", "1")


def test_edits_to_ccshim_conf_apply_and_survive(box: Sandbox) -> None:
    name = "ws/.ccshim/ccshim.conf"
    init(box)
    box.write(name, box.read(name).decode() + defines(3))
    assert value(box) == "3"
    edited = b"mend = off\n" + box.read(name)
    box.write(name, edited)
    assert value(box) == "V"
    assert "ccshim.conf.edited-1" in init(box).stdout
    assert box.read(f"{name}.edited-1") == edited
    assert value(box) == "3"
    box.remove(name)
    assert action(box, "-E", "-P", "v.c") == Result(0, "V\n", "")


@pytest.mark.parametrize("source", ["variable", "file"])
def test_secret_reaches_only_private_files(box: Sandbox, source: str) -> None:
    header = f"x-key={SECRET}"
    box.write(USER_FILE, f"remote_header = {header}\n" if source == "file" else "")
    result = init(box, env={"CCSHIM_REMOTE_HEADER": header * (source == "variable")}, umask=0)
    assert SECRET not in result.stdout + result.stderr
    files = [path for path in (box.work / "ws").rglob("*") if path.is_file()]
    holders = [p for p in files if p.stat().st_size < 1e5 and SECRET.encode() in p.read_bytes()]
    assert "in-force.conf" in [path.name for path in holders]
    assert {stat.S_IMODE(path.lstat().st_mode) for path in holders} == {0o600}


def test_project_that_names_a_server_still_gets_no_credentials(box: Sandbox) -> None:
    box.write(USER_FILE, f"remote_header = x-key={SECRET}\n")
    box.write("ws/.ccshim.conf", f"remote = unix:{box.root}/absent\n")
    init(box)
    box.ccshim("agent", "stop")
    assert SECRET.encode() not in box.read("ws/.ccshim/in-force.conf")


def fails_once(box: Sandbox, cause: str, root: str = "ws") -> None:
    result = start_build(box, root=root)
    assert result.exit == 1 and cause in result.stderr and "build again" in result.stderr
    assert start_build(box, root=root).exit == 0


def test_build_that_began_with_another_compiler_fails_and_is_mended(box: Sandbox) -> None:
    init(box)
    first = option(box, "--repo_env=CC=")
    box.write(
        "ws/.bazelrc", f"build --repo_env=CC=clang --workspace_status_command='echo K v'\n{LINE}\n"
    )
    fails_once(box, "the compiler has changed")
    assert compiler(box) == tool("clang")
    assert os.access(first, os.X_OK)
    assert start_build(box) == Result(0, "K v\n", "")


@pytest.mark.parametrize("bazelrc", ["", "build --action_env=CC\n"])
@pytest.mark.parametrize("name", ["CC", "CCSHIM_CC"])
def test_variable_that_asks_for_another_compiler(box: Sandbox, name: str, bazelrc: str) -> None:
    box.write("ws/.bazelrc", bazelrc)
    init(box)
    assert start_build(box, env={name: tool("gcc")}) == Result(0, "", "")
    result = start_build(box, env={name: "clang"})
    assert result.exit == 1 and f"`{name}=clang ccshim bazel-init`" in result.stderr
    assert start_build(box) == Result(0, "", "")
    init(box, env={name: "clang"})
    assert start_build(box, env={name: "clang"}) == Result(0, "", "")


def test_variable_that_an_rc_file_overrides_fails_nothing(box: Sandbox) -> None:
    box.write("ws/.bazelrc", "build --action_env=CC=clang\n")
    init(box, env={"CCSHIM_CC": "gcc"})
    assert start_build(box, env={"CC": "clang"}).exit == 0
    assert action(box, "-E", "v.c", cc="clang").exit == 0


def test_action_that_is_meant_for_another_compiler_fails(box: Sandbox) -> None:
    init(box)
    for cc in ("gcc", option(box, "--repo_env=CC="), "gcc -m64"):
        assert action(box, "-E", "v.c", cc=cc).exit == 0
    assert "`CC=clang ccshim bazel-init`" in action(box, "-E", "v.c", cc="clang").stderr
    box.write("ws/.ccshim.conf", "cc = clang\n")
    result = action(box, "-E", "v.c")
    assert (result.exit, result.stdout) == (1, "") and "`ccshim bazel-init`" in result.stderr


def test_compiler_that_is_not_installed_fails_the_build(box: Sandbox) -> None:
    init(box)
    box.write("ws/.ccshim.conf", "cc = no-such-cc\n")
    result = start_build(box)
    assert result.exit == 1 and "no-such-cc: not found" in result.stderr


def test_link_that_leads_to_another_clang(box: Sandbox) -> None:
    for name in ("clang-1", "clang-2"):
        box.script(f"bin/{name}", f'exec {tool("gcc")} -DV={name} "$@"')
    box.symlink("bin/clang", "clang-1")
    init(box, env={"CC": f"{box.work}/bin/clang"})
    box.remove("bin/clang")
    box.symlink("bin/clang", "clang-2")
    fails_once(box, "the compiler has changed")


def watched(box: Sandbox) -> list[Path]:
    folder = option(box, "--repo_env=CC=").removesuffix(compiler(box))
    return [path.resolve() for path in Path(folder).glob("inputs/*")]


@pytest.mark.parametrize("name", ["remote_header", "Remote-Header", "remote_heder"])
def test_file_is_watched_only_while_it_has_no_secret(box: Sandbox, name: str) -> None:
    path = box.write(USER_FILE, defines(1)).resolve()
    init(box)
    secret = f"{name} = key={SECRET}\n"
    box.write(USER_FILE, secret + defines(2))
    assert start_build(box).exit == 0
    assert path not in [p.resolve() for p in box.work.glob("ws/.ccshim/toolchain-*/inputs/*")]

    box.write(USER_FILE, f"max_size = 1G\n{secret}{defines(2)}")
    assert (value(box), start_build(box).exit) == ("2", 0)
    box.write(USER_FILE, secret + defines(3))
    assert action(box, "-E", "v.c").exit == 1
    fails_once(box, "a settings file")
    box.write(USER_FILE, defines(4))
    fails_once(box, "a settings file")
    assert (value(box), path in watched(box)) == ("4", True)


def test_file_that_loses_its_secret_is_watched_again(box: Sandbox) -> None:
    path = box.write(USER_FILE, "").resolve()
    init(box)
    for text in (f"remote_header = key={SECRET}\n", ""):
        box.write(USER_FILE, text)
        assert start_build(box).exit == 0
        assert (path in watched(box)) == (not text)


@pytest.mark.parametrize("flag", ["--remote_executor=x", "--modify_execution_info=A=+b"])
def test_no_file_is_watched_where_inputs_may_be_uploaded(box: Sandbox, flag: str) -> None:
    box.write("ws/.bazelrc", f"build:far {flag}\n")
    init(box)
    assert not [path for path in watched(box) if path.name.endswith("ccshim.conf")]
    assert not [o for _, o in options(box) if "modify_execution_info" in o]
    box.write(USER_FILE, defines(1))
    fails_once(box, "a settings file")
    assert value(box) == "1"


def test_upgrade_of_the_systems_packages_is_watched(box: Sandbox) -> None:
    tool("dpkg")
    init(box)
    assert Path("/var/lib/dpkg/status") in watched(box)


def test_scripts_that_ignore_ccshims_status_still_fail_a_stale_build(box: Sandbox) -> None:
    """The first release wrote such scripts, and their calls had no compiler."""
    init(box)
    status = f'"{box.program}" bazel-init --for-build "$PWD"\nexec sh .ccshim/users-status "$@"'
    box.script("ws/.ccshim/status", status)
    box.write("ws/.ccshim/users-status", "")
    box.write("ws/.ccshim.conf", "cc = clang\n")
    (toolchain,) = box.work.glob("ws/.ccshim/toolchain-*")
    call = ["bazel-init", "--for-action", str(toolchain.parent), toolchain.name]
    assert "cc = clang" in Path(box.succeed([box.program, *call]).strip()).read_text()
    fails_once(box, "the compiler has changed")


def test_moved_workspace_and_removed_cache_are_mended(box: Sandbox) -> None:
    init(box)
    shutil.rmtree(box.cache)
    assert not [o for _, o in options(box) if "writable" in o]
    (box.work / "ws").rename(box.work / "moved")
    fails_once(box, "moved or copied", root="moved")
    assert option(box, "--repo_env=CC=", root="moved").startswith(f"{box.work}/moved/")
    assert option(box, "--sandbox_writable_path=", root="moved") == str(box.cache)


@pytest.mark.parametrize("change", ["move", "copy"])
@pytest.mark.parametrize("setting", ["", "cc = clang\n"])
def test_probe_mends_a_workspace_that_borrows_a_wrapper(
    box: Sandbox, change: str, setting: str
) -> None:
    box.write("ws/.ccshim.conf", defines(1))
    init(box)
    shutil.copytree(box.work / "ws", box.work / "new", symlinks=True)
    wrapper = option(box, "--repo_env=CC=")
    if change == "move":
        shutil.rmtree(box.work / "ws")
        spare = options(box, "new/.ccshim/spare.bazelrc")
        (wrapper,) = (o.partition("=CC=")[2] for _, o in spare if "=CC=" in o)
    box.write("new/.ccshim.conf", setting + defines(2))
    box.write("base/DO_NOT_BUILD_HERE", str(box.work / "new"))
    box.mkdir("base/external/local_config_cc")
    box.succeed([wrapper, "--version"], cwd="base/external/local_config_cc")
    result = box.run([wrapper, "-E", "-P", "../sandbox/v.c"], cwd="base")
    if setting:
        assert result.exit == 1
        fails_once(box, "the compiler has changed", root="new")
    else:
        assert (result, start_build(box, root="new")) == (Result(0, "2\n", ""), Result(0, "", ""))


def test_damaged_record_fails_no_build_until_an_edit(box: Sandbox) -> None:
    box.write("ws/.ccshim.conf", defines(1))
    init(box)
    box.write("ws/.ccshim/record", b"\x09")
    result = start_build(box)
    assert result.exit == 0
    assert "run `ccshim bazel-init`" in result.stderr
    assert value(box) == "1"
    box.write("ws/.ccshim.conf", defines(2))
    assert (action(box, "-E", "v.c").exit, start_build(box).exit) == (1, 1)
    init(box)
    assert start_build(box).stderr == ""
