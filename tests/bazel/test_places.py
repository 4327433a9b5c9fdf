"""Compilers that are part of the build, in folders laid out as Bazel's are, without Bazel."""

import itertools
import shutil
from pathlib import Path

import pytest

from support.machine import tool
from support.sandbox import Sandbox
from support.servers import Server

pytestmark = pytest.mark.usefixtures("seccomp")

CLANG = "external/llvm/bin/clang"
COMPILE = "-MD -c a.c -o a.o"
SOURCE = "#include <stddef.h>\nint main(void) { return V; }\n"
NUMBERS = itertools.count(1)


class Checkout:
    """A workspace and its output base. The toolchain has a copy of clang, with a stddef.h."""

    def __init__(self, box: Sandbox, name: str, toolchain: str = "external/llvm") -> None:
        self.box, self.toolchain = box, toolchain
        self.workspace, self.base = box.work / f"{name}/ws", box.work / f"{name}-output/base"
        self.execroot = self.base / "execroot/_main"
        self.files = (
            self.base if toolchain.startswith("external/") else self.workspace
        ) / toolchain
        box.write(self.base / "DO_NOT_BUILD_HERE", str(self.workspace))
        box.write(self.workspace / "a.c", SOURCE)
        box.symlink(self.execroot / "a.c", self.workspace / "a.c")
        box.symlink(self.execroot / toolchain, self.files)
        box.write(self.files / "bin/clang-14", Path(tool("clang")).read_bytes(), 0o755)
        box.symlink(self.files / "bin/clang", "clang-14")
        resources = box.succeed([self.files / "bin/clang", "-print-resource-dir"]).strip()
        self.header = Path(resources) / "include/stddef.h"
        assert self.header.is_relative_to(self.files)
        box.write(self.header, "#define V 1\n")

    def outcome(self, command: str, sandboxed: bool = True, **env: str) -> str:
        """Compares with the bare compiler. @HERE@ and @BASE@ stand for those folders."""
        top = self.base / f"sandbox/linux-sandbox/{next(NUMBERS)}"
        cwd = top / "execroot/_main" if sandboxed else self.execroot
        if sandboxed:
            inputs = [path.relative_to(self.files) for path in self.files.rglob("*")]
            for name in ("a.c", *(Path(self.toolchain) / path for path in inputs)):
                if (self.execroot / name).is_file():
                    self.box.symlink(cwd / name, self.execroot / name)
        command = command.replace("@HERE@", str(cwd)).replace("@BASE@", str(self.base))
        outcome = self.box.outcome(command, cwd=cwd, env={"PWD": "/proc/self/cwd", **env})
        shutil.rmtree(top, ignore_errors=True)
        return outcome

    def remove(self) -> None:
        shutil.rmtree(self.base.parent)
        shutil.rmtree(self.workspace.parent)


@pytest.mark.parametrize(
    ("command", "sandboxed", "relocate"),
    [
        (f"{CLANG} -no-canonical-prefixes -g {COMPILE}", True, "off"),
        (f"{CLANG} -no-canonical-prefixes -g {COMPILE}", True, "on"),
        (f"{CLANG} -no-canonical-prefixes {COMPILE}", False, "off"),
        (f"{CLANG} {COMPILE}", True, "off"),
        (f"@HERE@/{CLANG} -no-canonical-prefixes {COMPILE}", True, "off"),
        (f"@BASE@/{CLANG} {COMPILE}", True, "off"),
        (f"{CLANG} -no-canonical-prefixes -Xclang -fno-pch-timestamp {COMPILE}", True, "off"),
    ],
)
def test_second_checkout_hits(box: Sandbox, command: str, sandboxed: bool, relocate: str) -> None:
    box.env["CCSHIM_RELOCATE"] = relocate
    first, second = Checkout(box, "one"), Checkout(box, "far/second")
    assert [first.outcome(command, sandboxed) for _ in range(2)] == ["miss", "hit"], box.why()
    first.remove()
    assert second.outcome(command, sandboxed) == "hit", box.why()
    box.write(second.header, "#define V 2\n")
    assert second.outcome(command, sandboxed) == "miss"


def test_toolchain_in_the_workspace(box: Sandbox) -> None:
    command = f"tools/bin/clang {COMPILE}"
    first, second, third = (Checkout(box, name, "tools") for name in ("one", "two", "three"))
    box.write(third.header, "#define V 3\n")
    assert [c.outcome(command) for c in (first, second, third)] == ["miss", "hit", "miss"]


def test_link_that_leads_to_another_copy_of_the_compiler(box: Sandbox) -> None:
    """Every file that the first compile read is the same in the second checkout."""
    first, second, other = (Checkout(box, name) for name in ("one", "two", "other"))
    box.write(other.header, "#define V 2\n")
    for checkout in (first, second):
        shutil.copytree(checkout.files, checkout.base / "external/spare", symlinks=True)
    shutil.copytree(other.files, second.base / "external/other", symlinks=True)
    for checkout, name in ((first, "spare"), (second, "other")):
        (checkout.files / "bin/clang").unlink()
        box.symlink(checkout.files / "bin/clang", checkout.base / f"external/{name}/bin/clang")
    assert [c.outcome(f"{CLANG} {COMPILE}") for c in (first, second)] == ["miss", "miss"]


def test_link_that_climbs_out_of_the_workspace(box: Sandbox) -> None:
    checkouts = [Checkout(box, name, "tools") for name in ("one", "two")]
    box.write(checkouts[1].header, "#define V 2\n")
    for checkout in checkouts:
        checkout.files.rename(checkout.workspace.parent / "beside")
        box.symlink(checkout.files, "../beside")
    command = f"tools/bin/clang {COMPILE}"
    assert [c.outcome(command, sandboxed=False) for c in checkouts] == ["miss", "miss"]


@pytest.mark.parametrize("way", ["file", "macro", "flag", "variable"])
def test_path_of_the_first_checkout_does_not_move(box: Sandbox, way: str) -> None:
    """Both read a header of the first, and the second has one like it that neither reads."""
    first, second = Checkout(box, "one"), Checkout(box, "two")
    path = first.workspace / "w.h"
    include = {"file": f'"{path}"', "macro": "H"}.get(way, "<w.h>")
    flag = {"macro": f"'-DH=<{path}>'", "flag": f"-I{path.parent}"}.get(way, "")
    env = {"CPATH": str(path.parent)} if way == "variable" else {}
    for checkout in (first, second):
        box.write(checkout.workspace / "w.h", "#define W 1\n")
        box.write(checkout.workspace / "a.c", f"#include {include}\nint w = W;\n")
    command = f"{CLANG} {flag} -Xclang -fno-pch-timestamp -c a.c -o a.o"
    assert first.outcome(command, **env) == "miss"
    box.write(path, "#define W 2\n")
    assert second.outcome(command, **env) == "miss"


def test_output_that_names_the_output_base_stays(box: Sandbox) -> None:
    first, second = Checkout(box, "one"), Checkout(box, "two")
    for checkout in (first, second):
        box.write(checkout.header, "#define V 1\nconst char *file = __FILE__;\n")
    outcomes = [c.outcome(f"{CLANG} {COMPILE}") for c in (first, first, second)]
    assert outcomes == ["miss", "hit", "miss"]


def test_link_with_a_temporary_response_file(box: Sandbox) -> None:
    outcomes = []
    for name in ("one", "two"):
        checkout = Checkout(box, name)
        words = box.write(
            box.tmp / name, "a.c -o app -nostdlib -shared -resource-dir nowhere -DV=1"
        )
        box.write(checkout.workspace / "a.c", "int v = V;\n")
        outcomes.append(checkout.outcome(f"{CLANG} @{words}"))
        words.unlink()
    assert outcomes == ["miss", "hit"], box.why()


@pytest.mark.parametrize("flag", ["", "-fno-canonical-system-headers"])
@pytest.mark.parametrize("gcc", ["external/llvm/bin/gcc", "gcc"])
def test_gcc_with_headers_in_the_output_base(box: Sandbox, gcc: str, flag: str) -> None:
    outcomes = []
    for name in ("one", "other"):
        checkout = Checkout(box, name)
        box.symlink(checkout.files / "bin/gcc", tool("gcc"))
        folder = f"external/llvm/{checkout.header.parent.relative_to(checkout.files)}"
        outcomes.append(checkout.outcome(f"{gcc} {flag} -isystem {folder} {COMPILE}"))
    assert outcomes == ["miss", "hit"], box.why()


def test_second_machine_hits_on_the_remote(box: Sandbox) -> None:
    first, second = Checkout(box, "one"), Checkout(box, "far/second")
    command = f"@BASE@/{CLANG} {COMPILE}"
    with Server("buildbox", box.root / "server") as server:
        box.env |= server.settings()
        try:
            # An action cannot start the agent.
            box.succeed([box.program, "agent", "start"])
            assert first.outcome(command) == "miss"
            box.succeed([box.program, "agent", "flush"])
            box.succeed([box.program, "clear"])
            first.remove()
            assert (second.outcome(command), box.stats()["remote_hits"]) == ("hit", 1), box.why()
        finally:
            box.ccshim("agent", "stop")


@pytest.mark.parametrize(
    ("flags", "pwd"),
    [
        ("-flto -g -Xclang -fno-pch-timestamp", "/proc/self/cwd"),
        ("-fprofile-instr-generate -fcoverage-mapping", "/proc/self/cwd"),
        ("-no-canonical-prefixes -fprofile-instr-generate -fcoverage-mapping", ""),
        ("-Xclang -main-file-name -Xclang unknown.c", "/proc/self/cwd"),
        ("-g -ffile-prefix-map={above}=/x", "/proc/self/cwd"),
        ("-no-canonical-prefixes -g -fdebug-prefix-map={above}=/x", ""),
    ],
)
def test_path_that_no_search_finds_stays(box: Sandbox, flags: str, pwd: str) -> None:
    checkouts = [Checkout(box, name) for name in ("one", "two")]
    for checkout in checkouts:
        box.write(checkout.header, "#define V 1\nint f(void) { return 0; }\n")
    command = f"{CLANG} {flags.format(above=box.work)} -c a.c -o a.o"
    assert [c.outcome(command, sandboxed=False, PWD=pwd) for c in checkouts] == ["miss", "miss"]


def test_gcc_lto_has_the_working_directory(box: Sandbox) -> None:
    checkouts = [Checkout(box, name) for name in ("one", "two")]
    for checkout in checkouts:
        box.symlink(checkout.files / "bin/gcc", tool("gcc"))
    command = "external/llvm/bin/gcc -flto -frandom-seed=1 -DV=1 -c a.c -o a.o"
    assert [c.outcome(command, sandboxed=False, PWD="") for c in checkouts] == ["miss", "miss"]


def test_include_that_climbs_out_of_the_workspace(box: Sandbox) -> None:
    """gcc knows w.h by its real path, which is shorter than the one in the sandbox."""
    outcomes, folder = [], "long" * 50
    for name in ("one", "two"):
        checkout = Checkout(box, name, "tools")
        header = box.write(checkout.workspace / "w.h", '#include "../beside.h"\n')
        box.symlink(checkout.files / folder / "w.h", header)
        box.write(checkout.workspace / "a.c", "#include <w.h>\n")
        box.write(checkout.workspace.parent / "beside.h", f"int {name};\n")
        outcomes.append(checkout.outcome(f"gcc -isystem tools/{folder} -c a.c -o a.o"))
    assert outcomes == ["miss", "miss"]


@pytest.mark.parametrize("way", ["flag", "variable", "header"])
def test_search_from_above_the_workspace_does_not_move(box: Sandbox, way: str) -> None:
    first, second = Checkout(box, "one"), Checkout(box, "two")
    header = box.write("outer.h", '#include "one/ws/w.h"\n')
    flag = {"flag": f"-I{box.work}", "header": f"-include {header}"}.get(way, "")
    env = {"CPATH": str(box.work)} if way == "variable" else {}
    for checkout in (first, second):
        box.write(checkout.workspace / "w.h", "#define W 1\n")
        include = "" if way == "header" else "#include <one/ws/w.h>\n"
        box.write(checkout.workspace / "a.c", include + "int w = W;\n")
    command = f"{CLANG} {flag} -c a.c -o a.o"
    assert first.outcome(command, **env) == "miss"
    box.write(first.workspace / "w.h", "#define W 2\n")
    assert second.outcome(command, **env) == "miss"


@pytest.mark.parametrize("start", ["mirror", "{work}/mirror"])
def test_path_that_only_ends_like_the_workspace(box: Sandbox, start: str) -> None:
    checkouts = [Checkout(box, name) for name in ("one", "two")]
    folders = [f"{start.format(work=box.work)}{c.workspace}" for c in checkouts]
    for checkout, (value, folder) in itertools.product(checkouts, enumerate(folders)):
        box.write(checkout.execroot / folder / "w.h", f"#define W {value}\n")
        box.write(checkout.workspace / "a.c", "#include <w.h>\nint w = W;\n")
    commands = [f"{CLANG} -I{folder} -c a.c -o a.o" for folder in folders]
    assert [c.outcome(x, sandboxed=False) for c, x in zip(checkouts, commands, strict=True)] == [
        "miss",
        "miss",
    ]


@pytest.mark.parametrize("names", [("one", "a b#"), ("a b#", "one"), ("one", "a\\b")])
def test_dependency_file_spells_the_other_checkout(box: Sandbox, names: tuple) -> None:
    first, second = (Checkout(box, name) for name in names)
    outcomes = [c.outcome(f"{CLANG} {COMPILE}") for c in (first, second)]
    assert outcomes == ["miss", "miss" if "\\" in names[1] else "hit"]


def test_library_beside_another_copy_of_the_compiler(box: Sandbox) -> None:
    """The loader finds it by the compiler's real path."""
    box.write("cc.c", "int say(void);\nint main(void) { return !say(); }\n")
    for name in ("x", "y"):
        box.write("say.c", f'int puts(const char *);\nint say(void) {{ return puts("{name}"); }}\n')
        box.mkdir(name)
        box.prepare(f"gcc -shared -fPIC say.c -o {name}/libsay.so")
    box.prepare("gcc cc.c -Lx -lsay '-Wl,-rpath,$ORIGIN' -o x/cc")
    shutil.copy(box.work / "x/cc", box.work / "y")
    checkouts = [Checkout(box, name) for name in ("one", "two")]
    for checkout, chosen in zip(checkouts, "xy", strict=True):
        for name in "xy":
            shutil.copytree(box.work / name, checkout.base / "external" / name)
        box.symlink(checkout.files / "bin/cc", checkout.base / f"external/{chosen}/cc")
    assert [c.outcome("external/llvm/bin/cc -E a.c") for c in checkouts] == ["miss", "miss"]


@pytest.mark.parametrize("way", ["remote", "archive"])
def test_what_stays_does_so_on_another_machine(box: Sandbox, way: str) -> None:
    """The first checkout is still there, as it is on a machine that has both."""
    first, same, edited, linked = (Checkout(box, name) for name in ("one", "two", "thr", "fou"))
    box.write(edited.header, "#define V 2\n")
    shutil.copytree(edited.files, linked.base / "external/other", symlinks=True)
    (linked.files / "bin/clang").unlink()
    box.symlink(linked.files / "bin/clang", linked.base / "external/other/bin/clang")
    plain, debug = f"{CLANG} {COMPILE}", f"{CLANG} -g -fdebug-macro -flto {COMPILE}"
    if way == "remote":
        (box.root / "shared").mkdir()
        box.env["CCSHIM_REMOTE"] = f"file://{box.root}/shared"
        box.succeed([box.program, "agent", "start"])
    try:
        assert [first.outcome(command) for command in (plain, debug)] == ["miss", "miss"]
        box.succeed([box.program, *(("agent", "flush") if way == "remote" else ("export", "x"))])
        box.succeed([box.program, "clear"])
        if way == "archive":
            box.succeed([box.program, "import", "x"])
        outcomes = [edited.outcome(plain), linked.outcome(plain), same.outcome(debug)]
        assert [*outcomes, same.outcome(plain)] == ["miss", "miss", "miss", "hit"], box.why()
    finally:
        box.ccshim("agent", "stop")
