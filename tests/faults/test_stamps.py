"""Files that change and keep their inode, size and times."""

import contextlib
import ctypes
import mmap
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from faults.mounts import Mounts, settle
from support.machine import tool, unshare
from support.processes import wait_until_compiling
from support.sandbox import Sandbox
from support.sources import SLOW_CXX
from support.workspace import OLD_TIME

pytestmark = pytest.mark.usefixtures("seccomp")

COMMAND = "gcc -Im -Isystem -S a.c"
FUSE = "bindfs --ctime-from-mtime -o attr_timeout=0,entry_timeout=0,negative_timeout=0 back"
OTHER_DISKS = [pytest.param(name, marks=pytest.mark.long) for name in ("xfs", "btrfs")]
IMAGES = {
    "squashfs": f"mksquashfs tree image -noappend -quiet -all-time {OLD_TIME}",
    "erofs": f"mkfs.erofs -T{OLD_TIME} image tree",
    "ext4": "mkfs.ext4 -qF -d tree image 4M",
}


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("a.c", "#include <v.h>\nint v = V;\n")
    box.define("system/v.h", 9)


@pytest.fixture(params=["statx", "no-statx"])
def kernel(request: pytest.FixtureRequest, box: Sandbox, mounts: Mounts) -> None:
    """Repeat a test as on a kernel that tells no mount's id."""
    if request.param == "no-statx":
        box.prefix += [box.install("confine"), "no-statx"]


def mount_image(mounts: Mounts, under_overlay: bool) -> None:
    mounts.mount("layer" if under_overlay else "m", "mount -o loop,ro image")
    if under_overlay:
        mounts.overlay("m", "layer")


@pytest.mark.usefixtures("kernel")
def test_a_lower_layer_gains_a_header(box: Sandbox, mounts: Mounts) -> None:
    box.mkdir("top/include", "bottom/include")
    command = "gcc -Im/include -Isystem -S a.c"
    for _ in range(2):
        mounts.overlay("m", "top:bottom")
        settle()
        box.warm(command)
        mounts.unmount_all()
        box.define("bottom/include/v.h", 2)


def test_a_folder_of_one_layer_comes_to_be_merged(box: Sandbox, mounts: Mounts) -> None:
    box.mkdir("top/include", "bottom")
    for _ in range(2):
        mounts.overlay("m", "top:bottom")
        settle()
        box.warm("gcc -Im/include -Isystem -S a.c")
        mounts.unmount_all()
        box.define("bottom/include/v.h", 2)


@pytest.mark.parametrize("under_overlay", [False, True])
@pytest.mark.parametrize("kind", IMAGES)
def test_a_rebuilt_image(box: Sandbox, mounts: Mounts, kind: str, under_overlay: bool) -> None:
    for value in (1, 2):
        box.define("tree/v.h", value, OLD_TIME)
        box.remove("image")
        box.prepare(IMAGES[kind])
        if kind == "ext4":
            box.prepare(f"debugfs -w -R 'set_inode_field v.h ctime @{OLD_TIME}' image")
        mount_image(mounts, under_overlay)
        box.warm(COMMAND)
        mounts.unmount_all()


@pytest.mark.usefixtures("kernel")
@pytest.mark.parametrize("under_overlay", [False, True])
def test_an_image_that_is_patched(box: Sandbox, mounts: Mounts, under_overlay: bool) -> None:
    """Its file was written through the kernel, and so has times like those on any disk."""
    box.prepare("mkfs.ext4 -qF -I 256 image 4M")
    mounts.mount("m", "mount -o loop image")
    (mounts.work / "m/v.h").write_text("#define V 1\n")
    mounts.unmount_all()
    for _ in range(2):
        mount_image(mounts, under_overlay)
        settle()
        box.warm(COMMAND)
        mounts.unmount_all()
        box.write("image", box.read("image").replace(b"#define V 1", b"#define V 2"))


def test_fuse_that_makes_up_its_times(box: Sandbox, mounts: Mounts) -> None:
    box.mkdir("back")
    box.backdate("back", OLD_TIME)
    mounts.mount("m", FUSE)
    box.warm(COMMAND)
    for value in (1, 2):
        box.define("back/v.h", value, OLD_TIME)
        box.backdate("back", OLD_TIME)
        box.warm(COMMAND)


def test_a_compiler_on_fuse_is_identified_again(box: Sandbox, mounts: Mounts) -> None:
    box.write(".ccshim.conf", "[rule mark]\ncompiler = clang\nadd = -DMARKED\n")
    box.write("b.c", "#ifdef MARKED\nint marked;\n#endif\n")
    box.mkdir("back")
    mounts.mount("m", FUSE)
    for name in ("gcc", "clang"):
        box.script("back/cc", f'exec {tool(name):<100} "$@"', OLD_TIME)
        assert ("marked" in box.compile("m/cc -E b.c")) == (name == "clang")


@contextlib.contextmanager
def mapped(path: Path) -> Iterator[Callable[[int], None]]:
    """Sets V through a shared mapping. Unlike Python's own mmap, it leaves no descriptor open."""
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.POINTER(ctypes.c_char)
    size, protection = ctypes.c_size_t(mmap.PAGESIZE), mmap.PROT_READ | mmap.PROT_WRITE
    with path.open("r+b") as file:
        page = libc.mmap(None, size, protection, mmap.MAP_SHARED, file.fileno(), ctypes.c_long(0))

    def define(value: int) -> None:
        # On tmpfs, a read makes the page writable with no change to any time.
        page[page[:12].index(b"V") + 2] = str(value).encode()

    try:
        yield define
    finally:
        libc.munmap(page, size)


def mount_writable(box: Sandbox, mounts: Mounts, place: str) -> None:
    box.mkdir("m", "lower")
    if place == "tmpfs":
        mounts.mount("m", "mount -t tmpfs tmpfs")
    elif place == "overlay":
        mounts.overlay("m", "lower")
    elif place == "overlay on tmpfs":
        mounts.mount("memory", "mount -t tmpfs tmpfs")
        box.prepare("mkdir memory/lower memory/files memory/work")
        mounts.overlay("m", "memory/lower", "memory")
    elif place in ("xfs", "btrfs"):
        box.prepare("truncate -s 300M ../image")
        box.prepare(f"mkfs.{place} -q ../image")
        mounts.mount("m", "mount -o loop ../image")
    (mounts.work / "m/v.h").write_text("#define V 0\n")


@pytest.mark.parametrize("place", ["tmpfs", "overlay on tmpfs"])
def test_a_mapping_that_comes_and_goes(box: Sandbox, mounts: Mounts, place: str) -> None:
    mount_writable(box, mounts, place)
    settle()
    box.warm(COMMAND)
    with mapped(mounts.work / "m/v.h") as define:
        define(1)
    box.warm(COMMAND)


@pytest.mark.parametrize("place", ["disk", "another's", "overlay", *OTHER_DISKS])
def test_a_page_that_is_already_dirty(box: Sandbox, mounts: Mounts, place: str) -> None:
    mount_writable(box, mounts, place)
    if place == "another's":
        os.chown(box.work / "m/v.h", 1, 1)
        box.prefix += [tool("setpriv"), "--bounding-set=-lease"]
    with mapped(mounts.work / "m/v.h") as define:
        for value in (1, 2):
            define(value)
            settle()
            box.warm(COMMAND)


@pytest.mark.parametrize("place", ["disk", pytest.param("tmpfs", marks=pytest.mark.long)])
def test_a_mapped_write_during_the_compile(box: Sandbox, mounts: Mounts, place: str) -> None:
    mount_writable(box, mounts, place)
    box.write("slow.cc", f"#include <v.h>\nint v = V;\n{SLOW_CXX}")
    with mapped(mounts.work / "m/v.h") as define:
        define(1)
        settle()
        process = box.start(box.launched("g++ -Im -S slow.cc"))
        wait_until_compiling(process)
        define(2)
        assert box.finish(process).exit == 0
    assert box.bypass_reasons() == ["input_changed"]


def calls_of_a_hit(box: Sandbox, command: str) -> str:
    record, hits = box.root / "calls", box.counts().get("hit", 0)
    box.succeed([tool("strace"), "-o", record, "--trace=%file", *box.launched(command)])
    assert box.counts()["hit"] == hits + 1, box.why()
    return record.read_text()


def test_a_fresh_container_reads_nothing_again(box: Sandbox, mounts: Mounts) -> None:
    if box.prepare("stat -f -c %T .") not in ("ext2/ext3", "xfs"):
        pytest.skip("needs layers on ext4 or xfs")
    names = [f"h{number}.h" for number in range(20)]
    for name in names:
        box.write(f"bottom/second/{name}", f"int {name[:-2]};\n")
    box.write("b.c", "".join(f"#include <{name}>\n" for name in names))
    box.mkdir("top/first", "bottom/first")
    command = "gcc -Im/first -Im/second -S b.c"
    mounts.overlay("m", "top:bottom", "one")
    settle()
    box.warm(command)
    mounts.unmount_all()
    # The second container gets another device number.
    mounts.mount("other", "mount -t tmpfs tmpfs")
    mounts.overlay("m", "top:bottom", "two")
    time.sleep(1.1)
    first, second = (calls_of_a_hit(box, command) for _ in range(2))
    assert not re.search(r"open.*h\d+\.h", first + second)
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 8):
        assert second.count("h7.h") == 1


def test_a_new_namespace_reads_nothing_again(box: Sandbox) -> None:
    """Bazel makes one for each action."""
    if box.prepare("stat -f -c %T . /usr").split() != ["ext2/ext3"] * 2:
        pytest.skip("needs ext4")
    settle()
    box.warm(COMMAND)
    box.prefix = unshare("--mount")
    assert not re.search(r'open.*(v\.h|cc1)"', calls_of_a_hit(box, COMMAND))
