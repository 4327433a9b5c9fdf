"""The workspaces under examples/, which use ccshim_cc_toolchain."""

from collections.abc import Iterator

import pytest

from bazel.examples import check_out, edit, example_server, root_file, use_clang_by_label
from bazel.offline import needs_real_rules
from bazel.runner import Bazel, processes
from support.machine import tool
from support.servers import Server
from support.toolchains import conda_file
from sycl.sources import CALLS_VALUE, ONE_SIDED

pytestmark = pytest.mark.slow

VERSIONS = ("4", "7", "7-bzlmod", "9")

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
BY_CROSSTOOL_TOP = (
    "build --noincompatible_enable_cc_toolchain_resolution"
    " --crosstool_top=@toolchain//:toolchain_suite --cpu=k8\n"
)
CPP_MODULES = {
    "BUILD": """\
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
package(features = ["cpp_modules"])
cc_library(name = "half", module_interfaces = ["half.cppm"], hdrs = ["in/h.h"], includes = ["in"])
cc_library(name = "all", module_interfaces = ["all.cppm"], local_defines = ["N=2"], deps = ["half"])
cc_binary(name = "app", srcs = ["app.cc"], deps = ["all"])
""",
    "in/h.h": "#define HALF 21\n",
    "half.cppm": "module;\n#include <cstddef>\n#include <h.h>\nexport module half;\n"
    "export int half() { return HALF; }\n",
    "all.cppm": "export module all;\nimport half;\nexport int all() { return N * half(); }\n",
    "app.cc": '#include <cstdio>\nimport all;\nint main() { std::printf("%d", all()); }\n',
}


@pytest.fixture(scope="module")
def server(request: pytest.FixtureRequest) -> Iterator[Bazel]:
    with example_server(request.param) as bazel:
        yield bazel


def on(*versions: str) -> pytest.MarkDecorator:
    """Run a test on these versions, and with the long tests on the others too."""
    each = [pytest.param(v, marks=() if v in versions else pytest.mark.long) for v in VERSIONS]
    return pytest.mark.parametrize("server", each, indirect=True, scope="module")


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
@on("4", "7-bzlmod", "9")
def test_plain_cpp_needs_its_rule_and_hits(server: Bazel) -> None:
    check_out(server, "cpp")
    conf = (server.workspace / "toolchain/ccshim.conf").read_text()
    conf += "# No password: https://example.com/@someone\n"
    server.write({"toolchain/ccshim.conf": "\ufeff" + conf.replace("\n", "\r\n")})
    build_twice(server, "//:hello", steps=3)
    assert server.printed_by("hello") == "hello"
    server.write({"toolchain/ccshim.conf": ""})
    assert "-Werror=unused-variable" in server.run("build", *cached(server), "//:hello").stderr


@pytest.mark.usefixtures("seccomp")
@on("4", "9")
def test_cuda(server: Bazel) -> None:
    # A script that starts the toolkit's nvcc, as images often put on PATH.
    script = server.box.root / "bin/nvcc"
    script.write_text(f'#!/bin/sh\nexec {tool("nvcc")} "$@"\n')
    script.chmod(0o755)
    check_out(server, "cuda")
    build_twice(server, "//:square", steps=3)
    assert ".nv_fatbin" in server.box.succeed(["readelf", "-SW", server.output("square")])
    assert server.printed_by("square") in ("49", "no GPU")


@on("4", "9")
def test_arm32(server: Bazel) -> None:
    tool("arm-linux-gnueabihf-g++")
    check_out(server, "arm32")
    server.build("//:hello")
    header = server.box.succeed(["readelf", "-h", server.output("hello")]).split()
    assert {"ELF32", "ARM"} <= set(header)
    assert b"hello with NEON" in server.output("hello").read_bytes()


@on("4", "9")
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


def build_on_a_worker(server: Bazel) -> None:
    """buildbox cannot serve here: it refuses the API version of Bazel 4 and 7."""
    box = server.box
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


@on("4", "7-bzlmod")
def test_rule_applies_on_a_worker_that_has_no_ccshim(server: Bazel) -> None:
    check_out(server, "cpp")
    build_on_a_worker(server)


@on()
def test_compiler_by_label_reaches_a_worker(server: Bazel) -> None:
    check_out(server, "cpp")
    use_clang_by_label(server)
    build_on_a_worker(server)


@pytest.mark.usefixtures("seccomp")
@on("4", "9")
def test_compiler_from_another_repository(server: Bazel) -> None:
    check_out(server, "cpp")
    use_clang_by_label(server)
    build_twice(server, "//:hello", steps=3)
    assert server.printed_by("hello") == "hello"
    assert b"clang version 16" in server.output("hello").read_bytes()


@on("7-bzlmod")
def test_compiler_from_the_workspace(server: Bazel) -> None:
    check_out(server, "cpp")
    edit(server, root_file(server), '"gcc"', '"//toolchain:my cc"')
    server.write({"toolchain/BUILD": 'exports_files(["my cc"])'})
    server.write({"hello.cc": '#include <cstdio>\nint main() { std::printf("%d", V); }'})
    # A folder that is named like one of the compiler's tools, and has no end.
    (server.workspace / "toolchain/cpp").mkdir()
    (server.workspace / "toolchain/cpp/again").symlink_to(".")
    script = server.workspace / "toolchain/my cc"
    for value, strategy in (("1", "linux-sandbox"), ("2", "linux-sandbox"), ("3", "local")):
        script.write_text(f'#!/bin/sh\nexec gcc -DV={value} "$@"\n')
        script.chmod(0o755)
        server.build(f"--spawn_strategy={strategy}", "//:hello")
        assert server.printed_by("hello") == value


@pytest.mark.parametrize("by_label", [pytest.param(False, marks=pytest.mark.long), True])
@on("7-bzlmod")
def test_disk_cache_hits_in_another_checkout(server: Bazel, by_label: bool) -> None:
    options = [*cached(server), f"--disk_cache={server.box.root}/disk-{by_label}", "//:hello"]
    with Bazel(server.box, server.version, f"examples/other-{by_label}") as other:
        for bazel in (server, other):
            check_out(bazel, "cpp")
            if by_label:
                use_clang_by_label(bazel)
        assert processes(server.build(*options)) == {"linux-sandbox": 4}
        # Bazel 4 calls its disk cache remote.
        assert processes(other.build(*options)) in ({"disk cache hit": 4}, {"remote cache hit": 4})
        assert other.printed_by("hello") == "hello"


@pytest.mark.usefixtures("seccomp")
@on()
def test_compiler_by_label_hits_in_another_checkout(server: Bazel) -> None:
    with Bazel(server.box, server.version, "examples/another") as other:
        for bazel in (server, other):
            check_out(bazel, "cpp")
            use_clang_by_label(bazel)
            bazel.build(*cached(bazel), "//:hello")
        assert server.box.counts() == {"hit": 3}, server.box.why()
        assert other.products() == server.products()


@pytest.mark.long
@pytest.mark.usefixtures("seccomp")
@pytest.mark.parametrize("by_label", [False, True])
@pytest.mark.parametrize("server", ["9"], indirect=True, scope="module")
def test_cpp_modules(server: Bazel, by_label: bool) -> None:
    needs_real_rules(server.version)
    check_out(server, "cpp")
    if by_label:
        use_clang_by_label(server)
    else:
        edit(server, "MODULE.bazel", '"gcc"', '"clang-16"')
        edit(server, "toolchain/BUILD.toolchain.bazel", "c++17", "c++20")
        edit(server, "toolchain/BUILD.toolchain.bazel", 'compiler = "gcc",', "")
    server.write(CPP_MODULES)
    server.add_options(["--experimental_cpp_modules"])
    build_twice(server, "//:app", steps=4)
    assert server.printed_by("app") == "42"
    server.write({"in/h.h": "#define HALF 22\n"})
    server.build(*cached(server), "//:app")
    assert server.printed_by("app") == "44"


@on()
def test_computecpp_drop_in_with_a_config_of_ones_own(server: Bazel) -> None:
    needs_real_rules(server.version)
    icpx = conda_file("dpcpp_linux-64", "bin/icpx")
    icpx = icpx.parent.resolve() / icpx.name
    check_out(server, "cpp")
    edit(server, root_file(server), '"gcc"', f'"gcc", "cxx": "g++", "computecpp": "{icpx}"')
    server.write(
        {
            ".bazelrc": "" if server.version == "9" else BY_CROSSTOOL_TOP,
            "toolchain/BUILD.toolchain.bazel": OWN_CONFIG,
            "BUILD": 'load("@rules_cc//cc:defs.bzl", "cc_library")\n'
            'cc_library(name = "a", srcs = glob(["a.cpp", "*.h"]), linkstatic = 1)',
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
        ("toolchain/ccshim.conf", "[", "remote = http://a:b@localhost\n[", "not have a password"),
        ("toolchain/BUILD.toolchain.bazel", "compiler =", "drop_in =", "expected one of cc"),
        ("", '"gcc"', '"no-such-cc"', "no-such-cc was not found"),
        ("", '"cc"', '"c"', "c is not one of"),
    ],
)
@on("4")
def test_mistakes_are_named(server: Bazel, name: str, old: str, new: str, complaint: str) -> None:
    check_out(server, "cpp")
    edit(server, name or root_file(server), old, new)
    assert complaint in server.run("build", "--nobuild", "//:hello").stderr


@on("9")
def test_bad_labels_are_named(server: Bazel) -> None:
    def complaint(label: str) -> str:
        check_out(server, "cpp")
        edit(server, root_file(server), '"gcc"', f'"{label}"')
        result = server.run("build", "--nobuild", "//:hello")
        assert result.exit
        return result.stderr

    advice = "@llvm" if root_file(server) == "WORKSPACE" else 'add repositories = ["@llvm"]'
    assert advice in complaint("@llvm//:bin/clang")
    # Bazel 4 looks for the file before the rule can.
    advice = "Not a regular file" if server.version == "4" else "must name a file, and not a rule"
    assert advice in complaint("//:hello")
