"""As test_coverage.py, for each linker."""

from pathlib import Path

import pytest

from inference.test_coverage import audit_box
from links.test_elf import MAIN, compile_object, defining, library
from links.test_macho import FRAMEWORKS, stub
from mend.darwin import Darwin
from support.sandbox import Sandbox
from support.toolchains import conda_file

pytestmark = pytest.mark.usefixtures("seccomp")

OTHERS = ("gcc gold", "gcc mold", "clang++ bfd", "clang lld", "gxx_linux-64 bfd", "clangxx bfd")


@pytest.mark.parametrize(
    "tools", ["gcc bfd", *(pytest.param(n, marks=pytest.mark.repeated) for n in OTHERS)]
)
def test_elf(root: Path, tools: str) -> None:
    compiler, linker = tools.split()
    patterns = {"gxx_linux-64": "bin/*-g++", "clangxx": "bin/clang"}
    program = conda_file(compiler, patterns[compiler]) if compiler in patterns else compiler
    folder = f"-B{conda_file('mold', 'bin/mold').parent}" if linker == "mold" else ""
    driver = f"{program} {folder} -fuse-ld={linker}"

    def body(box: Sandbox) -> None:
        compile_object(box, "main.o", MAIN)
        library(box, "late/libg.so", defining(1, "g"))
        needs_g = "-Llate -lg '-Wl,-rpath,$ORIGIN/../late'"
        library(box, "lib/libf.so", "int g(void); int f(void) { return g(); }", needs_g)
        box.write("probe.c", defining(0, "main"))
        box.compile(f"{driver} main.o -Lnone -Llib -lf -lm -o one")
        box.compile(f"{driver} -g probe.c -static -o two")
        for flags in ("-o three", "-lnone -o four"):
            assert box.run(box.launched(f"{driver} main.o {flags}")).exit == 1

    audit_box(root, body, 4)


@pytest.mark.parametrize("linker", ["ld64", pytest.param("lld", marks=pytest.mark.repeated)])
def test_darwin_frameworks(root: Path, linker: str) -> None:
    def body(box: Sandbox) -> None:
        mac = Darwin(box, "arm64", linker)
        inner = "/System/Library/Frameworks/Core.framework/Versions/A/Core"
        stub(box, f"{FRAMEWORKS}/Kit.framework/Kit.tbd", "/Kit.framework/Kit", "_kit", inner)
        stub(box, f"sdk{inner}.tbd", inner)
        mac.object("main", MAIN)
        mac.archive("lib/libg.a", "g")
        mac.dylib("h")
        system = conda_file("zig", "lib/zig/libc/darwin/libSystem.tbd")
        box.write("sdk/usr/lib/libSystem.tbd", system.read_bytes())
        box.mkdir("mine")
        box.compile(f"{mac.ld} main.o -F mine -framework Kit -Llib -lg -L. -lh -o one")
        box.compile(f"{mac.ld} -g main.c -framework Kit -o two")
        assert box.run(box.launched(f"{mac.ld} main.o -L. -lh -o three")).exit == 1

    audit_box(root, body, 3)
