"""The wheel and the tarball. Those of the programs under test show that the packing is right, and
the long tests that tools/package's need nothing of the system."""

import base64
import csv
import email
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from install.making import BUILD_SECONDS, DROP_INS, LINKS, REPOSITORY, make_install
from support.machine import require_root, tool, with_mounts
from support.sandbox import Sandbox
from support.servers import Certificates, Server
from support.sources import PLAIN
from support.stores import Minio, Nginx, SharedFolder
from support.toolchains import conda_file

pytestmark = pytest.mark.slow
PROGRAMS = {"ccshim", "ccshim-agent", *DROP_INS}
OLDER_DEBIAN = "bullseye"


@pytest.fixture(scope="module")
def packed(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with both packages of the programs under test."""
    folder = tmp_path_factory.mktemp("packages")
    variables = f"PACKAGES={folder}", f"STAGE={folder}/stage", f"PYTHON={sys.executable}"
    make_install("wheel", "tarball", *variables, umask=0o077)
    return folder


def only(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


def check_wheel(path: Path) -> set[str]:
    """It keeps to the format's specification. Returns the names of its licence files."""
    name, version, python, abi, platforms = path.stem.split("-")
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path) as wheel:
        record = {
            row[0]: row[1:]
            for row in csv.reader(wheel.read(f"{info}/RECORD").decode().splitlines())
        }
        assert sorted(record) == sorted(wheel.namelist())
        assert record.pop(f"{info}/RECORD") == ["", ""]
        for member, listed in record.items():
            content = wheel.read(member)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            assert listed == [f"sha256={digest.decode()}", str(len(content))]
            is_program = member.startswith(f"{name}-{version}.data/scripts/")
            assert content.startswith(b"\x7fELF") == is_program
            assert wheel.getinfo(member).external_attr >> 16 == (
                0o100755 if is_program else 0o100644
            )
        tags = email.message_from_bytes(wheel.read(f"{info}/WHEEL")).get_all("Tag")
        metadata = email.message_from_bytes(wheel.read(f"{info}/METADATA"))
    assert set(tags) == {f"{python}-{abi}-{platform}" for platform in platforms.split(".")}
    assert (metadata["Name"], metadata["Version"]) == ("ccshim", version)
    licences = {m.removeprefix(f"{info}/licenses/") for m in record if f"{info}/licenses/" in m}
    assert set(metadata.get_all("License-File")) == licences >= {"LICENSE"}
    return licences


def check_calls(box: Sandbox, folder: Path) -> None:
    """Each way of calling the programs in a folder hits, also with links to ccshim on PATH."""
    box.program = folder / "ccshim"
    (box.root / "links").mkdir()
    for name in LINKS:
        (box.root / "links" / name).symlink_to(box.program)
    box.env |= {"PATH": f"{box.root}/links:{folder}:/usr/bin:/bin", "CCSHIM_CC": "gcc"}
    box.write("a.c", PLAIN)
    for call in ("ccshim gcc", "ccshim-cc", "gcc", "ccshim ccshim-cc"):
        box.remove("a.o")
        box.succeed([*call.split(), "-c", "a.c"])
        assert box.exists("a.o")
    assert box.counts() == {"miss": 1, "hit": 3}


def check_agent_starts(box: Sandbox, program: Path) -> None:
    """It is found beside the program, not on PATH."""
    env = {"PATH": "/usr/bin:/bin", "CCSHIM_REMOTE": f"unix:{box.root}/no-server"}
    try:
        box.succeed([program, "agent", "start"], env=env)
    finally:
        box.run([program, "agent", "stop"], env=env)


def test_a_wheel_that_needs_this_systems_libraries_is_tagged_so(packed: Path) -> None:
    wheel = only(packed, "*.whl")
    check_wheel(wheel)
    assert wheel.name.endswith(f"-py3-none-linux_{os.uname().machine}.whl")


def test_pip_installs_and_removes_the_wheel(box: Sandbox, packed: Path) -> None:
    venv = box.root / "a venv"
    box.succeed([sys.executable, "-m", "venv", "--without-pip", venv])
    before = set(os.listdir(venv / "bin"))
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    box.succeed([*pip, "install", "--no-index", only(packed, "*.whl")])
    assert set(os.listdir(venv / "bin")) - before == PROGRAMS
    assert (venv / "share/man/man1/ccshim.1").is_file()
    check_calls(box, venv / "bin")
    check_agent_starts(box, venv / "bin/ccshim")
    box.succeed([*pip, "uninstall", "-y", "ccshim"])
    assert set(os.listdir(venv / "bin")) == before


def test_uv_installs_the_wheel_as_a_tool(box: Sandbox, packed: Path) -> None:
    uv = [conda_file("uv", "bin/uv"), "tool", "install", "--offline", "--no-index"]
    box.succeed([*uv, "--python", sys.executable, only(packed, "*.whl")])
    assert set(os.listdir(box.home / ".local/bin")) == PROGRAMS
    check_calls(box, box.home / ".local/bin")
    check_agent_starts(box, box.home / ".local/bin/ccshim")


def test_the_tarball_unpacks_into_a_prefix(box: Sandbox, packed: Path) -> None:
    tarball = only(packed, "*.tar.gz")
    with tarfile.open(tarball) as archive:
        kinds = {(member.uid, member.mode) for member in archive if not member.issym()}
    assert kinds == {(0, 0o755), (0, 0o644)}
    # The user's own folders stay as they are.
    (box.home / "bin").mkdir(0o700)
    (box.root / "scratch").mkdir()
    (box.home / "share").symlink_to(box.root / "scratch")
    box.succeed(["tar", "-xf", tarball, "-C", box.home, "--strip-components=1"])
    assert (box.home / "bin").stat().st_mode & 0o777 == 0o700
    assert (box.root / "scratch/man/man1/ccshim.1").is_file()
    assert {path.name for path in (box.home / "lib/ccshim").iterdir()} == set(LINKS)
    check_calls(box, box.home / "bin")


def package(architecture: str) -> tuple[Path, Path]:
    """The tarball and the wheel that tools/package makes."""
    command = [REPOSITORY / "tools/package", architecture]
    names = subprocess.check_output(command, text=True, timeout=BUILD_SECONDS).split()
    tarball, wheel = sorted((REPOSITORY / name for name in names), key=lambda path: path.suffix)
    bundled = {Path(name).stem for name in check_wheel(wheel)}
    assert bundled >= {"curl", "grpc", "openssl", "lmdb", "glibc", "gcc", "common-LGPL-2.1"}
    assert "manylinux_2_17" in wheel.name and "musllinux_1_1" in wheel.name
    return tarball, wheel


@pytest.fixture
def older_root(root: Path) -> Path:
    """Another release of Debian, with only a compiler and Python."""
    require_root()
    query = [tool("apt-get"), "indextargets", "--format=$(REPO_URI)", "Label: Debian"]
    mirror = subprocess.check_output(query, text=True).split()[0]
    command = [tool("debootstrap"), "--variant=minbase", "--include=python3-venv,gcc,libc6-dev"]
    command = [*with_mounts("true"), *command, OLDER_DEBIAN, root / "debian", mirror]
    subprocess.run(command, check=True, timeout=BUILD_SECONDS, stdout=subprocess.DEVNULL)
    return root / "debian"


def check_shares(box: Sandbox, ccshim: list[str | Path], settings: dict[str, str]) -> None:
    """A miss and a local hit with one cache, and a remote hit with another."""
    name = f"n{uuid.uuid4().hex}"
    users = [settings | {"CCSHIM_DIR": f"{box.tmp}/{name}-{user}"} for user in "ab"]
    box.write("a.c", f"int {name};\n")
    box.succeed(["gcc", "-c", "a.c", "-o", "bare.o"])
    box.start_log()
    try:
        for env in (users[0], *users):
            box.remove("a.o")
            box.succeed([*ccshim, "gcc", "-c", "a.c"], env=env)
            assert box.read("a.o") == box.read("bare.o")
            box.succeed([*ccshim, "agent", "flush"], env=env)
    finally:
        for env in users:
            box.run([*ccshim, "agent", "stop"], env=env)
    calls = [(call["outcome"], call["remote"]) for call in box.log()[-3:]]
    assert calls == [("miss", False), ("hit", False), ("hit", True)], str(box.log()[-3:])


@pytest.fixture
def remotes(root: Path, box: Sandbox) -> Iterator[list[dict[str, str]]]:
    """The settings for each kind. They do not name the authority in tls/ca.pem."""
    tls = Certificates.create(root / "tls")
    with (
        Server("bazel", root / "grpc", tls=tls) as grpc,
        Nginx(root / "nginx", tls=tls, verify="off") as nginx,
        Minio(root / "minio") as minio,
    ):
        box.mkdir("shared")
        stores = grpc, nginx, minio.bucket(), SharedFolder(box.work / "shared")
        yield [
            {name: value for name, value in store.settings().items() if "_TLS_" not in name}
            for store in stores
        ]


@pytest.mark.long
@pytest.mark.usefixtures("seccomp")
def test_the_wheel_on_an_older_debian(
    box: Sandbox, older_root: Path, remotes: list[dict[str, str]]
) -> None:
    wheel = shutil.copy(package("amd64")[1], box.work)
    inside = older_root / box.root.relative_to("/")
    inside.mkdir(parents=True)
    mounts = f"mount --bind {box.root} {inside}; mount --rbind /dev {older_root}/dev"
    mounts += f"; mount -t proc proc {older_root}/proc"
    box.prefix = [*with_mounts(mounts), tool("chroot"), str(older_root)]
    box.prefix += ["env", "-C", str(box.work), "PATH=/usr/bin:/bin"]
    assert OLDER_DEBIAN in box.succeed(["cat", "/etc/os-release"])
    box.succeed(["python3", "-m", "venv", "env"])
    box.succeed(["env/bin/pip", "install", "--no-index", wheel])

    # Loading one of the system's name services would end the agent.
    box.write("nss.c", "#include <stdlib.h>\n__attribute__((constructor)) void f() { abort(); }")
    box.succeed(["gcc", "-shared", "-fPIC", "nss.c", "-o", "/usr/lib/libnss_foreign.so.2"])
    (older_root / "etc/nsswitch.conf").write_text("hosts: foreign files\nservices: foreign files\n")
    (older_root / "etc/hosts").write_text("127.0.0.1 localhost store\n")
    shutil.rmtree(older_root / "etc/ssl")
    grpc, https, s3, folder = remotes
    s3["AWS_ENDPOINT_URL"] = s3["AWS_ENDPOINT_URL"].replace("127.0.0.1", "store")
    s3["no_proxy"] = "store"
    for settings in (s3, folder):
        check_shares(box, ["env/bin/ccshim"], settings)

    for settings in (grpc, https):
        try:
            assert "PROBLEM  remote" in box.run(["env/bin/ccshim", "doctor"], env=settings).stdout
        finally:
            box.run(["env/bin/ccshim", "agent", "stop"], env=settings)
    # Where Debian and Alpine, Fedora, and conda keep their authorities.
    for bundle in (
        older_root / "etc/ssl/certs/ca-certificates.crt",
        older_root / "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        box.work / "env/ssl/cacert.pem",
    ):
        bundle.parent.mkdir(parents=True)
        shutil.copy(box.root / "tls/ca.pem", bundle)
        for settings in (grpc, https):
            check_shares(box, ["env/bin/ccshim"], settings)
            check_shares(box, ["env/bin/ccshim"], settings | {"SSL_CERT_FILE": ""})
        bundle.unlink()


@pytest.mark.long
def test_the_tarball_for_arm64_under_qemu(box: Sandbox, remotes: list[dict[str, str]]) -> None:
    qemu = tool("qemu-aarch64")
    box.succeed(["tar", "-xf", package("arm64")[0], "--strip-components=1"])
    agent = (box.work / "bin/ccshim-agent").rename(box.work / "bin/agent")
    box.script("bin/ccshim-agent", f'exec {qemu} {agent} "$@"')
    box.env["SSL_CERT_FILE"] = str(box.root / "tls/ca.pem")
    for settings in remotes:
        check_shares(box, [qemu, "bin/ccshim"], settings)
