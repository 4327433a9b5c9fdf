"""What `make` does where a library is missing, too old, or only shared."""

import re
import shutil
from pathlib import Path

import pytest

from install.making import BUILD_SECONDS, REPOSITORY
from remote.team import Team
from support.machine import CCSHIM, tool, with_mounts
from support.sandbox import Result, Sandbox
from support.sources import PLAIN

# What an earlier release of each has in its header, where the check looks.
TOO_OLD = {
    "spawn.h": "",
    "linux/seccomp.h": "",
    "lmdb.h": "#define MDB_VERINT(a, b, c) ((a) << 24 | (b) << 16 | (c))\n"
    "#define MDB_VERSION_FULL MDB_VERINT(0, 9, 23)",
    "zstd.h": "#define ZSTD_VERSION_NUMBER 10308",
    "xxhash.h": "#define XXH_VERSION_NUMBER 703",
    "jansson.h": "#define JANSSON_VERSION_HEX 0x020a00",
    "openssl/crypto.h": "#define OPENSSL_VERSION_NUMBER 0x1000215fL",
    "protobuf-c/protobuf-c.h": "#define PROTOBUF_C_VERSION_NUMBER 1002001",
}


def make(box: Sandbox, *arguments: str | Path, via: list[str] | None = None) -> Result:
    command = [tool("make"), "-s", "-C", REPOSITORY, f"OUT={box.root}/out", "CFLAGS=-O0"]
    return box.run([*command, *arguments], via=via or [], timeout=BUILD_SECONDS)


def agent_link(plan: Result) -> str:
    """The command that links the agent, in what `make -n` has printed."""
    return re.search(r"(?m)^.* -o \S+/bin/ccshim-agent .*", plan.stdout)[0]


def reuse_objects(box: Sandbox) -> None:
    for name in ("generated", "obj"):
        shutil.copytree(CCSHIM.parent.parent / name, box.root / "out" / name)


def test_old_libraries_are_named_before_anything_is_compiled(box: Sandbox) -> None:
    for header, text in TOO_OLD.items():
        box.write(f"include/{header}", text + "\n")
    result = make(box, "-k", f"CPPFLAGS=-I{box.work}/include")
    assert result.exit
    found = re.findall(r"(?m)^(\S+) is older than ([\d.]+): upgrade (\S+) ", result.stderr)
    assert len(found) == len(TOO_OLD), result.stderr
    manual = (REPOSITORY / "docs/install.md").read_text()
    for title, version, package in found:
        assert f"| {title} | {version} | `{package}` |" in manual
    assert not list((box.root / "out").rglob("*.o"))


def test_an_old_compiler_is_named(box: Sandbox) -> None:
    for compiler, macro in (("gcc", "__GNUC__"), (tool("clang"), "__clang_major__")):
        result = make(box, "wrapper", f"CC={compiler} -U{macro} -D{macro}=8")
        assert result.exit and "The compiler is older than gcc 9 or clang 9" in result.stderr


def test_a_library_that_does_not_link_is_left_out(box: Sandbox) -> None:
    """gRPC's own build installs only static libraries, and they need many others."""
    box.mkdir("lib")
    (box.work / "lib/libgrpc.a").symlink_to(
        box.succeed(["gcc", "-print-file-name=libgrpc.a"]).strip()
    )
    plan = make(box, "-n", f"LDFLAGS=-L{box.work}/lib")
    assert "-lgrpc" not in agent_link(plan) and "-lcurl" in agent_link(plan)
    assert re.search(r"gRPC does not link \(.*undefined.*GRPC_LIBS", plan.stdout)
    named = "-l:libgrpc.so -lgpr"
    assert named in agent_link(make(box, "-n", f"LDFLAGS=-L{box.work}/lib", f"GRPC_LIBS={named}"))


def test_a_check_that_cannot_be_made_finds_nothing(box: Sandbox) -> None:
    box.mkdir(box.root / "out")
    plan = make(box, "-n", via=with_mounts(f"mount -t tmpfs -o ro none {box.root}/out"))
    assert "-lgrpc" not in agent_link(plan) and "found cannot be written" in plan.stdout


def test_the_environments_common_names_are_ignored(box: Sandbox) -> None:
    """Android's build sets OUT, and `make clean` would remove its obj/."""
    command = [tool("make"), "-n", "-C", REPOSITORY, "clean", "uninstall"]
    env = dict.fromkeys(
        ("OUT", "SANITIZE", "STATIC", "STATIC_LIBRARIES", "PACKAGES", "prefix"), "theirs"
    )
    assert box.succeed(command, env=env) == box.succeed(command)
    assert '"/opt/gnu/bin"' in box.succeed([*command, "prefix=/opt/gnu"])


def test_a_missing_library_is_named_with_its_package(box: Sandbox) -> None:
    result = make(box, via=with_mounts("mount -t tmpfs none /usr/include/openssl"))
    assert result.exit
    assert re.search("OpenSSL .* is missing .*: install libssl-dev .* openssl-devel", result.stderr)


def test_a_broken_compiler_is_not_taken_for_a_missing_library(box: Sandbox) -> None:
    result = make(box, "CPPFLAGS=--no-such-flag")
    assert result.exit
    assert "cannot compile C with these flags" in result.stderr and "no-such-flag" in result.stderr
    assert "is missing" not in result.stderr


def test_warnings_are_errors_only_on_request(box: Sandbox) -> None:
    box.write("unused.h", "static int unused;\n")
    arguments = f"{box.root}/out/obj/cache/util/clock.o", f"CPPFLAGS=-include {box.work}/unused.h"
    assert "-Werror=unused-variable" in make(box, *arguments, "WERROR=1").stderr
    result = make(box, *arguments, "WERROR=")
    assert result.exit == 0 and "-Wunused-variable" in result.stderr


@pytest.mark.slow
def test_without_grpc_and_libcurl_the_rest_is_built(box: Sandbox) -> None:
    reuse_objects(box)
    shutil.rmtree(box.root / "out/obj/cache/agent")
    hidden = "for d in /usr/include/grpc /usr/include/*/curl; do mount -t tmpfs none $d; done"
    result = make(box, "WERROR=1", via=with_mounts(hidden))
    assert result.exit == 0, result.stderr
    assert re.search("built without the gRPC .* install libgrpc-dev", result.stderr)
    assert re.search("built without the HTTP and S3 .* install libcurl4", result.stderr)
    box.program = box.root / "out/bin/ccshim"
    assert not re.search("grpc|curl", box.succeed(["ldd", f"{box.program}-agent"]))

    box.write("a.c", PLAIN)
    for address, library in (("grpc://127.0.0.1:1", "gRPC"), ("http://127.0.0.1:1", "libcurl")):
        env = {"CCSHIM_REMOTE": address, "PATH": "/usr/bin:/bin"}
        try:
            box.succeed([box.program, "gcc", "-c", "a.c"], env=env)
            assert f"without {library}" in box.ccshim("doctor", env=env).stdout
        finally:
            box.ccshim("agent", "stop", env=env)

    # Under sudo, make may find other libraries, and be unable to write where it built.
    read_only = with_mounts(f"mount --bind -o ro {box.root}/out {box.root}/out")
    result = make(box, "install", f"PREFIX={box.root}/prefix", via=read_only)
    assert result.exit == 0 and "built without the gRPC" in result.stderr, result.stderr

    # Once they are installed, the agent is built again with them.
    plan = make(box, "-n").stdout
    assert "-c -o" in plan and "cache/agent/backends.c" in plan and "-lgrpc" in plan


@pytest.mark.slow
@pytest.mark.usefixtures("seccomp")
def test_without_static_libraries_ccshim_is_dynamic(root: Path) -> None:
    """It caches, and compiles by itself what a worker that lacks its libraries cannot."""
    with Team(root) as team:
        one = team.machine(None, remote_exec="on")
        library = one.write(root / "lib/only.c", "int only;\n").with_name("libonly.so")
        one.succeed(["gcc", "-shared", library.with_name("only.c"), "-o", library])
        reuse_objects(one)
        flags = f"LDFLAGS=-L{root}/lib -Wl,-rpath,{root}/lib,--no-as-needed -lonly"
        result = make(one, "wrapper", flags)
        assert result.exit == 0 and "linking ccshim dynamically" in result.stderr, result.stderr
        one.program = one.root / "out/bin/ccshim"
        shutil.copy(CCSHIM.with_name("ccshim-agent"), one.program.parent)

        one.env |= team.server(mounts=f"mount -t tmpfs none {root}/lib").settings()
        one.expect("miss")
        one.expect("hit")
        assert "the worker cannot run ccshim" in one.problem()
