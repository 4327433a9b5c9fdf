"""gcc's specs files and clang's configuration files count for what they say."""

from pathlib import Path

import pytest

from support.machine import tool
from support.sandbox import Sandbox
from support.sources import INCLUDES_V, MAIN, NAMES_FILE, PLAIN, USES_V
from support.toolchains import conda_file

pytestmark = pytest.mark.usefixtures("seccomp")

NEW_VARIABLE = {"CI_JOB_ID": "7"}
HARDENED = (
    "*cc1_options:\n+ %{!r:%{!fpie:%{!fPIE:%{!fpic:%{!fPIC:%{!fno-pic:-fPIE}}}}}}\n\n"
    "*self_spec:\n+ %{!static:%{!shared:%{!r:-pie}}}\n\n*link:\n+ -z now\n"
)


def checkouts(box: Sandbox, source: str = PLAIN) -> None:
    for tree in ("one", "two"):
        box.write(f"{tree}/a.c", source + "/* first */\n")


def adding(box: Sandbox, flags: str) -> str:
    """The compiler, with a file outside the checkouts that gives it these flags."""
    if box.cc == "gcc":
        return f"gcc -specs={box.write('flags/added', f'*self_spec:{chr(10)}+ {flags}{chr(10)}')}"
    return f"clang-16 --config={box.write('flags/added', flags)}"


def expect_everyday_hits(box: Sandbox, command: str, env: dict[str, str]) -> None:
    """In `command`, {0} is the checkout."""
    one, two = (command.format(box.work / tree) for tree in ("one", "two"))
    assert box.outcome(one, cwd="one", env=env) == "miss"
    assert box.outcome(one, cwd="one", env=env | NEW_VARIABLE) == "hit", box.why()
    assert box.outcome(two, cwd="two", env=env) == "hit", box.why()
    if " -c " in command:
        box.write("one/a.c", box.read("one/a.c").replace(b"first", b"second"))
        assert box.outcome(one, cwd="one", env=env) == "hit", box.why()


def conda_compiler(package: str) -> Path:
    name = "gcc" if package == "gxx_linux-64" else "clang"
    return conda_file(package, f"bin/*-conda-linux-gnu-{name}")


@pytest.mark.parametrize("package", ["gxx_linux-64", "clangxx"])
def test_conda(box: Sandbox, package: str) -> None:
    checkouts(box, "#include <stddef.h>\n" + PLAIN)
    expect_everyday_hits(box, f"{conda_compiler(package)} -O2 -c a.c", {})


@pytest.mark.long
@pytest.mark.parametrize("package", ["gxx_linux-64", "clangxx"])
@pytest.mark.parametrize("job", ["-MD -c {0}/a.c", "-c a.c", "a.c"])
def test_conda_when_activated(box: Sandbox, package: str, job: str) -> None:
    compiler = conda_compiler(package)
    prefix = compiler.parent.parent
    scripts = conda_file("gxx_linux-64", "etc/conda/activate.d")
    activated = box.succeed(
        [tool("bash"), "-c", 'for f in "$0"/*.sh; do . "$f"; done >/dev/null; env -0', scripts],
        env={"CONDA_PREFIX": str(scripts.parents[2])},
    ).replace(str(scripts.parents[2]), str(prefix))
    env = dict(line.split("=", 1) for line in activated.split("\0") if line)
    env = {name: value for name, value in env.items() if name not in ("PWD", "_")}
    env["PATH"] = f"{compiler.parent}:{env['PATH']}"
    flags = f"{env['CPPFLAGS']} {env['CFLAGS']} " + ("" if "-c" in job else env["LDFLAGS"])
    assert "-march=" in flags
    checkouts(box, "#include <stdio.h>\n" + MAIN)
    # An object names its source, so an absolute path needs a map.
    mapped = "-ffile-prefix-map={0}=." if "{0}" in job else ""
    expect_everyday_hits(box, f"{compiler} {flags} {mapped} {job}", env)


@pytest.mark.parametrize("job", ["-c a.c", pytest.param("a.c", marks=pytest.mark.long)])
def test_hardening_specs(box: Sandbox, job: str) -> None:
    checkouts(box, MAIN)
    box.write("redhat-hardened-cc1", HARDENED)
    expect_everyday_hits(box, f"gcc -specs=$WORK/redhat-hardened-cc1 {job}", {})


def test_plain_flags(box: Sandbox, cc: str, observer: str) -> None:
    checkouts(box, USES_V)
    command = f"{adding(box, '-O2 -DV=1')} -c a.c"
    assert box.outcome(command, cwd="one") == "miss"
    assert box.outcome(command, cwd="two", env=NEW_VARIABLE) == "hit", box.why()
    adding(box, "-O2 -DV=2")
    assert box.outcome(command, cwd="one") == "miss"


def test_debug_information(box: Sandbox, cc: str, observer: str) -> None:
    checkouts(box)
    command = f"{adding(box, '-g')} -c a.c"
    assert box.outcome(command, cwd="one") == "miss"
    assert box.outcome(command, cwd="one", env=NEW_VARIABLE) == "hit"
    assert box.outcome(command, cwd="two") == "miss"
    box.write("one/a.c", PLAIN + "/* other */\n")
    assert box.outcome(command, cwd="one") == "miss" or cc == "gcc"


def test_debug_information_with_a_typed_map(box: Sandbox, cc: str) -> None:
    compiler = adding(box, "-g")
    for tree, build, outcome in [("one", "x", "miss"), ("one", "y", "miss"), ("two", "x", "hit")]:
        box.write(f"{tree}/a.c", PLAIN)
        box.mkdir(f"{tree}/{build}")
        command = f"{compiler} -ffile-prefix-map=$WORK/{tree}=. -c ../a.c"
        assert box.outcome(command, cwd=f"{tree}/{build}") == outcome, box.why()


@pytest.mark.long
@pytest.mark.parametrize(
    ("flags", "first", "second"),
    [
        ("-g", "-O2 -fPIC", "-fPIC -O2"),
        ("-g", "-frandom-seed=1", "-frandom-seed=2"),
        ("-g3", "-DA -DB", "-DB -DA"),
        ("-g3", "-DA", "-DB"),
        ("%{DA:-O2}", "-DA", "-DB"),
        ("%{MTx:-O2}", "-MD -MT x", "-MD -MT y"),
        ("--coverage -frandom-seed=1", "-o 1.o", "-o 2.o"),
        ("-include paste.h", "-DAB", "-DC"),
    ],
)
def test_what_the_key_leaves_out(box: Sandbox, flags: str, first: str, second: str) -> None:
    box.write("a.c", "#ifndef V\n#define V 0\n#endif\n" + USES_V)
    box.write("paste.h", "#define CAT(a, b) a##b\n#if CAT(A, B)\n#define V 1\n#endif\n")
    box.write("my.specs", f"*self_spec:\n+ {flags}\n")
    for typed in (first, second):
        assert box.outcome(f"gcc -specs=my.specs {typed} -c a.c") == "miss"


@pytest.mark.long
@pytest.mark.parametrize("observer", ["auto", "compiler"])
@pytest.mark.parametrize(
    "flags",
    [
        "-ffile-prefix-map=$WORK/one=.",
        "-fmacro-prefix-map=$WORK/o=x",
        "-fsanitize=address",
        "-flto -frandom-seed=1",
        "--coverage -frandom-seed=1",
        "-g -gsplit-dwarf",
        "-MD",
    ],
)
def test_flags_that_tie_a_result(box: Sandbox, cc: str, flags: str, observer: str) -> None:
    box.env["CCSHIM_OBSERVER"] = observer
    checkouts(box, NAMES_FILE + PLAIN)
    compiler = adding(box, flags.replace("$WORK", str(box.work)))
    for tree in ("one", "two"):
        assert box.outcome(f"{compiler} -c $WORK/{tree}/a.c", cwd=tree) != "hit"


@pytest.mark.parametrize("flag", ["-I {0}", "-include {0}/v.h"])
def test_a_path_into_one_checkout(box: Sandbox, cc: str, flag: str) -> None:
    compiler = adding(box, flag.format(box.work / "one/inc"))
    source = "#include <v.h>\n" + USES_V if "-I" in flag else USES_V
    checkouts(box, source)
    for tree in ("one", "two"):
        box.define(f"{tree}/inc/v.h", 1)
    command = compiler + " -ffile-prefix-map={0}=. -idirafter {0}/inc -c {0}/a.c"
    assert box.outcome(command.format("$WORK/one"), cwd="one") == "miss"
    box.define("one/inc/v.h", 2)
    assert box.outcome(command.format("$WORK/two"), cwd="two") == "miss"


def test_a_warning_that_reads_comments(box: Sandbox) -> None:
    box.cc = "clang"
    command = f"{adding(box, '-Wdocumentation')} -c a.c"
    for name in "xy":
        box.write("a.c", f"/** \\param {name} ok */\nint f(int x);\n")
        assert box.outcome(command) == "miss"


def test_a_variable_that_specs_read(box: Sandbox) -> None:
    box.write("a.c", USES_V)
    box.write("inner", "*cpp:\n+ -DV=%:getenv(LEVEL 0)\n")
    box.write("outer", "# A comment.\n%include <inner>\n")
    command = "gcc -specs=outer -c a.c"
    assert box.outcome(command, env={"LEVEL": "1"}) == "miss"
    assert box.outcome(command, env={"LEVEL": "2"}) == "miss"
    assert box.outcome(command, env={"LEVEL": "1"} | NEW_VARIABLE) == "hit", box.why()


@pytest.mark.parametrize(
    "specs",
    [
        "%rename cc1 old\n\n*cc1:\n%(old) %(mine)\n\n*mine:\n%{!O2:-g}\n",
        "*cc1:\n+ \\\n  -g # Why.\n",
        "*asm:\r\n+ --gdwarf-4\r\n",
        "*cc1:\n+ -%{!O2:g}\n",
    ],
)
def test_spellings_of_specs(box: Sandbox, specs: str) -> None:
    checkouts(box)
    box.write("my.specs", specs)
    box.env["CCSHIM_CACHE"] = "verify"
    for tree in ("one", "two"):
        box.compile("gcc -pipe -specs=../my.specs -c a.c", cwd=tree)
    assert box.counts() == {"miss": 2}


def test_specs_that_run_a_program(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.script("note", 'echo "$LEVEL" > note.txt')
    box.write("my.specs", "*asm_final:\n+ \n./note\n")
    for level in "12":
        assert box.outcome("gcc -specs=my.specs -c a.c", env={"LEVEL": level}) == "miss"


def test_a_configuration_file_in_the_checkout(box: Sandbox) -> None:
    checkouts(box, INCLUDES_V)
    for tree in ("one", "two"):
        box.write(f"{tree}/cfg/my", "# -g would tie it.\n-O2 \\\n  -Iinc\n@more/flags\n")
        box.write(f"{tree}/cfg/more/flags", "-Wall\n")
        box.define(f"{tree}/inc/v.h", 1)
    command = "clang-16 --config cfg/my -c a.c"
    expect_everyday_hits(box, command, {})
    for tree in ("one", "two"):
        box.write(f"{tree}/cfg/more/flags", "-g -gz\n")
        assert box.outcome(command, cwd=tree) == "miss"


def test_a_configuration_file_that_names_its_folder(box: Sandbox) -> None:
    checkouts(box, "#define S(x) #x\n#define T(x) S(x)\nint size = sizeof T(WHERE);\n")
    (box.work / "two").rename(box.work / "three")
    for tree in ("one", "three"):
        box.write(f"{tree}/my.cfg", "-DWHERE=<CFGDIR>\n")
        assert box.outcome("clang-16 --config=./my.cfg -c a.c", cwd=tree) == "miss"


def test_default_configuration_files(box: Sandbox, observer: str) -> None:
    checkouts(box)
    box.mkdir("etc")
    command = "clang-16 --config-system-dir=$WORK/etc -c a.c"
    assert box.outcome(command, cwd="one") == "miss"
    box.write("etc/clang.cfg", "@common\n")
    box.write("etc/common", "-O2\n")
    assert box.outcome(command, cwd="one") == "miss"
    assert box.outcome(command, cwd="two", env=NEW_VARIABLE) == "hit", box.why()
    box.write("etc/common", "-g\n")
    assert box.outcome(command, cwd="one") == "miss"
    assert box.outcome(command, cwd="two") == "miss"
    assert box.outcome(f"{command} --no-default-config", cwd="one") == "miss"
    assert box.outcome(f"{command} --no-default-config", cwd="two") == "hit"


def test_configuration_files_under_home(box: Sandbox) -> None:
    box.write("a.c", USES_V)
    for user in "12":
        box.write(f"{user}/.config/clang.cfg", f"-DV={user}\n")
    for user in "12":
        command = "clang-16 --config-user-dir=~/.config -c a.c"
        assert box.outcome(command, env={"HOME": str(box.work / user)}) == "miss"


@pytest.mark.parametrize("package", ["gxx_linux-64", "clangxx"])
def test_conda_with_debug_information(box: Sandbox, package: str) -> None:
    """Its assembler compresses that."""
    checkouts(box, "#include <stdio.h>\nFILE file;\n" + PLAIN)
    command = f"{conda_compiler(package)} -g -ffile-prefix-map={{0}}=. -c {{0}}/a.c"
    assert box.outcome(command.format("$WORK/one"), cwd="one") == "miss"
    assert box.outcome(command.format("$WORK/two"), cwd="two") == "hit", box.why()


@pytest.mark.parametrize("command", ["gcc -gz -g3", "clang-16 -gz=zstd -g -fdebug-macro"])
def test_a_path_in_a_compressed_section(box: Sandbox, command: str) -> None:
    """Only the macro's definition has it, and the map does not apply to that."""
    checkouts(box, "#include <stdio.h>\n")
    command += ' -DHERE="$WORK/one" -ffile-prefix-map={0}=. -c {0}/a.c'
    assert box.outcome(command.format("$WORK/one"), cwd="one") == "miss"
    assert box.outcome(command.format("$WORK/two"), cwd="two") == "miss"
    assert "a.o holds" in box.why()


def test_the_sysroot_that_condas_clang_takes_from_a_variable(box: Sandbox) -> None:
    box.write("a.c", "#include <v.h>\n" + USES_V)
    command = f"{conda_compiler('clangxx')} --no-default-config -c a.c"
    for value in (1, 2):
        box.define(f"{value}/usr/include/v.h", value)
    for value in "12":
        assert box.outcome(command, env={"CONDA_BUILD_SYSROOT": str(box.work / value)}) == "miss"


def test_lto_from_specs(box: Sandbox) -> None:
    """gcc's intermediate code has the working directory, compressed."""
    checkouts(box)
    command = f"{adding(box, '-flto')} -frandom-seed=1 -c a.c"
    assert [box.outcome(command, cwd=tree) for tree in ("one", "two")] == ["miss", "miss"]


@pytest.mark.long
def test_a_plugin_from_specs_reads_a_variable(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.write(
        "plugin.c",
        "#include <stdio.h>\n#include <stdlib.h>\nint plugin_is_GPL_compatible;\n"
        'int plugin_init(void) { return puts(getenv("LEVEL")) < 0; }\n',
    )
    box.prepare("gcc -shared -fPIC plugin.c -o plugin.so", "plugin.so")
    command = f"{adding(box, '-fplugin=./plugin.so')} -c a.c"
    assert [box.outcome(command, env={"LEVEL": level}) for level in "121"] == [
        "miss",
        "miss",
        "hit",
    ]


@pytest.mark.parametrize("where", ["one", "flags"])
def test_relocate(box: Sandbox, cc: str, where: str) -> None:
    """The file is in the checkout or outside it, and hides the -g."""
    box.env["CCSHIM_RELOCATE"] = "on"
    checkouts(box)
    compiler = adding(box, "-g")
    for tree in ("one", "two"):
        box.mkdir(f"{tree}/.git")
        box.write(f"{tree}/added", box.read("flags/added"))
        named = compiler.replace("/flags/", f"/{tree}/") if where == "one" else compiler
        box.compile(f"{named} -c $WORK/{tree}/a.c", cwd=tree)
    assert box.counts() == {"miss": 1, "hit": 1}, box.why()
    box.compile(f"{named} -c $WORK/two/a.c", cwd="two", env={"CCSHIM_CACHE": "verify"})
    assert (box.stats()["verified"], box.stats()["mismatches"]) == (1, 0)


def test_specs_that_a_script_names(box: Sandbox) -> None:
    """As musl-gcc does."""
    box.write("a.c", PLAIN)
    box.write("libc.specs", "%rename cc1 old\n\n*cc1:\n%(cc1_cpu) -nostdinc -isystem include%s\n")
    box.script("libc-gcc", f'exec gcc "$@" -specs {box.work}/libc.specs')
    assert box.outcome("./libc-gcc -c a.c") == "miss"
    assert box.outcome("./libc-gcc -c a.c", env=NEW_VARIABLE) == "hit", box.why()
