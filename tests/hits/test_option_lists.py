"""The option table, checked against the compilers' own lists and the flags of real builds."""

import json
import re
from collections.abc import Iterator

import pytest

from support.machine import tool
from support.sandbox import Sandbox
from support.sources import NAMES_FILE, PLAIN
from support.toolchains import conda_file

pytestmark = pytest.mark.usefixtures("seccomp")

COMPILERS = ["gcc-12", "gcc-14", "clang-16", "clang-21"]
BUILDS = {
    "tensorflow": "clang -U_FORTIFY_SOURCE -fstack-protector -Wthread-safety -fcolor-diagnostics "
    "-fno-omit-frame-pointer -g0 -ffunction-sections -frandom-seed=a.o -iquote . -mavx -fPIC "
    "-no-canonical-prefixes -Wno-builtin-macro-redefined -ftemplate-depth=900 -fno-exceptions "
    "-fmodule-name=//a:b -fmodule-map-file=a.cppmap -Xclang -fno-cxx-modules -Wprivate-header "
    "-fmodules-strict-decluse -Xclang -fmodule-map-file-home-is-cwd -fno-sanitize=vptr,function "
    "-fexperimental-new-pass-manager -mllvm -x86-use-vzeroupper=0 -Qunused-arguments",
    "pytorch": "gcc -fabi-version=11 -fvisibility-inlines-hidden -fopenmp -faligned-new "
    "-fno-math-errno -fno-trapping-math -fdiagnostics-color=always -fno-lto -mavx2 -mfma "
    "-fno-tree-vectorize -fno-gnu-unique -fmax-errors=1 -fstack-usage -Wno-stringop-overflow",
    "pytorch with clang": "clang -fopenmp=libomp -fclang-abi-compat=17 -Xpreprocessor -fopenmp "
    "-fsized-deallocation -fbracket-depth=1024 -flto=thin -fno-aligned-allocation -ftime-trace",
    "llvm": "clang -fno-semantic-interposition -Werror=date-time -funwind-tables -fno-common "
    "-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -flto -gmlt "
    "-fsanitize-blacklist=a.txt -fsanitize-memory-track-origins -fno-lifetime-dse -fno-modules "
    "-Xclang -fno-pch-timestamp -Xclang -include-pch -Xclang a.pch -Xclang -include -Xclang a.h",
    "python": "gcc -Wsign-compare -fwrapv -fno-strict-overflow -fstack-protector-strong -pthread "
    "-Wdate-time -fno-semantic-interposition -fuse-linker-plugin -ffat-lto-objects -B /compat "
    "-flto-partition=none -fno-reorder-blocks-and-partition -Wl,--sysroot=/",
    "conda": "gcc -march=nocona -mtune=haswell -ftree-vectorize -fno-plt -pipe -fmessage-length=0 "
    "-fno-merge-constants -fvar-tracking-assignments -fdebug-prefix-map=/a=/usr/local/src/conda",
    "fedora": "gcc -fexceptions -g -grecord-gcc-switches -Werror=format-security -fcf-protection "
    "-Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3 -Wp,-D_GLIBCXX_ASSERTIONS -mtls-dialect=gnu2 "
    "-specs=/usr/lib/rpm/redhat/redhat-hardened-cc1 -fasynchronous-unwind-tables -fhardened",
    "fedora with clang": "clang --config=/usr/lib/rpm/redhat/redhat-hardened-clang.cfg -flto=thin "
    "--config /etc/clang/a.cfg -ffat-lto-objects -Wa,--generate-missing-build-notes=yes",
    "debian": "gcc -g -ffile-prefix-map=/a=. -fstack-clash-protection -mbranch-protection=standard "
    "-Werror=implicit-function-declaration -specs=/usr/share/dpkg/pie-compile.specs",
}
# Enough of a program for most passes to have work.
PROGRAM = """\
namespace { struct S { virtual int f(int x) { return x; } } s; }
static int table[64];
static int sum(int n) { int t = 0; for (int i = 0; i < n; i++) t += table[i] * s.f(i); return t; }
int run(int n) { char text[n]; asm("" : : "r"(text)); auto f = [&] { return sum(n); }; return f(); }
int first = run(3);
"""


def find(name: str) -> str:
    if name == "gcc-14":
        return str(conda_file("gxx_linux-64", "bin/*-conda-linux-gnu-gcc"))
    return str(conda_file("clangxx", "bin/clang")) if name == "clang-21" else tool(name)


def explain(box: Sandbox, compiler: str, flags: list[str]) -> dict[str, list[str]]:
    argv = [box.program, "explain", "--json", compiler, "-c", "a.c", *flags]
    return dict(json.loads(box.succeed(argv, env={"CCSHIM_MEND": "off"})))


def listed_flags(box: Sandbox, compiler: str) -> list[str]:
    """The -f and -g flags that it lists for C and C++."""
    if "clang" in compiler.rpartition("/")[2]:
        return re.findall(r"(?m)^-[fg]\S+", box.succeed([compiler, "--autocomplete=-"]))
    kinds = ["c", "c++", "common", "optimizers", "c++,undocumented", "common,undocumented"]
    described = box.succeed([compiler, "-Q", *(f"--help={kind}" for kind in kinds)])
    names = set(re.findall(r"(?m)^  (-[fg][^\s=<\[]+)", described))
    flags = re.findall(r"(?m)^-[fg]\S+$", box.succeed([compiler, "--completion=-"]))
    # It also completes negations that it would reject.
    flags = [
        flag
        for flag in flags
        if not re.match(r"-.no-.*(=|-$)|-gno-(no-|dwarf$|gdb$)|-fno-syntax", flag)
    ]
    return [flag for flag in flags if re.sub(r"(?<=^-.)no-|=.*", "", flag) in names]


@pytest.mark.parametrize("name", COMPILERS)
def test_every_listed_flag_is_known(box: Sandbox, name: str) -> None:
    compiler = find(name)
    flags = [flag + "a=b" * flag.endswith("=") for flag in listed_flags(box, compiler)]
    assert len(flags) > 500
    # Some take the next word.
    words = [word for flag in flags for word in (flag, "-O2")]
    assert explain(box, compiler, words)["unknown_flags"] == []


@pytest.mark.parametrize("name", ["clang-16", "clang-21"])
def test_no_option_of_the_frontend_that_names_an_output_is_plain(box: Sandbox, name: str) -> None:
    compiler = find(name)
    options = re.findall(r"(?m)^  (-[^\s=<]+) <", box.succeed([compiler, "-cc1", "--help"]))
    assert "-include-pch" in options
    words = [word for option in options for word in ("-Xclang", option, "-Xclang", f"{option}:")]
    answer = explain(box, compiler, words)
    opaque = {flag.rstrip(":") for flag in answer["unknown_flags"] + answer["tying_flags"]}
    writing = [o for o in options if re.search("file|output|dump|dot|dir$|load|plugin", o)]
    assert len(writing) > 10
    assert set(writing) <= opaque | {"-fdebug-compilation-dir"}


@pytest.mark.parametrize("build", BUILDS)
def test_flags_of_real_builds(box: Sandbox, build: str) -> None:
    compiler, *flags = BUILDS[build].split()
    answer = explain(box, tool(compiler), flags)
    assert answer["unknown_flags"] + answer["tying_flags"] == []


@pytest.mark.parametrize(
    "command",
    [
        "gcc --coverage",
        "gcc -fexec-charset=IBM1047",
        "gcc -Wa,-adhln=a.lst",
        "gcc -Wp,-DA,-MD,a.d",
        "clang -grecord-gcc-switches",
        "clang -fsanitize=address,hwaddress",
        "clang -Xclang -emit-pch",
        "clang -Xclang -load -Xclang a.so",
        "clang -Xclang -ffile-prefix-map=/a=.",
        "clang -mllvm -inline-replay=a.txt",
    ],
)
def test_flags_that_tie_a_result(box: Sandbox, command: str) -> None:
    compiler, *flags = command.split()
    answer = explain(box, tool(compiler), flags)
    assert flags[-1] in answer["unknown_flags"] + answer["tying_flags"]


@pytest.mark.parametrize(
    "command",
    [
        "gcc -fabi-version=11 -fno-sanitize=all -fno-lto",
        "clang -fopenmp=libomp -fclang-abi-compat=9 -fmodule-name=m -Xclang -disable-O0-optnone "
        "-mllvm -inline-threshold=9",
    ],
)
def test_everyday_changes_hit(box: Sandbox, command: str) -> None:
    box.write("one/a.c", PLAIN + "/* first */\n")
    box.write("two/a.c", PLAIN + "/* second */\n")
    assert box.outcome(f"{command} -c a.c -o 1.o", cwd="one") == "miss"
    assert box.outcome(f"{command} -c a.c -o 2.o", cwd="two") == "hit", box.why()


def test_a_negative_flag_that_turns_debug_information_on(box: Sandbox) -> None:
    for comment in ("first", "second"):
        box.write("a.c", f"{PLAIN}// {comment}\n")
        assert box.outcome("clang -gno-inline-line-tables -c a.c") == "miss"


def test_a_flag_that_implies_a_hash_of_the_path(box: Sandbox) -> None:
    for tree in ("one", "two"):
        box.write(f"{tree}/a.c", "static int g(void) { return 1; }\nint f(void) { return g(); }\n")
        command = f"clang -fpseudo-probe-for-profiling -c $WORK/{tree}/a.c"
        assert box.outcome(command, cwd=tree) == "miss"


@pytest.mark.parametrize(
    "flag", ["-flto=thin", "-flto", "-emit-llvm", "-funique-internal-linkage-names"]
)
def test_flags_that_hide_a_path(box: Sandbox, flag: str) -> None:
    for tree in ("one", "two"):
        box.write(f"{tree}/a.c", "static int g(void) { return 1; }\nint f(void) { return g(); }\n")
    assert box.outcome(f"clang {flag} -c a.c", cwd="one") == "miss"
    assert box.outcome(f"clang {flag} -c a.c", cwd="two") == "hit"
    for tree in ("one", "two"):
        command = f"clang {flag} -ffile-prefix-map=$WORK/{tree}=. -c $WORK/{tree}/a.c"
        assert box.outcome(command, cwd=tree) == "miss"


def test_bitcode_has_the_offset_of_an_asm_statement(box: Sandbox) -> None:
    for comment in ("short", "much longer"):
        box.write("a.c", f'// {comment}\nvoid f(void) {{ __asm__("nop"); }}\n')
        assert box.outcome("clang -flto=thin -c a.c") == "miss"


@pytest.mark.parametrize(
    ("first", "second"), [("-ffp-model=strict", "-ffast-math"), ("-flto=thin", "-fno-lto")]
)
def test_order_among_listed_flags(box: Sandbox, first: str, second: str) -> None:
    box.write("a.c", "float f(float x) { return x / 3 + 1 - 1; }\n")
    assert box.outcome(f"clang -w -O2 -c a.c {first} {second}") == "miss"
    assert box.outcome(f"clang -w -O2 -c a.c {second} {first}") == "miss"


def test_a_hit_repeats_the_time_trace(box: Sandbox) -> None:
    for tree in ("one", "two"):
        box.write(f"{tree}/a.c", PLAIN)
        box.compile("clang -ftime-trace -c a.c", cwd=tree)
    assert box.counts() == {"miss": 1, "hit": 1}
    assert box.read("one/a.json") == box.read("two/a.json")
    box.compile("clang -ftime-trace -c a.c -o b.o", cwd="one")
    box.compile("clang -ftime-trace -c a.c -o c.o", cwd="one", env={"CCSHIM_OBSERVER": "compiler"})
    assert box.counts() == {"miss": 2, "hit": 1, "bypass": 1}
    assert json.loads(box.read("one/b.json"))["traceEvents"]


def accepted(box: Sandbox, command: str, flags: list[str]) -> Iterator[list[str]]:
    """Parts of the list with which the compiler succeeds."""
    effects = box.effects(box.split(f"{command} {' '.join(flags)}"), cwd="one")
    errors = " ".join(re.findall("error: .*", effects["stderr"]))
    others = [flag for flag in flags if f"'{flag}'" not in errors]
    if effects["exit"] == "0":
        yield flags
    elif others and others != flags:
        yield from accepted(box, command, others)
    elif len(flags) > 1:
        yield from accepted(box, command, flags[::2])
        yield from accepted(box, command, flags[1::2])


@pytest.mark.long
@pytest.mark.parametrize("name", COMPILERS)
@pytest.mark.parametrize("style", ["-c a.cc", "-g -ffile-prefix-map={0}=. -c {0}/a.cc"])
def test_plain_flags_give_no_wrong_hit(box: Sandbox, name: str, style: str) -> None:
    """Each is tried in two checkouts, with other comments and output names."""
    compiler = find(name)
    flags = [f for f in listed_flags(box, compiler) if not re.match(r"-.no-|.*=$", f)]
    answer = explain(box, compiler, [word for flag in flags for word in (flag, "-O2")])
    left_out = {*answer["tying_flags"], "-fsyntax-only", "-ftime-trace"}
    flags = [flag for flag in flags if flag not in left_out]
    box.env["CCSHIM_MEND"] = "off"
    box.write("one/a.cc", NAMES_FILE + PROGRAM + "// first\n")
    box.write("two/a.cc", NAMES_FILE + PROGRAM + ("// first\n" if "-g" in style else "// second\n"))
    # Without a seed, gcc's LTO objects differ each time.
    start_of_command = f"{compiler} -w -O2 -frandom-seed=1"
    one, two = (f"{start_of_command} {style.format(box.work / tree)}" for tree in ("one", "two"))
    for start in range(0, len(flags), 24):
        for part in accepted(box, one, flags[start : start + 24]):
            box.compile(f"{one} -o 1.o {' '.join(part)}", cwd="one")
            box.same_as_bare(f"{two} -o 2.o {' '.join(part)}", cwd="two")
    assert box.counts()["hit"] > 5
