"""A workspace that registers toolchains of the shapes that real ones have.

`llvm` is like toolchains_llvm: a bash script that copies response files, and runs a clang in
another repository. `ml` is like rules_ml_toolchain: a Python script that runs the compiler which a
variable names. `gpu` is like rules_cuda: a rule that runs a compiler itself, with no --action_env.
"""

from pathlib import Path

from bazel.project import DEFAULT
from bazel.runner import Bazel
from support.machine import tool

STEPS = 4
WORKSPACE = """\
load(":rules.bzl", "clang_repository")
clang_repository(name = "clang", program = "{clang}")
register_toolchains("//:llvm_toolchain")
"""
RULES = """\
load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "env_entry", "env_set", "feature",
     "flag_group", "flag_set", "tool_path")

def _repository(ctx):
    ctx.execute(["mkdir", "bin"])
    ctx.execute(["cp", ctx.attr.program, "bin/clang"])
    ctx.file("BUILD", 'exports_files(["bin/clang"])')

clang_repository = repository_rule(_repository, attrs = {"program": attr.string()})

def _config(ctx):
    actions = ["c-compile", "c++-compile", "c++-link-executable"]
    flags = [flag_group(flags = ["-no-canonical-prefixes"])]
    variables = [env_entry("GCC_PATH", "external/clang/bin/clang")]
    others = [tool_path(t, "/usr/bin/" + t) for t in ["ar", "cpp", "ld", "nm", "objdump", "strip"]]
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx, toolchain_identifier = "own", compiler = "clang", target_cpu = "own",
        target_libc = "own", target_system_name = "own",
        cxx_builtin_include_directories = ["/usr"],
        tool_paths = [tool_path("gcc", "wrappers/llvm.sh")] + others,
        features = [feature("own", enabled = True,
                            flag_sets = [flag_set(actions, flag_groups = flags)],
                            env_sets = [env_set(actions, variables)])],
    )

config = rule(_config, provides = [CcToolchainConfigInfo])

def _gpu(ctx):
    out = ctx.actions.declare_file(ctx.label.name + ".o")
    ctx.actions.run(
        executable = ctx.file.compiler, inputs = [ctx.file.src], outputs = [out],
        arguments = ["-no-canonical-prefixes", "-g", "-c", ctx.file.src.path, "-o", out.path],
        env = {"PATH": "/usr/bin"},
    )
    return [DefaultInfo(files = depset([out]))]

gpu_object = rule(_gpu, attrs = {
    "src": attr.label(allow_single_file = True),
    "compiler": attr.label(allow_single_file = True, default = "@clang//:bin/clang"),
})
"""
BUILD = """\
load(":rules.bzl", "config", "gpu_object")
config(name = "config")
filegroup(name = "files", srcs = ["wrappers/llvm.sh", "ml.py", "@clang//:bin/clang"])
filegroup(name = "none")
cc_toolchain(
    name = "llvm", toolchain_config = ":config", all_files = ":files", compiler_files = ":files",
    linker_files = ":files", dwp_files = ":none", objcopy_files = ":none", strip_files = ":none",
    supports_param_files = True,
)
toolchain(
    name = "llvm_toolchain", toolchain = ":llvm",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
cc_library(name = "ml", srcs = ["ml.c"], linkstatic = True)
gpu_object(name = "gpu", src = "gpu.c")
cc_binary(name = "app", srcs = ["app.c", ":gpu"], deps = [":ml"])
"""
LLVM = """\
#!/bin/bash
[[ "$*" != *ml.c* ]] || exec ./ml.py "$@"
words=()
for word; do
    if [[ $word == @* ]]; then
        copy=$(mktemp) && cat "${word:1}" >"$copy" && word=@$copy
    fi
    words+=("$word")
done
external/clang/bin/clang "${words[@]}"
"""
ML = """\
#!/usr/bin/python3
import os, subprocess, sys
sys.exit(subprocess.call([os.environ["GCC_PATH"], *sys.argv[1:]]))
"""
APP = f"""\
{DEFAULT}int printf(const char *, ...), ml(void), gpu(void);
int main(void) {{ printf("%d %d %d\\n", V, ml(), gpu()); }}
"""


def write_workspace(bazel: Bazel) -> None:
    """//:app prints V as each of the three compiles saw it."""
    files = {"WORKSPACE": WORKSPACE.format(clang=Path(tool("clang")).resolve())}
    files |= {"rules.bzl": RULES, "BUILD": BUILD, "app.c": APP}
    files |= {f"{n}.c": f"{DEFAULT}int {n}(void) {{ return V; }}\n" for n in ("ml", "gpu")}
    bazel.write(files)
    for name, text in {"wrappers/llvm.sh": LLVM, "ml.py": ML}.items():
        bazel.box.write(f"{bazel.folder}/{name}", text, 0o755)
