"""More than -c: links, -E, -S, precompiled headers, modules and the failures of probes."""

import shutil

import pytest

from support.machine import is_sanitized, shell, tool, with_mounts
from support.sandbox import Sandbox
from support.sources import BROKEN, CALLS_F, INCLUDES_V, MAIN, WARNS

pytestmark = pytest.mark.usefixtures("seccomp")


@pytest.fixture(autouse=True)
def sources(box: Sandbox) -> None:
    box.write("main.c", CALLS_F)
    box.write("a.c", INCLUDES_V)
    box.define("v.h", 7)


@pytest.mark.parametrize(
    "flags",
    [
        "-E a.c",
        "-E a.c -o a.i",
        "-S a.c",
        "-S a.c -o -",
        "-fsyntax-only a.c",
        "-c main.c a.c",
        "main.c a.c",
        "-g -O2 main.c a.c -lm -o program",
        "-shared -fPIC a.c -o liba.so",
    ],
)
def test_step_hits_until_a_header_changes(box: Sandbox, cc: str, flags: str) -> None:
    box.warm(f"$CC {flags}")
    box.define("v.h", 8)
    assert box.outcome(f"$CC {flags}") == "miss"


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_linked_program_runs(box: Sandbox, cc: str, linker: str) -> None:
    tool(f"ld.{linker}")
    box.prepare("$CC -c main.c a.c")
    command = f"$CC -fuse-ld={linker} main.o a.o -o program"
    box.same_as_bare(command)
    box.compile(command)
    assert box.counts() == {"miss": 1, "hit": 1}
    assert box.run(["./program"]).exit == 7


def test_link_hits_over_its_old_output(box: Sandbox) -> None:
    for _ in range(3):
        box.compile("gcc main.c a.c -o program")
    assert box.counts() == {"miss": 1, "hit": 2}


@pytest.mark.parametrize("command", ["gcc -static", "arm-linux-gnueabihf-gcc"])
def test_static_and_cross_links(box: Sandbox, command: str) -> None:
    box.warm(f"{command} main.c a.c -o program")


@pytest.mark.parametrize(
    ("make", "use", "product"),
    [
        ("gcc -x c-header v.h -o v.h.gch", "gcc -Winvalid-pch -Werror -H -c a.c", "v.h.gch"),
        ("clang -x c-header v.h -o v.pch", "clang -include-pch v.pch -c a.c", "v.pch"),
    ],
    ids=["gcc", "clang"],
)
def test_precompiled_header(box: Sandbox, make: str, use: str, product: str) -> None:
    """gcc's precompiled headers differ from run to run, so they are judged by their use."""
    for value in (1, 2):
        box.define("v.h", value)
        box.succeed([box.program, "stats", "--zero"])
        for _ in range(2):
            box.remove(product)
            box.compile(make)
        assert box.counts() == {"miss": 1, "hit": 1}
        box.warm(use)


def test_clang_precompiled_header_records_mtimes(box: Sandbox) -> None:
    for _ in range(2):
        box.backdate("v.h")
        box.same_as_bare("clang -x c-header v.h -o v.pch")


@pytest.mark.parametrize(
    ("make", "use"),
    [
        ("g++ -fmodules-ts -c -x c++ m.cppm", "g++ -fmodules-ts -c use.cc"),
        ("clang++ --precompile m.cppm -o m.pcm", "clang++ -fprebuilt-module-path=. -c use.cc"),
    ],
    ids=["gcc", "clang"],
)
def test_cxx20_module(box: Sandbox, make: str, use: str) -> None:
    box.write("use.cc", "import m;\nint n = value;\n")
    for value in (1, 2):
        box.write("m.cppm", f"export module m;\nexport inline constexpr int value = {value};\n")
        box.succeed([box.program, "stats", "--zero"])
        for _ in range(2):
            shutil.rmtree(box.work / "gcm.cache", ignore_errors=True)
            box.remove("m.o", "m.pcm")
            box.compile(f"{make} -std=c++20")
        assert box.counts() == {"miss": 1, "hit": 1}, box.why()
        box.warm(f"{use} -std=c++20")


def test_clang_module_cache(box: Sandbox) -> None:
    box.write("module.modulemap", 'module v { header "v.h" }\n')
    command = f"clang -fmodules -fmodules-cache-path={box.root}/modules -I. -c a.c"
    for value in (1, 22):
        box.define("v.h", value)
        for _ in range(2):
            box.compile(command)
            built = box.read("a.o")
            box.prepare(command)
            assert built == box.read("a.o")


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (BROKEN, "-c"),
        ("#include <absent.h>\n", "-c"),
        ("#include <absent.h>\n", "-E"),
        (WARNS, "-Wall -Werror -c"),
        (MAIN, "-fno-such-flag -c"),
        (MAIN, "-labsent -o conftest"),
    ],
    ids=["syntax", "header", "preprocess", "werror", "flag", "library"],
)
def test_failed_probe_hits(box: Sandbox, cc: str, source: str, flags: str) -> None:
    box.write("conftest.c", source)
    box.warm(f"$CC conftest.c {flags}", fails=True)


def test_undefined_function_probe_hits(box: Sandbox, cc: str) -> None:
    """The message names a temporary object, which differs between bare runs too."""
    results = [box.run(box.launched("$CC main.c -o conftest")) for _ in range(2)]
    assert [result.exit for result in results] == [1, 1]
    assert "undefined reference to `f'" in results[1].stderr
    assert not box.exists("conftest")
    assert box.counts() == {"miss": 1, "hit": 1}


@pytest.mark.parametrize(
    "fault",
    [
        "kill -KILL $$",
        "ulimit -c 0; kill -SEGV $$",
        "kill -TERM $$",
        "echo 'a.c:1:1: internal compiler error: in f, at g.cc:1' >&2; exit 4",
        "echo 'cc1: out of memory allocating 65536 bytes' >&2; exit 1",
        "echo 'virtual memory exhausted: Cannot allocate memory' >&2; exit 1",
        "echo 'a.c:1: fatal error: error writing to x.s: No space left on device' >&2; exit 1",
        "echo 'a.c:1: fatal error: error writing to x.s: Disk quota exceeded' >&2; exit 1",
        "echo 'a.c:1: fatal error: v.h: Too many open files' >&2; exit 1",
        "echo 'a.c:1: fatal error: v.h: Input/output error' >&2; exit 1",
    ],
    ids="kill segv term ice malloc mmap disk quota descriptors io".split(),
)
@pytest.mark.parametrize("program", ["cc1", "as"])
def test_accident_is_not_cached(box: Sandbox, program: str, fault: str) -> None:
    box.wrap_tool(program, fault)
    for _ in range(2):
        assert box.run(box.launched("gcc -Btools/ -c a.c")).exit != 0
    assert box.counts() == {"bypass": 2}


def test_clang_crash_is_not_cached(box: Sandbox) -> None:
    box.write("a.c", "#pragma clang __debug crash\n")
    for _ in range(2):
        assert box.run(box.launched("clang -fno-crash-diagnostics -c a.c")).exit != 0
    assert box.counts() == {"bypass": 2}


def test_real_want_of_disk_is_not_cached(box: Sandbox, cc: str) -> None:
    box.bulky("a", 200_000)
    box.mkdir("out")
    command = "$CC -c a.c -o out/a.o"
    via = with_mounts("mount -t tmpfs -o size=64k none out")
    assert box.run(box.launched(command), via=via).exit != 0
    assert box.outcome(command) == "miss"


@pytest.mark.parametrize("limit", ["-v 30000", "-v 90000", "-f 50"])
def test_failure_under_a_limit_is_not_cached(box: Sandbox, limit: str) -> None:
    if is_sanitized() and "-v" in limit:
        pytest.skip("AddressSanitizer needs unlimited address space")
    box.write("a.c", "int table[] = {" + "1," * 400_000 + "};\n")
    via = shell(f'ulimit -c 0 {limit}; exec "$@"')
    if box.run(box.launched("gcc -c a.c"), via=via).exit == 0:
        pytest.skip("the compiler fits in the limit")
    box.compile("gcc -c a.c")
    assert "hit" not in box.counts()


def test_failure_to_write_is_not_replayed_once_mended(box: Sandbox, cc: str) -> None:
    command = "$CC -MD -c a.c -o out/a.o"
    assert box.run(box.launched(command)).exit != 0
    box.mkdir("out")
    box.drop_privileges()
    (box.work / "out").chmod(0o555)
    assert box.run(box.launched(command)).exit != 0
    (box.work / "out").chmod(0o755)
    assert box.outcome(command) == "miss"
