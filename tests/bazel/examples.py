"""The workspaces under examples/, and changes to them, in the workspace of a running Bazel."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from bazel.runner import REPOSITORY, Bazel, private_sandbox
from support.machine import tool

LLVM_BUILD = """\
exports_files(["bin/clang"])
filegroup(name = "headers", srcs = glob(["lib/**"]), visibility = ["//visibility:public"])
"""
LLVM_TOOLCHAIN = """\
load("@ccshim//tools/bazel:toolchain.bzl", "ccshim_cc_toolchain")
ccshim_cc_toolchain(
    name = "toolchain",
    compile_flags = ["-no-canonical-prefixes"],
    compiler = "clang",
    cxx_flags = ["-std=c++20"],
    files = ["@llvm//:headers"],
    tool_prefix = "%{cc_prefix}/bin/llvm-",
)
"""
# In MODULE.bazel the repository's true name has nothing to do with the one that its labels use.
LLVM_MODULE = """\
bazel_dep(name = "vendored", repo_name = "llvm")
local_path_override(module_name = "vendored", path = "llvm")
"""
LLVM_REPOSITORY = 'local_repository(name = "llvm", path = "llvm")\n'


@contextlib.contextmanager
def example_server(version: str) -> Iterator[Bazel]:
    """A Bazel whose workspace is two folders below a copy of ccshim's module."""
    with private_sandbox() as box, Bazel(box, version, "examples/current") as bazel:
        box.write("WORKSPACE", "")
        shutil.copy(REPOSITORY / "MODULE.bazel", box.work)
        shutil.copytree(REPOSITORY / "tools/bazel", box.work / "tools/bazel")
        box.cache.mkdir()
        (box.root / "bin").mkdir()
        shutil.copy(box.program, box.root / "bin")
        box.env["PATH"] = f"{box.root}/bin:{box.env['PATH']}"
        yield bazel


def check_out(bazel: Bazel, name: str) -> None:
    """Put an example in the server's workspace, which itself must stay."""
    bazel.empty_workspace()
    shutil.copytree(
        REPOSITORY / "examples" / name,
        bazel.workspace,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("bazel-*", "*.lock"),
        copy_function=shutil.copy,
    )
    bazel.clean()


def root_file(bazel: Bazel) -> str:
    """The file in which this Bazel finds the toolchain's repository."""
    return "WORKSPACE" if bazel.version in ("4", "7") else "MODULE.bazel"


def edit(bazel: Bazel, name: str, old: str, new: str) -> None:
    text = (bazel.workspace / name).read_text()
    assert old in text
    bazel.write({name: text.replace(old, new)})


def use_clang_by_label(bazel: Bazel) -> None:
    """Give examples/cpp a copy of clang in a repository of its own, as a download would be."""
    installed = Path(tool("clang-16")).resolve().parents[1]
    llvm = bazel.workspace / "llvm"
    (llvm / "bin").mkdir(parents=True)
    for program in (installed / "bin/clang", installed / "bin/clang-scan-deps", tool("llvm-ar")):
        shutil.copy(program, llvm / "bin")
    headers = "lib/clang/16/include"
    shutil.copytree(installed / headers, llvm / headers, ignore=shutil.ignore_patterns("*intrin.h"))
    bazel.write(
        {
            ".bazelignore": "llvm\n",
            "llvm/BUILD": LLVM_BUILD,
            "llvm/MODULE.bazel": 'module(name = "vendored")\n',
            "llvm/WORKSPACE": "",
            "toolchain/BUILD.toolchain.bazel": LLVM_TOOLCHAIN,
        }
    )
    label = '"@llvm//:bin/clang"}'
    edit(bazel, "MODULE.bazel", '"gcc"}', f'{label}, repositories = ["@llvm"]')
    edit(bazel, "MODULE.bazel", "local_path_override", f"{LLVM_MODULE}local_path_override")
    edit(bazel, "WORKSPACE", '"gcc"}', label)
    edit(bazel, "WORKSPACE", "local_repository", f"{LLVM_REPOSITORY}local_repository")
