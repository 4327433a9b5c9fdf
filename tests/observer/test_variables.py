"""A variable counts for a script or an unknown program only if what ran or was read names it."""

import gzip
import platform
from functools import partial

import pytest

from support.machine import tool
from support.sandbox import Sandbox
from support.sources import MAIN, PLAIN
from support.toolchains import conda_file
from support.wrappers import CALL, UNRELATED, c_wrapper, depends_on, perl, python, shell

pytestmark = pytest.mark.usefixtures("seccomp")
long = pytest.mark.long


def takes_envp(flags: str):
    def write(box: Sandbox, _: str) -> None:
        if platform.machine() != "x86_64":
            pytest.skip("needs x86-64")
        code = "for (; *e; e++) if (**e == 'O') v = *e;"
        c_wrapper(box, code, f"{flags} '-DMORE=, char **e'")

    return write


NAMING = {
    "sh": (shell, 'v="$MY_LEVEL"'),
    "arithmetic": (shell, "v=$((MY_LEVEL + 1))"),
    "prefix": (shell, 'v="${!MY_*}"'),
    "printenv": (shell, "v=$(printenv MY_LEVEL)"),
    "awk": (shell, """v=$(awk 'BEGIN { print ENVIRON["MY_LEVEL"] }')"""),
    "python": (python, 'v = os.environ.get("MY_LEVEL", "")'),
    "python-in": (python, 'v = "MY_LEVEL" in os.environ'),
    "python-copy": (python, 'e = dict(os.environ)\nv = e.get("MY_LEVEL")'),
    "python-field": (python, """v = f"{os.getenv('MY_LEVEL')}" """),
    "python-prefix": (python, 'v = os.getenv("MY_" + "level".upper())'),
    "perl": (perl, "$v = $ENV{MY_LEVEL};"),
    "perl-prefix": (perl, '$n = uc "level"; $v = $ENV{"MY_$n"};'),
    "c": (c_wrapper, 'v = getenv("MY_LEVEL");'),
    "c-tail": (c_wrapper, 'static char s[] = "NOT_MY_LEVEL"; v = getenv(s + 4);'),
    "c-prefix": (c_wrapper, 'sprintf(b, "MY_%cEVEL", n > 0 ? 76 : 0); v = getenv(b);'),
    "c-suffix": (c_wrapper, 'sprintf(b, "%s_LEVEL", n > 0 ? "MY" : ""); v = getenv(b);'),
}
LISTING = {
    "env": (shell, "v=$(env | grep -c ^ODD)"),
    "eval": (shell, "n=$(echo odd | tr a-z A-Z); eval v=\\$$n"),
    "test": (shell, "n=$(echo odd | tr a-z A-Z); v=no; [[ -v $n ]] && v=yes"),
    "set": (shell, 'v=$(LC_ALL=C set | grep -c "^OD.=")'),
    "quoted": (shell, 'v=$("set" | grep -c "^OD.=")'),
    "trap": (shell, 'n=odd; trap "v=\\$${n^^}" DEBUG; :; :'),
    "proc": (shell, "v=$(grep -zc ^OD. /proc/self/environ)"),
    "awk": (shell, "v=$(awk 'BEGIN { for (k in ENVIRON) n += k ~ /^OD/; print n }')"),
    "python": (python, "v = 'OD' in str(os.environ)"),
    "python-loop": (python, 'v = [k for k in os.environ if k[:2] == "OD"]'),
    "python-copy": (python, "e = os.environ.copy()\nf = e\nv = 'OD' in str(f.keys())"),
    "python-key": (python, 'v = os.environ.get("odd".upper())'),
    "python-alias": (python, 'from os import getenv as g\nv = g("odd".upper())'),
    "python-argument": (python, "def f(env): return 'OD' in str(env)\nv = f(env=os.environ)"),
    "python-expand": (python, 'v = os.path.expandvars("$odd".upper())'),
    "perl": (perl, "$v = grep /^OD/, sort keys %ENV;"),
    "envp": (takes_envp("-O0"), ""),
    "envp-optimized": (takes_envp("-O2 -no-pie"), ""),
    "static": (partial(c_wrapper, flags="-static"), 'sprintf(b, "%c%cD", 79, 68); v = getenv(b);'),
    "perl-key": (perl, '$v = $ENV{uc "odd"};'),
    "c": (
        c_wrapper,
        "extern char **environ; for (char **e = environ; *e; e++) if (**e == 'O') v = *e;",
    ),
}


def cases(table: dict[str, object], *quick: str) -> list[object]:
    return [pytest.param(name, marks=() if name in quick else long) for name in table]


@pytest.mark.parametrize("name", cases(NAMING, "sh", "python", "perl", "c"))
def test_only_a_named_variable_counts(box: Sandbox, name: str) -> None:
    write, code = NAMING[name]
    write(box, code)
    depends_on(box, {"MY_LEVEL": "3"})
    assert box.outcome(CALL, env=UNRELATED) == "hit", box.why()
    assert box.outcome(CALL, env={"MY_LEVEL": "3", **UNRELATED}) == "hit", box.why()


@pytest.mark.parametrize("name", cases(LISTING, "python-loop", "c"))
def test_listing_or_building_names_makes_all_count(box: Sandbox, name: str) -> None:
    write, code = LISTING[name]
    write(box, code)
    depends_on(box, {"ODD": "3"})


@long
@pytest.mark.parametrize(
    ("write", "code"),
    [(shell, "v=~"), (python, 'v = os.path.expanduser("~")'), (perl, '($v) = glob "~";')],
)
def test_home_counts_where_a_tilde_stands_for_it(box: Sandbox, write, code: str) -> None:
    write(box, code)
    depends_on(box, {"HOME": "/usr"})


@long
def test_name_in_a_file_or_in_another_variable(box: Sandbox) -> None:
    box.write("names.txt", "FROM_FILE\n")
    code = 'fscanf(fopen("names.txt", "r"), "%s", b); v = getenv(b) ?: getenv(getenv("WHICH"));'
    c_wrapper(box, code)
    box.env["WHICH"] = "OTHER"
    depends_on(box, {"FROM_FILE": "1"})
    assert box.outcome(CALL, env={"OTHER": "2"}) == "miss"


@long
def test_name_in_a_library(box: Sandbox) -> None:
    source = 'char *getenv(const char *); char *level(void) { return getenv("MY_LEVEL"); }'
    box.prepare("gcc -shared -fPIC -x c - -o liblevel.so", "liblevel.so", stdin=source)
    c_wrapper(box, "char *level(void); v = level();", "-L. -llevel -Wl,-rpath,$WORK")
    depends_on(box, {"MY_LEVEL": "1"})
    assert box.outcome(CALL, env=UNRELATED) == "hit", box.why()


@pytest.mark.parametrize("name", ["TUNING", "TUNINGLEVEL", "TUNINGLEVELFORTHEBUILD"])
def test_name_that_the_optimizer_cut_into_pieces(box: Sandbox, name: str) -> None:
    c_wrapper(box, f'char name[] = "{name}"; v = getenv(name);', "-O2")
    depends_on(box, {name: "1"})


@pytest.mark.parametrize(
    "code", ["v=$(type -ap tool | tail -n 1)", "v=$(type -p -a tool)", ". names", "source names"]
)
def test_search_of_path_that_goes_past_the_first_program(box: Sandbox, code: str) -> None:
    for folder in ("first", "one", "two"):
        box.script(f"{folder}/tool", "")
    box.write("one/names", "v=1\n")
    box.write("two/names", "v=2\n")
    shell(box, f"{code}\nv=$(echo $v)")
    for folder in ("one", "two"):
        assert box.outcome(CALL, env=box.path_with("first", folder)) == "miss"


@pytest.mark.parametrize(
    ("write", "code"),
    [(shell, "[ -t 0 ] && v=1"), (python, "v = sys.stdin.isatty()"), (perl, "$v = -t STDIN;")],
)
def test_script_that_asks_whether_stdin_is_a_terminal(box: Sandbox, write, code: str) -> None:
    write(box, code)
    assert box.outcome(CALL) == "bypass"


def test_flags_that_lld_takes_from_a_variable(box: Sandbox) -> None:
    box.write("a.c", MAIN)
    compiler = "clang -target x86_64-windows-msvc"
    box.prepare(f"{compiler} -c a.c", "a.o")
    link = f"{compiler} -fuse-ld=lld -nostdlib -Wl,-entry:main,-Brepro a.o -o a.exe"
    box.warm(link)
    for name in ("LINK", "_LINK_"):
        assert box.outcome(link, env={name: "-stack:4096"}) == "miss"


@long
def test_name_in_compressed_code(box: Sandbox) -> None:
    (box.work / "code.gz").write_bytes(gzip.compress(b"echo $MY_LEVEL" + b" " * 99))
    shell(box, "v=$(gzip -dc code.gz | sh)")
    depends_on(box, {"MY_LEVEL": "1"})


@long
def test_exported_function_counts(box: Sandbox) -> None:
    shell(box, "v=$(basename a/b)")
    depends_on(box, {"BASH_FUNC_basename%%": "() { echo other; }"})


@long
@pytest.mark.parametrize("loading", ["-fplugin=./plugin.so", "preload"])
def test_loaded_code(box: Sandbox, loading: str) -> None:
    box.write("a.c", PLAIN)
    source = "char *getenv(const char *); long write(); int plugin_is_GPL_compatible;\n"
    source += "int plugin_init() { return 0; }\n"
    source += '__attribute__((constructor)) void f() { if (getenv("MY_LEVEL")) write(1, "x", 1); }'
    box.prepare("gcc -w -shared -fPIC -x c - -o plugin.so", "plugin.so", stdin=source)
    env = {"LD_PRELOAD": f"{box.work}/plugin.so"} if loading == "preload" else {}
    command = f"gcc -c a.c {'' if env else loading}"
    box.warm(command, env=env)
    assert box.outcome(command, env=env | UNRELATED) == "hit", box.why()
    box.compile(command, env=env | {"MY_LEVEL": "1"})
    assert "the variable MY_LEVEL is new" in box.why()


@pytest.mark.parametrize(
    "command",
    [
        "tcc -c a.c",
        pytest.param("gcc -flto -frandom-seed=1 a.c -o program", marks=long),
        pytest.param("gcc -fno-tree-pre -fipa-pta -c a.c", marks=long),
    ],
)
def test_compilers_ignore_unrelated_variables(box: Sandbox, command: str) -> None:
    box.write("a.c", "#include <stdio.h>\n" + MAIN)
    box.warm(command)
    assert box.outcome(command, env=UNRELATED) == "hit", box.why()


@long
def test_zig_hits_although_it_has_a_cache_of_its_own(box: Sandbox) -> None:
    box.write("inc/v.h", "#define V 1\n")
    box.write("a.c", '#include "v.h"\nint v = V;\n')
    command = f"{conda_file('zig', 'bin/zig')} cc -Iinc -c a.c"
    other = UNRELATED | {"HOME": f"{box.root}/other"}
    box.compile(command)
    first = box.read("a.o")
    box.compile(command, env=other)
    assert box.counts() == {"miss": 1, "hit": 1}, box.why()
    box.prepare(command)
    assert box.read("a.o") == first

    # Served by zig's cache, which would not notice a header that comes to shadow another.
    box.ccshim("clear")
    box.warm(command)
    box.write("v.h", "#define V 2\n")
    box.compile(command, env=other)
    assert box.read("a.o") != first


def test_names_that_only_start_like_a_tools_are_not_keyed(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.warm("gcc -c a.c")
    names = "LD_FOR_TARGET LD_GOLD GCC_AR GCC_FOR_TARGET CLANG_FORMAT HIP_VISIBLE_DEVICES CCC_ID"
    assert box.outcome("gcc -c a.c", env=dict.fromkeys(names.split(), "1")) == "hit", box.why()


def test_no_value_is_stored_in_clear(box: Sandbox) -> None:
    secret = "correct_horse_battery"
    box.write("a.c", PLAIN)
    box.script("bin/cc", f'{tool("sh")} -c ": $TOKEN"; exec gcc "$@"')
    box.warm(CALL, env={"TOKEN": secret, "LD_API_KEY": secret})
    files = [path for path in box.cache.rglob("*") if path.is_file()]
    assert files
    assert not [path for path in files if secret.encode() in path.read_bytes()]
