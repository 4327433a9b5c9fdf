"""Links for macOS, with Apple's ld64 and with lld. Each call is compared with the bare driver's."""

import os
import shutil

import pytest

from faults.mounts import settle
from mend.darwin import Darwin
from support.machine import tool
from support.sandbox import Sandbox
from support.toolchains import conda_file

MAIN = "int f(void);\nint main(void) { return f(); }\n"
FRAMEWORKS = "sdk/System/Library/Frameworks"


@pytest.fixture(params=["ld64", pytest.param("lld", marks=pytest.mark.repeated)])
def mac(request: pytest.FixtureRequest, box: Sandbox) -> Darwin:
    darwin = Darwin(box, "arm64", request.param)
    darwin.object("main", MAIN)
    return darwin


def stub(box: Sandbox, path: str, name: str, symbol: str = "_f", passes_on: str = "") -> None:
    targets = "targets: [ x86_64-macos, arm64-macos ]"
    more = f"reexported-libraries:\n  - {targets}\n    libraries: [ '{passes_on}' ]\n"
    box.write(
        path,
        f"--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: '{name}'\n"
        f"{more if passes_on else ''}exports:\n  - {targets}\n    symbols: [ {symbol} ]\n...\n",
    )


def failures(box: Sandbox, command: str) -> list[str]:
    return [box.outcome(command, fails=True) for _ in range(2)]


def test_a_library_that_shadows_another(box: Sandbox, mac: Darwin) -> None:
    command = f"{mac.ld} main.o -Learly -L/opt/x -lf"
    box.mkdir("early", "sdk/opt/x")
    assert failures(box, command) == ["miss", "hit"]
    for folder in ("sdk/usr/local/lib", "sdk/opt/x"):
        stub(box, f"{folder}/libf.tbd", f"/{folder}/libf.dylib")
        box.warm(command)
    mac.archive("early/libf.a", "f")
    box.warm(command)
    mac.dylib("f")
    os.rename(box.work / "libf.dylib", box.work / "early/libf.dylib")
    box.warm(command)


def test_a_framework_that_shadows_another(box: Sandbox, mac: Darwin) -> None:
    command = f"{mac.ld} main.o -F mine -framework Kit"
    box.mkdir("mine")
    assert failures(box, command) == ["miss", "hit"]
    for folder in (FRAMEWORKS, "sdk/Library/Frameworks", "mine"):
        stub(box, f"{folder}/Kit.framework/Versions/A/Kit.tbd", f"/{folder}/Kit.framework/Kit")
        box.symlink(f"{folder}/Kit.framework/Kit.tbd", "Versions/A/Kit.tbd")
        box.warm(command)


def test_a_framework_that_another_passes_on(box: Sandbox, mac: Darwin) -> None:
    inner = "/System/Library/Frameworks/Core.framework/Versions/A/Core"
    stub(box, f"{FRAMEWORKS}/Kit.framework/Kit.tbd", "/Kit.framework/Kit", "_kit", inner)
    command = f"{mac.ld} main.o -framework Kit"
    stub(box, f"sdk{inner}.tbd", inner, "_other")
    assert failures(box, command) == ["miss", "hit"]
    stub(box, f"sdk{inner}.tbd", inner)
    box.warm(command)


def test_a_library_that_another_passes_on(box: Sandbox, mac: Darwin) -> None:
    box.mkdir("lib", "inner")
    mac.object("outer", "int outer;\n")

    def make_inner(symbol: str) -> None:
        mac.object("g", f"int {symbol}(void) {{ return 1; }}\n")
        path = "inner/libg.dylib"
        box.prepare(f"{mac.ld} -shared g.o -install_name @rpath/libg.dylib -o {path}", path)

    make_inner("other")
    flags = "-Wl,-reexport_library,inner/libg.dylib -rpath @loader_path/../inner"
    box.prepare(f"{mac.ld} -shared outer.o {flags} -o lib/libf.dylib", "lib/libf.dylib")
    assert failures(box, f"{mac.ld} main.o -Llib -lf") == ["miss", "hit"]
    make_inner("f")
    box.warm(f"{mac.ld} main.o -Llib -lf")


@pytest.mark.parametrize("input_", ["auto.o", "auto.c"])
def test_a_library_that_an_object_names(box: Sandbox, mac: Darwin, input_: str) -> None:
    mac.object("auto", f'__asm__(".linker_option \\"-lf\\"");\n{MAIN}')
    box.mkdir("early")
    for folder in ("sdk/usr/lib", "early"):
        stub(box, f"{folder}/libf.tbd", f"/{folder}/libf.dylib")
        # A file that only the linker's list shows must be older than the link.
        settle()
        box.warm(f"{mac.ld} {input_} -Learly")


def test_files_that_options_name(box: Sandbox, mac: Darwin) -> None:
    options = "-Wl,-filelist,objects -exported_symbols_list names -Wl,-sectcreate,__TEXT,__x,data"
    command = f"{mac.ld} -dynamiclib main.o {options} -compatibility_version 1 -o a.dylib"
    mac.object("f", "int f(void) { return 1; }\n")
    for name, text in (("objects", "f.o\n"), ("names", "_f\n"), ("data", "one")):
        box.write(name, text)
    box.warm(command)
    for name, text in (("names", "_main\n"), ("data", "two")):
        box.write(name, text)
        box.warm(command)
    mac.object("f", "int f(void) { return 2; }\n")
    box.warm(command)


@pytest.mark.parametrize("zero_dates", [False, True])
def test_the_dates_of_objects(box: Sandbox, mac: Darwin, zero_dates: bool) -> None:
    box.env |= {"ZERO_AR_DATE": "1"} if zero_dates else {}
    is_dated = mac.linker == "ld64" and not zero_dates
    box.write("f.c", "int f(void) { return 1; }\n")
    box.prepare(f"{mac.cc} -g -c f.c", "f.o")
    box.warm(f"{mac.ld} -g main.o f.o")
    box.backdate("f.o")
    assert box.outcome(f"{mac.ld} -g main.o f.o") == ("miss" if is_dated else "hit")


def test_a_universal_link(box: Sandbox) -> None:
    """clang leaves folders in TMPDIR here, so only the outputs are compared."""
    mac = Darwin(box, "arm64", "ld64")
    box.symlink("tools/lipo", conda_file("cctools_osx-64", "bin/*-darwin*-lipo"))
    both = "-Btools -arch arm64 -arch x86_64"
    box.write("main.c", MAIN)
    box.prepare(f"{mac.cc} {both} -g -c main.c", "main.o")
    command = f"{mac.ld} {both} main.o -lf"
    for name in ("/one.dylib", "/two.dylib", ""):
        if name:
            stub(box, "sdk/usr/lib/libf.tbd", name)
        else:
            box.backdate("main.o")
        box.prepare(command)
        expected = box.read("a.out")
        for _ in range(2):
            box.compile(command)
            assert box.read("a.out") == expected
    assert box.counts() == {"miss": 3, "hit": 3}


def test_a_probe_with_debug_information(box: Sandbox, mac: Darwin) -> None:
    """The program names a temporary object, so its bytes differ from run to run."""
    box.symlink("tools/dsymutil", tool("dsymutil"))
    box.write("conftest.c", "int main(void) { return 0; }\n")
    command = f"{mac.ld} -Btools -g -O2 -o conftest conftest.c"
    bare = box.effects(box.split(command))
    miss, hit = (box.effects(box.launched(command)) for _ in range(2))
    assert box.counts() == {"miss": 1, "hit": 1}, box.why()
    assert "file conftest.dSYM/Contents/Resources/DWARF/conftest" in hit
    assert hit == miss
    assert {k: v[:10] for k, v in hit.items()} == {k: v[:10] for k, v in bare.items()}


def test_a_second_checkout(box: Sandbox, mac: Darwin) -> None:
    mac.archive("lib/libf.a", "f")
    for name in ("one", "two"):
        shutil.copytree(box.work, box.root / name)
    command = f"{mac.ld} main.o -Llib -lf".replace("-isysroot sdk", "-isysroot $WORK/sdk")
    for name in ("one", "two"):
        box.compile(command, cwd=box.root / name)
    assert box.counts() == {"miss": 1, "hit": 1}


def test_a_second_checkout_gets_its_own_debug_map(box: Sandbox, mac: Darwin) -> None:
    box.write("f.c", "int f(void) { return 1; }\n")
    box.prepare(f"{mac.cc} -g -c f.c", "f.o")
    command = f"{mac.ld} main.o f.o".replace("-isysroot sdk", "-isysroot $WORK/sdk")
    for name in ("one", "two"):
        box.mkdir(name)
        for file in ("main.o", "f.o"):
            shutil.copy2(box.work / file, box.work / name)
        assert box.outcome(command, cwd=name) == "miss"


def test_a_variable_that_makes_the_linker_write(box: Sandbox, mac: Darwin) -> None:
    mac.archive("libf.a", "f")
    box.env |= {"LD_TRACE_ARCHIVES": "1", "LD_TRACE_FILE": "trace"}
    box.bypassed(f"{mac.ld} main.o libf.a")


def test_the_real_system_library(box: Sandbox, mac: Darwin) -> None:
    """Its stub describes dozens of others, and libomp is a real library too."""
    system = conda_file("zig", "lib/zig/libc/darwin/libSystem.tbd")
    box.write("sdk/usr/lib/libSystem.tbd", system.read_bytes())
    box.write("a.c", MAIN.replace("f(", "getpid("))
    folder = conda_file("llvm-openmp", "lib/libomp.dylib").parent
    box.warm(f"{mac.ld} -mmacosx-version-min=15 a.c -L{folder} -lomp")
