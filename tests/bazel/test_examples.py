"""The workspaces under examples/, which use ccshim_cc_toolchain."""

import shutil
from collections.abc import Iterator

import pytest

from bazel.runner import REPOSITORY, SEVEN_IS_LONG, VERSIONS, Bazel, private_sandbox, processes
from support.machine import tool
from support.servers import Server
from support.toolchains import conda_file
from sycl.sources import CALLS_VALUE, ONE_SIDED

pytestmark = pytest.mark.slow

OWN_CONFIG = """\
load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@ccshim//tools/bazel:toolchain.bzl", "ccshim_cc_toolchain")
TOOLS = ["ar", "cpp", "gcov", "ld", "llvm-cov", "nm", "objcopy", "objdump", "strip"]
cc_toolchain_config(
    name = "own",
    abi_libc_version = "local",
    abi_version = "local",
    compiler = "gcc",
    cpu = "k8",
    cxx_builtin_include_directories = ["/usr", "%{computecpp_prefix}"],
    host_system_name = "local",
    target_libc = "local",
    target_system_name = "local",
    tool_paths = dict({tool: "/usr/bin/" + tool for tool in TOOLS}, gcc = "ccshim-computecpp"),
    toolchain_identifier = "own",
)
ccshim_cc_toolchain(name = "toolchain", config = ":own", drop_in = "computecpp")
"""


@pytest.fixture(scope="module", params=VERSIONS)
def server(request: pytest.FixtureRequest) -> Iterator[Bazel]:
    with private_sandbox() as box, Bazel(box, request.param, "examples/current") as bazel:
        box.write("WORKSPACE", "")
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
        ignore=shutil.ignore_patterns("bazel-*"),
        copy_function=shutil.copy,
    )
    bazel.clean()


def cached(bazel: Bazel) -> list[str]:
    """The options that the manual gives."""
    cache = bazel.box.cache
    return [f"--action_env=CCSHIM_DIR={cache}", f"--sandbox_writable_path={cache}"]


def build_twice(bazel: Bazel, target: str, steps: int) -> None:
    bazel.build(*cached(bazel), target)
    products = bazel.products()
    bazel.clean()
    bazel.build(*cached(bazel), target)
    assert bazel.box.counts() == {"hit": steps}, bazel.box.why()
    assert bazel.products() == products


@pytest.mark.usefixtures("seccomp")
def test_plain_cpp_needs_its_rule_and_hits(server: Bazel) -> None:
    check_out(server, "cpp")
    conf = (server.workspace / "toolchain/ccshim.conf").read_text()
    server.write({"toolchain/ccshim.conf": "\ufeff" + conf.replace("\n", "\r\n")})
    build_twice(server, "//:hello", steps=3)
    assert server.printed_by("hello") == "hello"
    server.write({"toolchain/ccshim.conf": ""})
    assert "-Werror=unused-variable" in server.run("build", *cached(server), "//:hello").stderr


@pytest.mark.usefixtures("seccomp")
@SEVEN_IS_LONG
def test_cuda(server: Bazel) -> None:
    # A script that starts the toolkit's nvcc, as images often put on PATH.
    script = server.box.root / "bin/nvcc"
    script.write_text(f'#!/bin/sh\nexec {tool("nvcc")} "$@"\n')
    script.chmod(0o755)
    check_out(server, "cuda")
    build_twice(server, "//:square", steps=3)
    assert ".nv_fatbin" in server.box.succeed(["readelf", "-SW", server.output("square")])
    assert server.printed_by("square") in ("49", "no GPU")


@SEVEN_IS_LONG
def test_arm32(server: Bazel) -> None:
    tool("arm-linux-gnueabihf-g++")
    check_out(server, "arm32")
    server.build("//:hello")
    header = server.box.succeed(["readelf", "-h", server.output("hello")]).split()
    assert {"ELF32", "ARM"} <= set(header)
    assert b"hello with NEON" in server.output("hello").read_bytes()


@SEVEN_IS_LONG
def test_darwin_arm64(server: Bazel) -> None:
    tool("ld64.lld-16")
    check_out(server, "darwin_arm64")
    server.build("//:hello")
    described = server.box.succeed(
        [tool("llvm-objdump"), "--macho", "--private-headers", server.output("hello")]
    )
    assert "ARM64" in described
    assert "libomp.dylib" in described
    server.clean()
    unmended = server.run("build", "--action_env=CCSHIM_MEND=off", "//:hello")
    assert unmended.exit != 0
    assert "muldefs" in unmended.stderr


def test_rule_applies_on_a_worker_that_has_no_ccshim(server: Bazel) -> None:
    """buildbox cannot serve here: it refuses the API version of both Bazels."""
    box = server.box
    check_out(server, "cpp")
    hidden = (
        box.root / "bin",
        box.home,
        box.cache,
        box.work,
        server.output_base,
        box.program.parent,
    )
    mounts = "; ".join(f"mount -t tmpfs none {folder}" for folder in hidden)
    with Server("bazel", box.root / "worker", mounts=mounts) as worker:
        said = server.build(
            f"--remote_executor={worker.address}", "--spawn_strategy=remote", "//:hello"
        )
    assert list(processes(said)) == ["remote"]
    assert server.printed_by("hello") == "hello"
    assert box.counts() == {}


@pytest.mark.long
def test_computecpp_drop_in_with_a_config_of_ones_own(server: Bazel) -> None:
    icpx = conda_file("dpcpp_linux-64", "bin/icpx")
    icpx = icpx.parent.resolve() / icpx.name
    check_out(server, "cpp")
    workspace = (server.workspace / "WORKSPACE").read_text()
    server.write(
        {
            "WORKSPACE": workspace.replace('"gcc"', f'"gcc", "cxx": "g++", "computecpp": "{icpx}"'),
            ".bazelrc": "build --noincompatible_enable_cc_toolchain_resolution"
            " --crosstool_top=@toolchain//:toolchain_suite --cpu=k8\n",
            "toolchain/BUILD.toolchain.bazel": OWN_CONFIG,
            "BUILD": 'cc_library(name = "a", srcs = glob(["a.cpp", "*.h"]), linkstatic = 1)',
            "a.cpp": ONE_SIDED + CALLS_VALUE,
            "device.h": "#define V 1\n",
            "host.h": "#define V 2\n",
        }
    )
    server.build("//:a")
    assert b"Store" in server.output("liba.a").read_bytes()


@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("toolchain/ccshim.conf", "[", "remote_header = a=b\n[", "may not have a remote_header"),
        ("toolchain/BUILD.toolchain.bazel", "compiler =", "drop_in =", "expected one of cc"),
        ("WORKSPACE", '"gcc"', '"no-such-cc"', "no-such-cc was not found"),
        ("WORKSPACE", '"cc"', '"c"', "c is not one of"),
    ],
)
@SEVEN_IS_LONG
def test_mistakes_are_named(server: Bazel, name: str, old: str, new: str, complaint: str) -> None:
    check_out(server, "cpp")
    server.write({name: (server.workspace / name).read_text().replace(old, new)})
    assert complaint in server.run("build", "--nobuild", "//:hello").stderr
