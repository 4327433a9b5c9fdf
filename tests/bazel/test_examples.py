"""The workspaces under examples/, which use ccshim_cc_toolchain."""

import shutil
from collections.abc import Iterator

import pytest

from bazel.runner import REPOSITORY, VERSIONS, Bazel, private_sandbox, processes
from support.machine import tool
from support.servers import Server

pytestmark = pytest.mark.slow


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
    build_twice(server, "//:hello", steps=3)
    assert server.printed_by("hello") == "hello"
    server.write({"toolchain/ccshim.conf": ""})
    assert "-Werror=unused-variable" in server.run("build", *cached(server), "//:hello").stderr


@pytest.mark.usefixtures("seccomp")
def test_cuda(server: Bazel) -> None:
    tool("nvcc")
    check_out(server, "cuda")
    build_twice(server, "//:square", steps=3)
    assert ".nv_fatbin" in server.box.succeed(["readelf", "-SW", server.output("square")])
    assert server.printed_by("square") in ("49", "no GPU")


def test_arm32(server: Bazel) -> None:
    tool("arm-linux-gnueabihf-g++")
    check_out(server, "arm32")
    server.build("//:hello")
    header = server.box.succeed(["readelf", "-h", server.output("hello")]).split()
    assert {"ELF32", "ARM"} <= set(header)
    assert b"hello with NEON" in server.output("hello").read_bytes()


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


@pytest.mark.parametrize("kind", ["bazel", pytest.param("buildbox", marks=pytest.mark.long)])
def test_rule_applies_on_a_worker_that_has_no_ccshim(server: Bazel, kind: str) -> None:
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
    with Server(kind, box.root / kind, mounts=mounts) as worker:
        said = server.build(
            f"--remote_executor={worker.address}", "--spawn_strategy=remote", "//:hello"
        )
    assert list(processes(said)) == ["remote"]
    assert server.printed_by("hello") == "hello"
    assert box.counts() == {}
