"""Links of ELF files. Each call is compared with the bare driver's."""

import os
import re

import pytest

from faults.mounts import settle
from support.machine import tool
from support.sandbox import Sandbox
from support.toolchains import conda_file

MAIN = "int f(void);\nint main(void) { return f(); }\n"
LINKERS = ["bfd", *(pytest.param(n, marks=pytest.mark.repeated) for n in ("gold", "lld", "mold"))]


@pytest.fixture(params=LINKERS)
def ld(request: pytest.FixtureRequest, box: Sandbox) -> str:
    """The start of a command that links main.o, which calls f."""
    compile_object(box, "main.o", MAIN)
    if request.param == "mold":
        return f"gcc -B{conda_file('mold', 'bin/mold').parent} -fuse-ld=mold main.o"
    tool(f"ld.{request.param}")
    return f"gcc -fuse-ld={request.param} main.o"


def compile_object(box: Sandbox, path: str, source: str, flags: str = "") -> None:
    box.write("../source.c", source)
    box.mkdir(os.path.dirname(path))
    box.prepare(f"gcc -fPIC {flags} -c ../source.c -o '{path}'", path)
    # A file that only the linker's list shows must be older than the link.
    settle()


def defining(value: int, name: str = "f") -> str:
    return f"int {name}(void) {{ return {value}; }}\n"


def library(box: Sandbox, path: str, source: str, flags: str = "") -> None:
    compile_object(box, "../member.o", source)
    box.mkdir(os.path.dirname(path))
    box.remove(path)
    if path.endswith(".a"):
        box.prepare(f"ar rcD '{path}' ../member.o", path)
    else:
        box.prepare(f"gcc -shared -nostdlib ../member.o {flags} -o '{path}'", path)
    settle()


def fails(box: Sandbox, command: str) -> str:
    """How a link that fails was counted. Its message may name a temporary object."""
    bare = box.run(box.split(command))
    before = box.counts()
    wrapped = box.run(box.launched(command))
    texts = [re.sub(r"/tmp/\S*\.o", "TEMPORARY", r.stderr) for r in (bare, wrapped)]
    assert (wrapped.exit, texts[1]) == (1, texts[0])
    assert not os.listdir(box.tmp)
    (outcome,) = (name for name, count in box.counts().items() if count != before.get(name))
    return outcome


def test_a_library_that_shadows_another(box: Sandbox, ld: str) -> None:
    command = f"{ld} -Lmissing '-Le #$' -Llate -lf"
    box.mkdir("e #$")
    for value, path in enumerate(("late/libf.a", "late/libf.so", "e #$/libf.a", "missing/libf.a")):
        library(box, path, defining(value))
        box.warm(command)


def test_an_archive_beside_a_shared_library(box: Sandbox, ld: str) -> None:
    library(box, "libf.so", defining(0))
    library(box, "libf.a", defining(1))
    commands = [f"{ld} -L. -lf", f"{ld} -L. -Wl,-Bstatic -lf -Wl,-Bdynamic"]
    for command in commands:
        box.warm(command)
    library(box, "libf.a", defining(2))
    assert [box.outcome(command) for command in commands] == ["hit", "miss"]


def test_a_thin_archive(box: Sandbox, ld: str) -> None:
    compile_object(box, "objects/f.o", defining(1))
    box.mkdir("lib")
    box.prepare("ar rcDT lib/libf.a objects/f.o", "lib/libf.a")
    box.warm(f"{ld} -Llib -lf")
    compile_object(box, "objects/f.o", defining(2))
    box.warm(f"{ld} -Llib -lf")


def test_a_script_in_place_of_a_library(box: Sandbox, ld: str) -> None:
    box.write("lib/libf.so", '/* GROUP(no) */ SEARCH_DIR("more") GROUP ( AS_NEEDED(-lg) libh.a )')
    library(box, "more/libg.a", defining(0, "g"))
    box.mkdir("early")
    if ld.endswith(("gold main.o", "mold main.o")):
        box.write("lib/libf.so", "GROUP ( -lg libh.a )")
        ld += " -Learly -Lmore"
    for value, folder in enumerate(("more", "early")):
        library(box, f"{folder}/libh.a", defining(value))
        box.warm(f"{ld} -Learly -Llib -lf")
    library(box, "early/libg.a", defining(3))
    box.warm(f"{ld} -Learly -Llib -lf")


@pytest.mark.parametrize("option", ["--version-script={}", "--dynamic-list,{}", "@{}"])
def test_a_file_that_an_option_names(box: Sandbox, ld: str, option: str) -> None:
    compile_object(box, "f.o", defining(1))
    for name in ("f", "main"):
        text = {"@": f"-e {name}", "--v": f"{{ global: {name}; local: *; }};"}
        box.write("list", next((text[k] for k in text if option.startswith(k)), f"{{ {name}; }};"))
        box.warm(f"{ld} f.o -shared -Wl,{option.format('list')}")


def test_a_start_file_that_appears(box: Sandbox, ld: str) -> None:
    compile_object(box, "f.o", defining(1))
    box.mkdir("start")
    box.warm(f"{ld} f.o -Bstart/")
    compile_object(box, "start/crtn.o", "int extra = 7;\n")
    box.warm(f"{ld} f.o -Bstart/")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_folder_of_library_path_that_appears(box: Sandbox, compiler: str) -> None:
    compile_object(box, "main.o", MAIN)
    library(box, "late/libf.a", defining(1))
    box.env["LIBRARY_PATH"] = f"{box.work}/early:{box.work}/late"
    box.warm(f"{compiler} main.o -lf")
    library(box, "early/libf.a", defining(2))
    box.warm(f"{compiler} main.o -lf")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_linker_that_appears(box: Sandbox, compiler: str) -> None:
    compile_object(box, "a.o", defining(0, "main"))
    box.mkdir("tools")
    box.warm(f"{compiler} -Btools/ a.o")
    box.symlink("tools/ld", tool("ld.gold"))
    box.warm(f"{compiler} -Btools/ a.o")
    box.remove("tools/ld")
    box.script("tools/ld", 'exec ld.bfd "$@" -s')
    box.bypassed(f"{compiler} -Btools/ a.o")


@pytest.mark.parametrize("way", ["-Wl,-rpath-link,early:late", "LD_LIBRARY_PATH", "$ORIGIN"])
def test_a_library_that_a_library_needs(box: Sandbox, way: str) -> None:
    compile_object(box, "main.o", MAIN)
    library(box, "late/libg.so", defining(1, "g"))
    own = "'-Wl,-rpath,$ORIGIN/../early:$ORIGIN/../late'" if way == "$ORIGIN" else ""
    library(box, "lib/libf.so", "int g(void); int f(void) { return g(); }", f"-Llate -lg {own}")
    if way == "LD_LIBRARY_PATH":
        box.env[way] = f"{box.work}/early:{box.work}/late"
    command = f"gcc main.o -Llib -lf {way if way[0] == '-' else ''}"
    box.warm(command)
    library(box, "early/libg.so", defining(1, "other"))
    assert [fails(box, command) for _ in range(2)] == ["miss", "hit"]


def test_a_library_that_an_object_names(box: Sandbox) -> None:
    box.write("main.c", f'#pragma comment(lib, "f")\n{MAIN}')
    box.prepare("clang -c main.c", "main.o")
    box.mkdir("early")
    commands = [f"clang -fuse-ld=lld {name} -Learly -Llate" for name in ("main.o", "main.c")]
    assert [fails(box, command) for command in commands] == ["bypass", "bypass"]
    for value, folder in enumerate(("late", "early")):
        library(box, f"{folder}/libf.a", defining(value))
        for command in commands:
            box.warm(command)


def test_a_probe_that_fails_until_its_library_comes(box: Sandbox, ld: str) -> None:
    box.write("conftest.c", MAIN)
    command = f"{ld.replace('main.o', 'conftest.c')} -o conftest -Llib -lf"
    assert [fails(box, command) for _ in range(2)] == ["miss", "hit"]
    library(box, "lib/libf.a", defining(1, "g"))
    assert [fails(box, command) for _ in range(2)] == ["miss", "hit"]
    library(box, "lib/libf.a", defining(1))
    box.warm(command)


def test_a_probe_follows_its_headers(box: Sandbox, cc: str) -> None:
    box.write("conftest.c", "#include <v.h>\nint main(void) { return V; }\n")
    command = "$CC -o conftest -g -O2 -Iearly -Ilate conftest.c -lm"
    box.write("late/v.h", "#error no\n")
    assert [fails(box, command) for _ in range(2)] == ["miss", "hit"]
    for value, folder in enumerate(("late", "early")):
        box.define(f"{folder}/v.h", value)
        box.warm(command)


@pytest.mark.parametrize("source", [MAIN, "#error no\n"])
def test_a_failure_treats_an_old_output_as_bare(box: Sandbox, ld: str, source: str) -> None:
    box.write("a.c", source)
    command = f"{ld.replace('main.o', 'a.c')} -o out"
    for has_old in (False, True, True, False):
        left = []
        for argv in (box.split(command), box.launched(command)):
            box.remove("out")
            if has_old:
                box.write("out", "old", 0o750)
            assert box.run(argv).exit == 1
            left.append(box.exists("out") and box.read("out"))
        assert left[0] == left[1]


def test_an_old_output_is_replaced(box: Sandbox, ld: str) -> None:
    for value in (1, 2):
        compile_object(box, "f.o", defining(value))
        for _ in range(2):
            box.compile(f"{ld} f.o -o out")
            assert box.run(["./out"]).exit == value
    assert box.counts() == {"miss": 2, "hit": 2}


def test_an_output_that_is_also_a_library(box: Sandbox) -> None:
    compile_object(box, "a.o", defining(1, "a"))
    for name in ("f", "g"):
        library(box, "libf.so", defining(1, name))
        box.run(box.launched("gcc -shared a.o -L. -lf -o libf.so"))
    assert box.counts() == {"bypass": 2}


@pytest.mark.parametrize("option", ["-Wl,-Map=a.map", "-Wl,--dependency-file=link.d"])
def test_other_outputs(box: Sandbox, ld: str, option: str) -> None:
    compile_object(box, "f.o", defining(1))
    box.warm(f"{ld} f.o {option}")


def test_an_output_that_is_thrown_away(box: Sandbox) -> None:
    box.write("a.c", defining(0, "main"))
    box.warm(f"gcc a.c -o {box.null_device()}")


@pytest.mark.parametrize(
    "option", ["--build-id=uuid", "--out-implib,x", "--stats", "-Map=%.map", "-o,other", "-rpath"]
)
def test_an_option_that_is_not_followed(box: Sandbox, option: str) -> None:
    compile_object(box, "a.o", defining(0, "main"))
    box.run(box.launched(f"gcc a.o -Wl,{option}"))
    assert box.counts() == {"bypass": 1}
    assert "the linker's option" in box.why()


@pytest.mark.parametrize("place", ["f.o", "-L. -lf"])
def test_code_for_lto_is_noticed_without_the_flag(box: Sandbox, place: str) -> None:
    compile_object(box, "main.o", MAIN)
    compile_object(box, "f.o", defining(1), "-flto")
    box.prepare("gcc-ar rcD libf.a f.o", "libf.a")
    box.compile(f"gcc main.o {place}")
    assert "link-time optimization" in box.why()


def test_the_driver_runs_once_for_a_miss_and_not_for_a_hit(box: Sandbox) -> None:
    def programs_run(name: str) -> list[str]:
        log = box.root / "strace"
        argv = box.launched(f"gcc {name} -lm")
        box.succeed(argv, via=[tool("strace"), "-f", "-qq", "-z", "-e", "execve", "-o", log])
        return [os.path.basename(p) for p in re.findall(r'execve\("([^"]+)"', log.read_text())][1:]

    for name in ("a.o", "b.o"):
        compile_object(box, name, defining(0, "main"))
    programs_run("a.o")
    assert programs_run("b.o") == ["gcc", "collect2", "ld"]
    assert programs_run("b.o") == []


def test_a_second_checkout(box: Sandbox) -> None:
    for name, value in (("one", 1), ("two", 1), ("three", 2)):
        compile_object(box, f"{name}/main.o", MAIN)
        library(box, f"{name}/lib/libf.a", defining(value))
    outcomes = [box.outcome("gcc main.o -Llib -lf", cwd=name) for name in ("one", "two", "three")]
    assert outcomes == ["miss", "hit", "miss"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_linker_that_appears_on_path(box: Sandbox, compiler: str) -> None:
    compile_object(box, "a.o", defining(0, "main"))
    box.warm(f"{compiler} a.o")
    box.symlink("tools/ld", tool("ld.gold"))
    box.symlink("tools/x86_64-pc-linux-gnu-ld", tool("ld.gold"))
    box.warm(f"{compiler} a.o", env=box.path_with("tools"))


def test_a_script_that_lays_out_the_program(box: Sandbox) -> None:
    """It names an object in a rule, and includes a file that is sought in the library folders."""
    compile_object(box, "a.o", "int a = 1;\n")
    box.write("a.ld", '# a " in a comment\nSEARCH_DIR(more) INCLUDE b.ld SECTIONS { .b : { b.o } }')
    box.write("more/b.ld", "x = 1;")
    compile_object(box, "b.o", "int b = 1;\n")
    command = "gcc -r a.o -Learly -T a.ld -o out.o"
    box.warm(command)
    compile_object(box, "b.o", "int b = 2;\n")
    box.warm(command)
    box.write("early/b.ld", "x = 2;")
    box.warm(command)


@pytest.mark.parametrize("ld", ["bfd", "gold", "mold"], indirect=True)
def test_a_library_for_another_machine_is_passed_over(box: Sandbox, ld: str) -> None:
    box.write("f.c", defining(0))
    box.mkdir("early")
    box.prepare("gcc -m32 -shared -nostdlib -fPIC f.c -o early/libf.so", "early/libf.so")
    for value, path in enumerate(("late/libf.a", "late/libf.a", "early/libf.a", "early/libf.a")):
        library(box, path, defining(value))
        box.warm(f"{ld} -Learly -Llate -lf")


def test_a_folder_that_is_named_through_a_link(box: Sandbox, ld: str) -> None:
    """mold takes it for early/, and the others for real/early/."""
    box.mkdir("real/inner")
    box.symlink("link", "real/inner")
    library(box, "late/libf.a", defining(0))
    command = f"{ld} -Llink/../early -Llate -lf"
    box.warm(command)
    for value, folder in enumerate(("early", "real/early"), 1):
        library(box, f"{folder}/libf.a", defining(value))
        box.outcome(command)


def test_an_archive_that_lacks_its_prefix(box: Sandbox) -> None:
    compile_object(box, "main.o", MAIN)
    assert fails(box, "gcc main.o -L. -lf") == "miss"
    library(box, "f.a", defining(0))
    assert fails(box, "gcc main.o -L. -lf") == "miss"


def test_libraries_that_need_each_other(box: Sandbox) -> None:
    compile_object(box, "main.o", MAIN)
    flags = "-Llib -Wl,--no-as-needed '-Wl,-rpath,$ORIGIN/../lib:$ORIGIN/./../lib'"
    library(box, "lib/libg.so", defining(0, "g"))
    library(box, "lib/libf.so", defining(0), f"{flags} -lg")
    library(box, "lib/libg.so", defining(0, "g"), f"{flags} -lf")
    box.warm("gcc main.o -Llib -lf")


def test_asking_for_the_list_adds_no_library(box: Sandbox) -> None:
    """g++ leaves libstdc++ out of this link, unless it is given a word for the linker."""
    box.write("a.c", "int __cxa_begin_catch(void);\nint main(void) { return __cxa_begin_catch(); }")
    fails(box, "g++ -x c a.c")


def test_a_message_whose_line_comes_from_a_separate_debug_file(box: Sandbox) -> None:
    box.write("main.c", MAIN)
    box.prepare("gcc -g -c main.c", "main.o")
    box.prepare("objcopy --only-keep-debug main.o main.debug", "main.debug")
    box.prepare("objcopy -g --add-gnu-debuglink=main.debug main.o", "main.o")
    assert fails(box, "gcc main.o") == "bypass"
    library(box, "libf.a", defining(0))
    box.warm("gcc main.o libf.a")


def test_a_library_that_a_header_names(box: Sandbox) -> None:
    box.write("names.h", '#pragma comment(lib, "f")\n')
    box.write("main.c", '#include "names.h"\n' + MAIN)
    library(box, "late/libf.a", defining(0, "g"))
    command = "clang -fuse-ld=lld -Learly -Llate main.c"
    assert fails(box, command) == "bypass"
    for value, folder in enumerate(("late", "early")):
        library(box, f"{folder}/libf.a", defining(value))
        box.warm(command)
