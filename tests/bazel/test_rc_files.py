"""bazel-init takes from rc files the compiler and the status command that Bazel would."""

import pytest

from bazel.scripts import LINE, action, compiler, init, option, options, snapshot, start_build
from support.machine import tool
from support.sandbox import Result, Sandbox

LLVM = "build:llvm --repo_env=CC=clang\n"
LINUX = "build:linux --repo_env=CC=clang\nbuild:macos --repo_env=CC=clang\n"
PLATFORM = "enable_platform_specific_config"


@pytest.fixture(autouse=True)
def workspace(box: Sandbox) -> None:
    box.write("ws/WORKSPACE", "")
    box.write("sandbox/v.c", "V\n")


@pytest.mark.parametrize(
    ("env", "bazelrc", "expected"),
    [
        ({}, "", "gcc"),
        ({"CC": "clang"}, "", "clang"),
        ({"CC": "ccshim clang"}, "", "clang"),
        ({"CC": "ccshim-cc"}, "", "cc"),
        ({"CC": "gcc", "CCSHIM_CC": "clang"}, "", "clang"),
        ({"CC": "gcc"}, "build --action_env=CC=clang # why\r\n", "clang"),
        ({}, "common --repo_env \\\n 'CC=clang'\nbuild --action_env=CC=gcc", "clang"),
        ({}, "import %workspace%/more.rc", "clang"),
        ({}, "# build --repo_env=CC=clang\nimport %workspace%/.bazelrc", "gcc"),
        ({}, "build --repo_env=CC=clang\ncommon --repo_env=CC=gcc", "clang"),
        ({}, "\ufeffbuild --repo_env=CC=clang", "gcc"),
        ({}, f"{LLVM}build --config=llvm", "clang"),
        ({}, f"{LLVM}common --config llvm\nbuild --repo_env=CC=gcc", "gcc"),
        ({}, f"{LLVM}common:ci --config=llvm --config=ci\nbuild --config=ci", "clang"),
        ({}, f"{LLVM}test --config=llvm", "gcc"),
        ({}, f"{LINUX}build --repo_env=CC=gcc --{PLATFORM}", "clang"),
        ({}, f"{LINUX}build --{PLATFORM} --repo_env=CC=gcc", "gcc"),
        ({}, f"{LINUX}common --{PLATFORM}\nbuild --no{PLATFORM}", "gcc"),
    ],
)
def test_compiler_is_the_users(box: Sandbox, env: dict, bazelrc: str, expected: str) -> None:
    box.write("ws/.bazelrc", bazelrc)
    box.write("ws/more.rc", "build --repo_env=CC=clang\n")
    init(box, env=env)
    assert compiler(box) == tool(expected)
    assert action(box, "--version").stdout.strip() == box.prepare(f"{expected} --version")


def test_links_to_ccshim_and_its_wrappers_are_seen_through(box: Sandbox) -> None:
    box.symlink("links/gcc", box.program)
    init(box, env=box.path_with("links"))
    assert compiler(box) == tool("gcc")
    init(box, env={"CC": option(box, "--repo_env=CC=")})
    assert compiler(box) == tool("gcc")


def test_each_config_keeps_its_compiler_and_status_command(box: Sandbox) -> None:
    box.write(
        "ws/.bazelrc",
        "build:llvm --action_env=CC=clang\nbuild:odd --action_env=CC=no-such-cc\n"
        "build:release --workspace_status_command='echo KEY \"$(echo a)\"; exit 4'\n",
    )
    init(box)
    assert (compiler(box), compiler(box, "build:llvm")) == (tool("gcc"), tool("clang"))
    assert option(box, "--repo_env=CC=", "build:odd") == "no-such-cc"
    assert start_build(box) == Result(0, "", "")
    assert start_build(box, "build:release") == Result(4, "KEY a\n", "")


def test_options_that_go_round_ccshim_are_named(box: Sandbox) -> None:
    box.write("ws/.bazelrc", f"build --crosstool_top=//x\n{LINE}\nbuild --repo_env=CC=gcc\n")
    box.write("../home/.bazelrc", "build --workspace_status_command=true --remote_executor=x\n")
    notes = init(box).stderr
    assert "sets --remote_executor" in notes
    assert "ccshim_cc_toolchain" in notes
    assert "ws/.bazelrc sets CC" in notes
    assert "home/.bazelrc sets --workspace_status_command" in notes


def test_config_that_is_always_on_counts_for_a_plain_build(box: Sandbox) -> None:
    box.write(
        "ws/.bazelrc",
        f"{LLVM}build:ci --repo_env=CC=gcc --config=llvm\ntest --config=llvm\n"
        "build:stamp --workspace_status_command='echo K v' --crosstool_top=//x\n"
        "build --config=stamp\n",
    )
    assert "ccshim_cc_toolchain" in init(box).stderr
    assert start_build(box) == Result(0, "K v\n", "")
    assert compiler(box, "build:ci") == compiler(box, "test") == tool("clang")


@pytest.mark.parametrize("flag", ["--action_env", "--repo_env"])
def test_compiler_is_found_on_the_path_that_bazel_is_given(box: Sandbox, flag: str) -> None:
    for folder in ("old", "new"):
        box.symlink(f"{folder}/gcc", tool("gcc"))
    box.write(
        "ws/.bazelrc",
        f"build {flag}=PATH={box.work}/old\nbuild:new {flag}=PATH={box.work}/new\n"
        f"build:same {flag}=PATH=/absent:{box.work}/old\n",
    )
    init(box)
    assert compiler(box) == f"{box.work}/old/gcc"
    assert compiler(box, "build:new") == f"{box.work}/new/gcc"
    assert "build:same" not in dict(options(box))
    init(box, env={"CCSHIM_CC": "clang"})
    assert compiler(box) == tool("clang")


@pytest.mark.parametrize("name", ["ws/.bazelrc", "ws/user.bazelrc", "../home/.bazelrc"])
def test_import_line_of_the_users_is_not_added_again(box: Sandbox, name: str) -> None:
    box.write("ws/.bazelrc", "try-import %workspace%/user.bazelrc\n")
    box.write(name, f"build --repo_env=CC=clang\n{LINE}  # ccshim\n")
    original = snapshot(box.work)
    result = init(box)
    assert f"already in {(box.work / name).resolve()}" in result.stdout
    assert (result.stderr, compiler(box)) == ("", tool("clang"))
    init(box, "--undo")
    assert snapshot(box.work) == original
