"""With relocate = on, steps that no proof can move run at fixed names, and are shared."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from support.machine import tool
from support.sandbox import Sandbox
from support.toolchains import conda_file

pytestmark = pytest.mark.usefixtures("seccomp")

FIRST, SECOND = "one", "the-second/checkout"
MARK = b"fixed-fixed"
HELLO = """\
#include "v.h"
int puts(const char *);
int main(void) {
    int unused;
    puts(V);
    return 0;
}
"""
PROJECT = {"src/a.c": HELLO, "inc/v.h": '#define V "three"\n'}
FLAGS = "-Wall -g -I{top}/inc"
# Neither compiler's option is in the table.
UNKNOWN = {"gcc": "-Wa,--hash-size=4093", "clang": "-Xclang -disable-pragma-debug-crash"}


class Checkout:
    """A copy of a project with a build folder, in which commands run."""

    def __init__(self, box: Sandbox, name: str, files: dict[str, str], build: str = "b") -> None:
        self.box, self.top = box, box.work / name
        self.build = (self.top / build).resolve()
        box.env["CCSHIM_RELOCATE"] = "on"
        box.mkdir(f"{name}/.git", str(self.build))
        for path, text in files.items():
            box.write(self.top / path, text.replace("{top}", str(self.top)))

    def words(self, command: str) -> list[str]:
        return [word.replace("{top}", str(self.top)) for word in self.box.split(command)]

    def call(self, command: str, exit_code: int = 0, **options: object) -> tuple[str, str]:
        """How the call was counted, and what it printed to stderr."""
        before = self.box.counts()
        result = self.box.run([self.box.program, *self.words(command)], cwd=self.build, **options)
        assert result.exit == exit_code, result.stderr
        (outcome,) = (name for name, n in self.box.counts().items() if n != before.get(name, 0))
        assert MARK.decode() not in result.stdout + result.stderr
        return outcome, result.stderr

    def expect(self, outcome: str, *commands: str) -> None:
        for command in commands:
            assert self.call(command)[0] == outcome, f"{command}: {self.box.why()}"

    def run(self, command: str, **options: object) -> str:
        return self.box.succeed(self.words(command), **{"cwd": self.build, **options})

    def bare_stderr(self, command: str) -> str:
        return self.box.run(self.words(command), cwd=self.build).stderr


def shared(
    box: Sandbox, files: dict[str, str], *commands: str, second: str = SECOND, **options: str
) -> Checkout:
    """Miss in one checkout, remove it, and hit in another, which is returned."""
    one = Checkout(box, FIRST, files, **options)
    one.expect("miss", *commands)
    shutil.rmtree(one.top)
    two = Checkout(box, second, files, **options)
    two.expect("hit", *commands)
    for path in two.build.rglob("*"):
        assert not path.is_file() or f"{one.top}/".encode() not in path.read_bytes(), path
    assert not list(box.tmp.iterdir())
    return two


def listed_by_gdb(checkout: Checkout, program: str) -> str:
    command = f"gdb -nx -batch -ex 'list main' {checkout.build}/{program}"
    return checkout.run(command, cwd=checkout.top)


@pytest.mark.parametrize("second", [SECOND, "a b#c$d"])
def test_an_unknown_flag(box: Sandbox, cc: str, second: str) -> None:
    command = f"$CC {FLAGS} {UNKNOWN[cc]} -MD -MP -c {{top}}/src/a.c -o {{top}}/b/a.o"
    two = shared(box, PROJECT, command, second=second)
    outcome, warnings = two.call(command, env={"CI_JOB_ID": "7"})
    assert outcome == "hit", box.why()
    ours = {name: (two.build / name).read_bytes() for name in ("a.o", "a.d")}
    lifted = "-fdebug-compilation-dir=." if cc == "clang" else ""
    assert warnings == two.bare_stderr(f"{command} -ffile-prefix-map={{top}}=. {lifted}")
    assert f"{two.top}/src/a.c:4" in warnings
    assert ours == {name: (two.build / name).read_bytes() for name in ours}

    box.write(two.top / "inc/v.h", '#define V "four"\n')
    two.expect("miss", command)
    box.write(two.top / "src/v.h", '#define V "five"\n')
    two.expect("miss", command, "$CC {top}/b/a.o -o a")
    assert two.run("./a") == "five\n"


@pytest.mark.parametrize(
    ("command", "name"), [("gcc -fstack-usage", "a.su"), ("clang-16 -ftime-trace", "a.json")]
)
def test_a_second_output_that_names_sources(box: Sandbox, command: str, name: str) -> None:
    flags = "-ftime-trace-granularity=0" if "time" in command else ""
    two = shared(box, PROJECT, f"{command} {flags} {FLAGS} -c {{top}}/src/a.c")
    text = (two.build / name).read_bytes()
    assert f"{two.top}/".encode() in text and MARK not in text


def test_preprocessed_text_needs_relative_paths(box: Sandbox) -> None:
    for name in (FIRST, SECOND):
        Checkout(box, name, PROJECT).expect("miss", f"gcc {FLAGS} -E {{top}}/src/a.c -o a.i")
    assert box.why().endswith("a.i holds the path; use relative paths")


def test_an_unknown_compiler_in_the_checkout(box: Sandbox) -> None:
    files = {**PROJECT, "src/a.c": HELLO.replace("puts(V)", "puts(__FILE__)")}
    command = f"{{top}}/tools/compile {FLAGS} -MD -c {{top}}/src/a.c"
    for name, outcome in ((FIRST, "miss"), (SECOND, "hit")):
        checkout = Checkout(box, name, files)
        box.script(f"{name}/tools/compile", 'exec gcc -I"${0%/*}/../inc" "$@"')
        checkout.expect(outcome, command)
    checkout.run("gcc a.o -o a")
    assert Path(checkout.run("./a").strip()) == checkout.top / "src/a.c"
    assert "int unused" in listed_by_gdb(checkout, "a")


@pytest.mark.parametrize("lto", ["gcc -flto", "clang-16 -flto=thin"])
def test_lto_and_its_link(box: Sandbox, lto: str) -> None:
    linker = "-fuse-ld=lld-16" if "clang" in lto else ""
    two = shared(
        box,
        PROJECT,
        f"{lto} {FLAGS} -c {{top}}/src/a.c",
        f"{lto} {linker} -g {{top}}/b/a.o -o {{top}}/b/a",
    )
    assert two.run("./a") == "three\n"
    assert MARK not in (two.build / "a").read_bytes()
    assert "int unused" in listed_by_gdb(two, "a")


@pytest.mark.parametrize(("compiler", "gcov"), [("gcc", "gcov"), ("clang", "llvm-cov gcov")])
def test_coverage_is_counted_in_the_right_checkout(box: Sandbox, compiler: str, gcov: str) -> None:
    two = shared(box, PROJECT, f"{compiler} {FLAGS} --coverage -c {{top}}/src/a.c")
    two.run(f"{compiler} --coverage a.o -o a")
    two.run(f"{two.build}/a", cwd=box.work)
    assert f"{two.build}/a.gcda\0".encode() in (two.build / "a.o").read_bytes()
    assert f"/{two.build}/a.gcda".encode() not in (two.build / "a.o").read_bytes()
    two.run(f"{gcov} a.gcda")
    assert re.search(r" 1: +5: +puts\(V\)", (two.build / "a.c.gcov").read_text())
    assert "int unused" in listed_by_gdb(two, "a")


def test_split_dwarf_by_absolute_paths(box: Sandbox, cc: str) -> None:
    two = shared(box, PROJECT, f"$CC {FLAGS} -gsplit-dwarf -c {{top}}/src/a.c -o {{top}}/b/a.o")
    two.run("$CC a.o -o a")
    command = f"gdb -nx -batch -ex 'info scope main' {two.build}/a"
    assert "Symbol unused" in two.run(command, cwd=two.top)


def test_a_sanitizer_names_the_right_source(box: Sandbox, cc: str) -> None:
    files = {"a.c": "int main(int count, char **words) { return (count << 40) * 0; }\n"}
    two = shared(box, files, "$CC -w -fsanitize=undefined -c {top}/a.c")
    two.run("$CC -fsanitize=undefined a.o -o a")
    report = two.run("sh -c './a 2>&1'", env={"UBSAN_OPTIONS": ""})
    assert report.startswith((f"{two.top}/a.c:1", "./a.c:1")), report


@pytest.mark.parametrize("build", ["b", "../{name}-build"])
def test_relative_paths_that_leave_the_build_folder(box: Sandbox, cc: str, build: str) -> None:
    for name, outcome in (("x/top", "miss"), ("other/top", "hit")):
        checkout = Checkout(box, name, PROJECT, build.format(name="top"))
        top = ".." if build == "b" else "../top"
        checkout.expect(outcome, f"$CC {UNKNOWN[cc]} -isystem {top}/inc -MD -c {top}/src/a.c")
    assert str(box.work / "x") not in (checkout.build / "a.d").read_text()


def test_a_folder_beside_the_checkout(box: Sandbox, cc: str) -> None:
    command = f"$CC {UNKNOWN[cc]} -isystem {{top}}/../vendor {{top}}/src/a.c -o a"
    for name in ("x", "y"):
        checkout = Checkout(box, f"{name}/top", PROJECT)
        box.write(f"{name}/vendor/v.h", f'#define V "{name}"\n')
        checkout.expect("miss", command)
        assert checkout.run("./a") == f"{name}\n"


@pytest.mark.parametrize(
    ("flags", "header"),
    [
        ("""'-DV="{top}"'""", ""),
        ("""-D 'V="{top}"'""", ""),
        ("""'-Wp,-DV="{top}"'""", ""),
        ("", '#define V "{top}"\n'),
    ],
)
def test_a_path_that_the_program_uses(box: Sandbox, flags: str, header: str) -> None:
    for name in (FIRST, SECOND):
        checkout = Checkout(box, name, {**PROJECT, "inc/v.h": header})
        checkout.expect("miss", f"gcc -flto -I{{top}}/inc {flags} {{top}}/src/a.c -o a")
        assert checkout.run("./a") == f"{checkout.top}\n"


@pytest.mark.parametrize("flag", ["-Wl,-rpath,{top}/b", "-Xlinker -rpath -Xlinker {top}/b"])
def test_an_rpath_is_as_typed(box: Sandbox, flag: str) -> None:
    for name in (FIRST, SECOND):
        checkout = Checkout(box, name, PROJECT)
        checkout.expect("miss", f"gcc -I{{top}}/inc {{top}}/src/a.c {flag} -o a")
        assert f"[{checkout.build}]" in checkout.run("readelf -d a")


def test_a_library_without_a_soname_is_found(box: Sandbox) -> None:
    files = {"f.c": "int f(void) { return 0; }\n", "m.c": "int f(); int main() { return f(); }\n"}
    library = "gcc -shared -fPIC {top}/f.c -o {top}/b/libf.so"
    two = shared(box, files, library, "gcc {top}/m.c {top}/b/libf.so -Wl,-Map={top}/b/m.map -o m")
    two.run("./m")
    assert f"LOAD {two.build}/libf.so\n" in (two.build / "m.map").read_text()


def test_a_file_that_names_the_first_checkout(box: Sandbox) -> None:
    one = Checkout(box, FIRST, PROJECT)
    two = Checkout(box, SECOND, PROJECT)
    command = "gcc -flto {top}/src/a.c -o a"
    for checkout in (one, two):
        box.write(checkout.top / "src/v.h", f'#include "{one.top}/inc/v.h"\n')
    one.expect("miss", command)
    box.write(one.top / "inc/v.h", '#define V "four"\n')
    two.expect("miss", command)
    assert two.run("./a") == "four\n"


def test_a_unity_source_and_a_response_file(box: Sandbox, cc: str) -> None:
    files = {**PROJECT, "b/all.c": '#include "{top}/src/a.c"\n', "b/flags": "-I{top}/inc -g\n"}
    two = shared(box, files, "$CC @flags -MD -c {top}/b/all.c")
    assert f"{two.top}/src/a.c" in (two.build / "all.d").read_text()
    box.write(two.top / "src/a.c", HELLO.replace("puts(V)", 'puts("new")'))
    two.expect("miss", "$CC @flags -MD -c {top}/b/all.c")


def test_a_header_that_gcc_precompiled_with_no_flag_to_say_so(box: Sandbox) -> None:
    header = '#define V "three"\nstatic inline int f(void) { return 1; }\n'
    files = {"src/a.c": HELLO.replace("puts(V)", "puts(V + f(2))"), "inc/v.h": header}
    for name in (FIRST, SECOND):
        checkout = Checkout(box, name, files)
        checkout.call(f"gcc {FLAGS} -c {{top}}/inc/v.h -o {{top}}/inc/v.h.gch")
        errors = checkout.call(f"gcc {FLAGS} -c {{top}}/src/a.c", exit_code=1)[1]
        assert f"{checkout.top}/inc/v.h:2" in errors
        box.write(checkout.top / "src/a.c", HELLO)
        outcome = checkout.call(f"gcc {FLAGS} -c {{top}}/src/a.c")[0]
    assert outcome == "hit", box.why()


def test_an_error_is_the_bare_compilers(box: Sandbox, cc: str) -> None:
    checkout = Checkout(box, FIRST, {**PROJECT, "inc/v.h": "#error no\n"})
    command = f"$CC {FLAGS} {UNKNOWN[cc]} -c {{top}}/src/a.c"
    expected = checkout.bare_stderr(command)
    assert [checkout.call(command, 1) for _ in range(2)] == [("miss", expected), ("hit", expected)]


@pytest.mark.parametrize(
    "effect",
    ['echo "$PWD $*" >> {log}', 'echo "$PWD $*" > {log}.$$; cat {log}.$$ >> {log}; rm {log}.$$'],
)
def test_a_side_effect_happens_once_and_at_real_names(box: Sandbox, effect: str) -> None:
    checkout = Checkout(box, FIRST, PROJECT)
    box.script("compile", effect.format(log=box.work / "log") + '\nexec gcc "$@"')
    checkout.call(f"{box.work}/compile -I{{top}}/inc -c {{top}}/src/a.c")
    top = checkout.top
    assert box.read("log").decode() == f"{top}/b -I{top}/inc -c {top}/src/a.c\n"


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("compile", 'exec gcc -DV="\\"$PWD\\"" "$@"'),
        ("my-gcc", 'h=$(mktemp); echo "#define V \\"$PWD\\"" > $h; gcc -include $h "$@"; rm $h'),
    ],
)
def test_a_path_that_a_script_gives_the_program(box: Sandbox, name: str, body: str) -> None:
    box.script(name, body)
    for top in (FIRST, SECOND):
        checkout = Checkout(box, top, {**PROJECT, "inc/v.h": ""})
        checkout.call(f"{box.work}/{name} -I{{top}}/inc -c {{top}}/src/a.c")
        checkout.run("gcc a.o -o a")
        assert checkout.run("./a") == f"{checkout.build}\n"


@pytest.mark.parametrize(
    "wrapper",
    [
        '#!/bin/bash\nflags=("$@")\ngcc "${flags[@]}"\n',
        '#!/usr/bin/env perl\nexec "gcc", @ARGV;\n',
        "#!/usr/bin/python3\nimport subprocess, sys\n"
        'sys.exit(subprocess.call(["gcc"] + sys.argv[1:]))',
    ],
    ids=["bash", "perl", "python"],
)
def test_a_wrapper_in_the_checkout(box: Sandbox, wrapper: str) -> None:
    for name, outcome in ((FIRST, "miss"), (SECOND, "hit")):
        checkout = Checkout(box, name, PROJECT)
        box.write(f"{name}/tools/compile", wrapper, 0o755)
        path = {"PATH": f"{checkout.top}/tools:/usr/bin:/bin", "CI_JOB_ID": name}
        command = f"{{top}}/tools/compile {FLAGS} -MD -c {{top}}/src/a.c"
        assert checkout.call(command, env=path)[0] == outcome, box.why()


def test_a_virtual_environment_that_moves(box: Sandbox) -> None:
    for name, venv, outcome in ((FIRST, "e1", "miss"), (SECOND, f"{SECOND}/.venv", "hit")):
        checkout = Checkout(box, name, {"src/a.c": HELLO})
        box.write(f"{venv}/pyvenv.cfg", "")
        box.write(f"{venv}/include/v.h", PROJECT["inc/v.h"])
        command = f"gcc -g -flto -isystem {box.work}/{venv}/include -MD -c {{top}}/src/a.c"
        assert checkout.call(command, env={"VIRTUAL_ENV": f"{box.work}/{venv}"})[0] == outcome
    assert f"{checkout.top}/.venv/include/v.h" in (checkout.build / "a.d").read_text()


@pytest.mark.parametrize("way", ["../../vendor", "../link"])
def test_a_script_that_leaves_the_checkout(box: Sandbox, way: str) -> None:
    box.script("compile", f'cd -P {way} && gcc -I. "$@"')
    for name in ("x", "y"):
        checkout = Checkout(box, f"{name}/top", PROJECT)
        box.write(f"{name}/vendor/v.h", f'#define V "{name}"\n')
        box.symlink(f"{name}/top/link", "../vendor")
        checkout.call(f"{box.work}/compile {{top}}/src/a.c -o {{top}}/b/a")
        assert checkout.run("./a") == f"{name}\n"


def test_a_script_that_needs_the_real_name(box: Sandbox) -> None:
    checkout = Checkout(box, FIRST, PROJECT)
    box.script("compile", f'case $PWD in */{FIRST}/b) exec gcc "$@" ;; esac\necho no >&2; exit 3')
    assert checkout.call(f"{box.work}/compile -I{{top}}/inc -c {{top}}/src/a.c")[1] == ""


def test_a_checkout_with_a_short_path_or_behind_a_link(box: Sandbox) -> None:
    command = f"clang {FLAGS} -flto -MD -c {{top}}/src/a.c"
    Checkout(box, FIRST, PROJECT).expect("miss", command)
    real = Checkout(box, SECOND, PROJECT)
    box.symlink("link", real.top)
    real.top, real.build = box.work / "link", box.work / "link/b"
    real.expect("hit", command)
    assert f"{box.work}/link/inc/v.h" in (real.build / "a.d").read_text()


def test_verify_finds_no_difference(box: Sandbox, cc: str) -> None:
    command = f"$CC {FLAGS} {UNKNOWN[cc]} -fsanitize=address -MD -c {{top}}/src/a.c"
    two = shared(box, PROJECT, command)
    ours = (two.build / "a.o").read_bytes()
    two.call(command, env={"CCSHIM_CACHE": "verify"})
    assert [box.stats()[key] for key in ("verified", "mismatches")] == [1, 0]
    assert (two.build / "a.o").read_bytes() == ours
    assert MARK not in ours + (two.build / "a.d").read_bytes()


def test_an_ordinary_user(box: Sandbox) -> None:
    checkouts = [Checkout(box, name, PROJECT) for name in (FIRST, SECOND)]
    box.drop_privileges()
    for checkout, outcome in zip(checkouts, ("miss", "hit"), strict=True):
        checkout.expect(outcome, f"gcc {FLAGS} --coverage -c {{top}}/src/a.c")


PROGRAM = """\
cmake_minimum_required(VERSION 3.28)
project(p CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
add_executable(p a.cc w.cc)
"""
HEADER_PROJECT = {
    "CMakeLists.txt": PROGRAM + "target_precompile_headers(p PRIVATE p.h)\n",
    "p.h": "#pragma once\nenum { V = 3 };\n",
    "a.cc": '#include "p.h"\nint main() { return V - 3; }\n',
    "w.cc": "void w() { int unused; }\n",
}
MODULE_PROJECT = {
    "CMakeLists.txt": PROGRAM
    + "target_sources(p PRIVATE FILE_SET CXX_MODULES FILES lo.cppm hi.cppm)\n",
    "p.h": "enum { V = 3 };\n",
    "lo.cppm": 'module;\n#include "p.h"\nexport module lo;\nexport inline int lo() { return V; }\n',
    "hi.cppm": "export module hi;\nexport int hi() { return 3; }\n",
    "a.cc": "import hi;\nimport lo;\nint main() { return lo() - hi(); }\n",
    "w.cc": "void w() { int unused; }\n",
}


def cmake_build(checkout: Checkout, compiler: str) -> str:
    checkout.run(
        f"{conda_file('cmake', 'bin/cmake')} -GNinja -S {{top}} -DCMAKE_BUILD_TYPE=Debug "
        f"-DCMAKE_CXX_COMPILER={compiler} -DCMAKE_CXX_FLAGS=-Wall -DCMAKE_CXX_COMPILER_WORKS=1 "
        f"-DCMAKE_CXX_COMPILER_LAUNCHER={checkout.box.program} "
        f"-DCMAKE_CXX_LINKER_LAUNCHER={checkout.box.program}"
    )
    checkout.box.succeed([checkout.box.program, "stats", "--zero"])
    return checkout.run("ninja")


def conda_gcc() -> str:
    return str(conda_file("gxx_linux-64", "bin/x86_64-conda-linux-gnu-g++"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "compiler", "steps"),
    [
        pytest.param(HEADER_PROJECT, lambda: tool("g++"), 4, id="header-gcc"),
        pytest.param(HEADER_PROJECT, lambda: tool("clang++-16"), 4, id="header-clang"),
        pytest.param(MODULE_PROJECT, lambda: tool("clang++-16"), 5, id="modules-clang"),
        pytest.param(MODULE_PROJECT, conda_gcc, 5, id="modules-gcc", marks=pytest.mark.long),
    ],
)
def test_cmake(
    box: Sandbox, files: dict[str, str], compiler: Callable[[], str], steps: int
) -> None:
    one = Checkout(box, FIRST, files, "build")
    cmake_build(one, compiler())
    assert [cause["cause"] for cause in box.stats()["misses_by_cause"]] == ["new"]
    one.run("ninja clean")
    box.succeed([box.program, "stats", "--zero"])
    one.run("ninja")
    assert box.counts() == {"hit": steps}, box.why()
    shutil.rmtree(one.top)
    two = Checkout(box, SECOND, files, "build")
    said = cmake_build(two, compiler())
    assert box.counts() == {"hit": steps}, box.why()
    assert f"{two.top}/w.cc:1" in said
    two.run("./p")
    assert "no work to do" in two.run("ninja")
    assert "int main" in listed_by_gdb(two, "p")

    # What hit must serve the steps that run, with the cache and without it.
    for mode in ("on", "off"):
        box.write(two.top / "a.cc", files["a.cc"] + f"int {mode};\n", mtime=2_000_000_000)
        two.run("ninja", env={"CCSHIM_CACHE": mode, "CCSHIM_RELOCATE": mode})
        assert MARK not in (two.build / "p").read_bytes()
    (two.top / "p.h").write_text(files["p.h"].replace("3", "4"))
    two.run("ninja")
    assert box.run(["./p"], cwd=two.build).exit == 1
