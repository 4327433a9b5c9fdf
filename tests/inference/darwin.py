"""An SDK with frameworks, a header map, and a stand-in for Apple's /usr/bin/clang."""

import struct

from support.machine import tool
from support.sandbox import Sandbox
from support.toolchains import conda_file

CLANG = "clang-16 --target=arm64-apple-macos11"
FRAMEWORKS = "sdk/System/Library/Frameworks"
INNER = f"{FRAMEWORKS}/Outer.framework/Versions/A/Frameworks/Inner.framework/Headers/Inner.h"
USES_FRAMEWORKS = "#include <Outer/Outer.h>\n#include <Kit/Kit.h>\nint v = V + KIT;\n"


def make_frameworks(box: Sandbox) -> None:
    """The SDK has Outer, which includes from a framework within it. The project has Kit."""
    tool("clang-16")
    outer = f"{FRAMEWORKS}/Outer.framework"
    box.write("sdk/usr/include/stdio.h", "int puts(const char *);\n")
    box.write(f"{outer}/Versions/A/Headers/Outer.h", "#import <stdio.h>\n#import <Inner/Inner.h>\n")
    box.define(INNER, 1)
    box.symlink(f"{outer}/Versions/Current", "A")
    for part in ("Headers", "Frameworks"):
        box.symlink(f"{outer}/{part}", f"Versions/Current/{part}")
    box.write("own/Kit.framework/PrivateHeaders/Kit.h", "#define KIT 10\n")
    box.mkdir("first")


def header_map(entries: dict[str, str]) -> bytes:
    """In the format that Xcode writes."""
    buckets, strings = [(0, 0, 0)] * 16, b"\0"
    for name, path in entries.items():
        slot = sum(name.lower().encode()) * 13 % len(buckets)
        while buckets[slot][0]:
            slot = (slot + 1) % len(buckets)
        buckets[slot] = (len(strings), len(strings) + len(name) + 1, 0)
        strings += f"{name}\0{path}\0".encode()
    head = struct.pack("<4sHHIIII", b"pamh", 1, 0, 24 + 12 * 16, len(entries), 16, 0)
    return head + b"".join(struct.pack("<III", *bucket) for bucket in buckets) + strings


def with_lipo(box: Sandbox) -> None:
    """Apple's. clang leaves folders behind for a universal build, which a hit need not repeat."""
    box.symlink("tools/lipo", conda_file("cctools_osx-64", "bin/*-darwin*-lipo"))
    (box.root / "litter").mkdir()
    box.env |= box.path_with("tools") | {"TMPDIR": str(box.root / "litter")}
