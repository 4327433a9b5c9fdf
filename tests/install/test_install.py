"""make install and uninstall, the package, and builds with other compilers."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from install.making import BUILD_SECONDS, DROP_INS, LINKS, REPOSITORY, files_under, make_install
from support.machine import tool
from support.sandbox import Sandbox
from support.servers import Server
from support.sources import PLAIN

pytestmark = pytest.mark.slow
PROGRAMS = {f"bin/{name}" for name in ("ccshim", "ccshim-agent", *DROP_INS)}
COMMON = PROGRAMS | {f"lib/ccshim/{name}" for name in LINKS}
COMMON |= {"share/bash-completion/completions/ccshim", "share/doc/ccshim/docs/settings.md"}
COMMON |= {"share/doc/ccshim/LICENSE"}


def check_works(box: Sandbox, prefix: Path) -> None:
    """Each way of calling it hits what the first one stored."""
    box.program = prefix / "bin/ccshim"
    box.env["PATH"] = f"{prefix}/lib/ccshim:{prefix}/bin:/usr/bin:/bin"
    box.env["CCSHIM_CC"] = "gcc"
    box.write("a.c", PLAIN)
    for call in ("ccshim gcc", "ccshim-cc", "gcc"):
        box.remove("a.o")
        box.succeed([*call.split(), "-c", "a.c"])
        assert box.exists("a.o")
    assert box.counts() == {"miss": 1, "hit": 2}
    assert box.succeed(["ccshim-agent", "--version"]).startswith("ccshim-agent ")
    assert f"in {prefix}/lib/ccshim: calls go through" in box.succeed(["ccshim", "doctor"])


def test_staged_install_can_be_moved(box: Sandbox) -> None:
    stage = box.root / "a stage"
    make_install("install", f"DESTDIR={stage}", "PREFIX=/opt/my tools", umask=0o077)
    assert all(name.startswith("opt/my tools/") for name in files_under(stage))
    prefix = (stage / "opt/my tools").rename(box.root / "moved")
    extras = {"man/man1/ccshim.1", "man/man5/ccshim.conf.5", "zsh/site-functions/_ccshim"}
    assert COMMON | {f"share/{name}" for name in extras} <= files_under(prefix)
    for path in prefix.rglob("*"):
        assert path.resolve(strict=True).is_relative_to(prefix)
        assert stat.S_IMODE(path.stat().st_mode) in (0o755, 0o644), path
    check_works(box, prefix)


def test_reinstall_and_uninstall_keep_what_is_the_users(box: Sandbox) -> None:
    prefix = box.root / "prefix"
    box.write(prefix / "bin/ccshim.conf", "max_size = 1G\n")
    (prefix / "bin").chmod(0o2775)
    for _ in range(2):
        make_install("install", f"PREFIX={prefix}")
    (prefix / "lib/ccshim/gcc-12").symlink_to("../../bin/ccshim")
    make_install("uninstall", f"PREFIX={prefix}")
    assert files_under(prefix) == {"bin/ccshim.conf", "lib/ccshim/gcc-12"}
    assert stat.S_IMODE((prefix / "bin").stat().st_mode) == 0o2775


def test_prefix_may_start_with_a_tilde(box: Sandbox) -> None:
    """Staged, so that a ~ taken literally would not land in the checkout."""
    make_install("install", f"DESTDIR={box.root}/stage", "PREFIX=~/my tools", "HOME=/me")
    assert {f"me/my tools/{name}" for name in COMMON} <= files_under(box.root / "stage")


def test_doctor_says_where_the_links_are(installed: Sandbox, prefix: Path) -> None:
    assert f"put {prefix}/lib/ccshim first" in installed.succeed(["ccshim", "doctor"])


@pytest.mark.usefixtures("seccomp")
def test_link_finds_the_agent_beside_ccshim(installed: Sandbox, prefix: Path) -> None:
    box, other = installed, {"CCSHIM_DIR": str(installed.root / "other")}
    box.env |= {"PATH": f"{prefix}/lib/ccshim:/usr/bin:/bin", "CCSHIM_AGENT_IDLE": "20s"}
    box.write("a.c", PLAIN)
    with Server("buildbox", box.root / "server") as server:
        box.env |= server.settings()
        try:
            box.succeed([box.program, "doctor"])
            for env in ({}, other):
                box.succeed(["gcc", "-c", "a.c"], env=env)
                box.succeed([box.program, "agent", "flush"], env=env)
        finally:
            for env in ({}, other):
                box.ccshim("agent", "stop", env=env)
    assert box.stats(env=other)["remote_hits"] == 1
    box.succeed([box.program, "report", "page.html"], env=other)
    assert b"1 remote hit<" in box.read("page.html")


def clone(box: Sandbox) -> Path:
    """Commit the tree as it is now to a repository of its own, and clone that by its URL."""
    origin = box.root / "origin"
    ignored = shutil.ignore_patterns("out", ".git", "bazel-*", "__pycache__", ".*_cache")
    shutil.copytree(REPOSITORY, origin, symlinks=True, ignore=ignored)
    git = [tool("git"), "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in ("init -q", "add -A", "commit -qm all"):
        box.succeed([*git, *words.split()], cwd=origin)
    box.succeed([*git, "clone", "-q", origin.as_uri(), box.root / "a clone"])
    return box.root / "a clone"


def check_depends(box: Sandbox, package: Path, agent: Path) -> None:
    """Every library that the agent names belongs to a package that is depended on."""
    field = box.succeed(["dpkg-deb", "-f", package, "Depends"])
    depends = {item.split()[0] for item in field.split(",")}
    headers = box.succeed([tool("objdump"), "-p", agent]).splitlines()
    needed = [f"*/{line.split()[1]}" for line in headers if "NEEDED" in line]
    assert needed
    for library in needed:
        owners = box.succeed(["dpkg-query", "-S", library]).splitlines()
        assert depends & {owner.split(":")[0] for owner in owners}, library


def test_package_from_a_clone_built_by_clang(box: Sandbox) -> None:
    tool("dpkg-shlibdeps"), tool("clang")
    checkout = clone(box)
    command = [checkout / "tools/package", "deb", "CC=clang", "CFLAGS=-O0", "WERROR=1"]
    name = box.succeed(command, timeout=BUILD_SECONDS, umask=0o077).strip()
    assert box.succeed(["git", "status", "--porcelain"], cwd=checkout) == ""
    package = (checkout / name).rename(box.root / Path(name).name)
    shutil.rmtree(checkout)

    box.succeed(["dpkg-deb", "-R", package, box.root / "root"])
    prefix = box.root / "root/usr"
    extras = {"man/man1/ccshim.1.gz", "man/man5/ccshim.conf.5.gz", "doc/ccshim/copyright"}
    extras.add("zsh/vendor-completions/_ccshim")
    assert COMMON | {f"share/{name}" for name in extras} <= files_under(prefix)
    assert all(path.exists() for path in prefix.rglob("*"))
    listing = [line.split()[:2] for line in box.succeed(["dpkg-deb", "-c", package]).splitlines()]
    assert {owner for _, owner in listing} == {"root/root"}
    assert {mode for mode, _ in listing} == {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"}
    box.succeed(["md5sum", "--check", "DEBIAN/md5sums"], cwd=prefix.parent)
    check_depends(box, package, prefix / "bin/ccshim-agent")
    check_works(box, prefix)
    version = box.succeed(["dpkg-deb", "-f", package, "Version"])
    assert box.ccshim("--version").stdout == f"ccshim {version}"


@pytest.mark.long
def test_install_from_a_clone_with_no_flags(box: Sandbox) -> None:
    checkout, prefix = clone(box), box.root / "prefix"
    make = ["make", "-s", f"-j{os.cpu_count()}", "install", f"PREFIX={prefix}"]
    box.succeed(make, cwd=checkout, timeout=BUILD_SECONDS)
    shutil.rmtree(checkout)
    check_works(box, prefix)


def test_sources_compile_for_arm64(box: Sandbox) -> None:
    """Those that differ by platform. Linking needs a download, and is left to the next test."""
    sources = [*REPOSITORY.glob("cache/*/*_linux.c"), *REPOSITORY.glob("wrapper/*/*_linux.c")]
    flags = ["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", f"-I{REPOSITORY}"]
    # For OpenSSL's configuration header, which the host's copy can stand in for.
    flags.append(f"-idirafter/usr/include/{box.prepare('gcc -print-multiarch')}")
    box.succeed([tool("aarch64-linux-gnu-gcc"), *flags, "-c", *sources])
    assert len(os.listdir(box.work)) == len(sources) >= 4


@pytest.mark.long
def test_wrapper_built_for_arm64_caches_under_qemu(box: Sandbox) -> None:
    qemu, out = tool("qemu-aarch64"), box.root / "arm64"
    command = [REPOSITORY / "tools/cross-arm64", f"OUT={out}"]
    box.succeed(command, env=os.environ, timeout=BUILD_SECONDS)
    assert "aarch64" in box.succeed(["aarch64-linux-gnu-objdump", "-f", out / "bin/ccshim"])
    box.write("a.c", PLAIN)
    for _ in range(2):
        box.same_as_bare("gcc -c a.c", call=[qemu, out / "bin/ccshim", "gcc", "-c", "a.c"])
    assert box.counts() == {"miss": 1, "hit": 1}
