"""clang's flags given to gcc, and gcc's to clang: the harmless ones go if they are rejected."""

import re

import pytest

from mend.option_lists import SOURCE, accepted, dropped, find, listed, sampled
from support.rules import configure, fired, mend, notices, rejected
from support.sandbox import Sandbox

# The compiler, what it is given, and what that must come to.
MENDED = [
    ("gcc", "-Qunused-arguments -O2", "-O2"),
    ("gcc", "-Wthread-safety -fcolor-diagnostics", ""),
    ("gcc", "-Werror=shorten-64-to-32 -Wno-error=gnu-designator -ferror-limit=3", ""),
    ("gcc", "-Xclang -fno-cxx-modules -fmodule-name=//a:b -fmodule-map-file=a.cppmap", ""),
    ("gcc", "--cuda-path=/toolkit -nocudainc -stdlib=libstdc++", ""),
    ("gcc", "-gline-tables-only -fno-limit-debug-info", "-g1"),
    ("clang-16", "-O2 -fipa-pta -fno-lifetime-dse -fconserve-stack", "-O2"),
    ("clang-16", "-Werror -Wno-maybe-uninitialized -Wshadow=local -fno-tree-vrp", ""),
    ("clang-16", "-Werror -Wimplicit-fallthrough=3 -fmax-errors=1", ""),
]
# They change what the program means, its ABI, its checks or the files written; or are misspelled.
KEPT = [
    ("gcc", "-fblocks -fsanitize=cfi -fsanitize=memory -stdlib=libc++ -fno-pointer-tbaa"),
    ("gcc", "-fclang-abi-compat=9 -ffp-model=strict -fprofile-instr-generate -fopenmp=libomp"),
    ("gcc", "--target=aarch64-linux-gnu -ftime-trace=a.json -mretpoline -Wal -Werror=retrun-type"),
    ("clang-16", "-fhardened -fharden-compares -fstack-reuse=none -fabi-version=2 -fgnu-tm"),
    ("clang-16", "-fno-aggressive-loop-optimizations -fno-tree-loop-distribute-patterns"),
    ("clang-16", "-fno-dse -fno-tree-dse -fno-isolate-erroneous-paths-dereference"),
    ("clang-16", "-Werror -fno-toplevel-reorder -fsingle-precision-constant -Wlogical-po"),
]
WORKING = [
    "gcc -Wno-thread-safety -Werror -c a.c",
    "gcc -Werror=thread-safety a.o -shared",
    "gcc -Werror=thread-safety -c b.s",
    "gcc -flto=thin a.o -shared",
    "gcc -flto=thin -c b.s",
    "gcc -specs=lenient.specs -Qunused-arguments -c a.c",
    "gcc -specs=lenient.specs -fcolor-diagnostics -c a.c",
    "clang-16 -Werror --no-warnings -Wlogical-op -c a.c",
    "clang-16 -Werror -Xclang -w -Wlogical-op -c a.c",
    "clang-16 -Wlogical-op -fno-tree-vrp -c a.c",
    "clang-16 -Werror -Wno-unknown-warning-option -Wlogical-op -c a.c",
    "clang-16 -Werror -Wno-error=unknown-warning-option -Wlogical-op -c a.c",
    "clang-16 -Werror -Wno-ignored-optimization-argument -fno-tree-vrp -c a.c",
    "clang-16 -Werror -w -Wlogical-op -c a.c",
    "clang-16 -Werror -Wlogical-op -M a.c",
    "clang-16 -Werror -Wlogical-op -fno-tree-vrp a.o -shared",
]
GCCS, CLANGS = ["gcc-12", "gcc-15"], ["clang-14", "clang-16", "clang-21"]


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("a.c", SOURCE)


@pytest.mark.parametrize(("compiler", "given", "meant"), MENDED)
def test_harmless_flags(box: Sandbox, compiler: str, given: str, meant: str) -> None:
    box.env["CCSHIM_RELOCATE"] = "off"
    box.prepare(f"{compiler} {meant} -c a.c -o expected.o")
    rejected(box, f"{compiler} {given} -c a.c")
    for _ in range(2):
        mend(box, f"{compiler} {given} -c a.c")
        assert box.read("a.o") == box.read("expected.o")
    assert box.counts() == {"miss": 1, "hit": 1}


@pytest.mark.parametrize(("compiler", "flags"), KEPT)
def test_flags_with_a_meaning_stay(box: Sandbox, compiler: str, flags: str) -> None:
    assert not fired(box, f"{compiler} {flags} -c a.c")
    box.same_as_bare(f"{compiler} {flags} -c a.c", fails=True)


@pytest.mark.parametrize("command", WORKING)
def test_a_command_that_works_stays(box: Sandbox, command: str) -> None:
    box.write("b.s", "nop\n")
    box.write("lenient.specs", "*self_spec:\n+ %<Qunused-arguments %<fcolor-diagnostics\n")
    box.prepare("gcc -fPIC -c a.c", "a.o")
    box.prepare(command)
    assert not fired(box, command)


def test_a_check_of_one_flag_leaves_other_sources_mended(box: Sandbox) -> None:
    box.write("lib.c", SOURCE)
    box.same_as_bare("gcc -fcolor-diagnostics -c a.c", fails=True)
    mend(box, "gcc -fcolor-diagnostics -c lib.c")
    box.same_as_bare("gcc -fcolor-diagnostics -c a.c", fails=True)


def test_only_what_this_release_rejects_is_dropped(box: Sandbox) -> None:
    flags = ["-Wself-move", "-Wthread-safety", "-Wall"]
    assert dropped(box, find("gcc-12"), flags, "a.cc") == flags[:2]
    assert dropped(box, find("gcc-15"), flags, "a.cc") == flags[1:2]
    # To gcc it is a warning that this one is for C++, which -Werror does not make a rejection.
    assert not dropped(box, f"{find('gcc-15')} -Werror", flags[:1])


def test_a_projects_werror_still_fails(box: Sandbox) -> None:
    box.write("a.c", "int f(int x) { int unused; return 2 * x; }\n")
    result = box.run(box.launched("clang-16 -Wall -Werror -Wlogical-op -c a.c"))
    assert result.exit == 1 and "-Wunused-variable" in result.stderr


def test_link_time_optimization(box: Sandbox) -> None:
    flags = "-flto=thin -Werror=thread-safety -fPIC"
    mend(box, f"gcc {flags} -c a.c")
    assert ".gnu.lto_" in box.prepare("readelf -SW a.o")
    mend(box, f"gcc {flags} -shared a.o -o liba.so")
    assert "twice" in box.prepare("nm -D liba.so")


def test_the_compiler_is_asked_once_for_a_build(box: Sandbox) -> None:
    box.script("cc", f'echo "$*" >>{box.root}/calls\nexec gcc "$@"')
    asked = []
    for name in ("one", "two"):
        assert fired(box, f"./cc -Wthread-safety -fmodule-name={name} -c a.c -o {name}.o")
        asked.append((box.root / "calls").read_text())
    assert asked[0] == asked[1] and not list(box.tmp.iterdir())


def test_a_compiler_that_fails_on_anything_loses_no_flag(box: Sandbox) -> None:
    box.script("cc", 'case "$*" in *ccshim-*) exit 1 ;; esac\nexec clang-16 "$@"')
    assert not fired(box, "./cc -Wlogical-op -c a.c")


def test_a_users_rule(box: Sandbox) -> None:
    configure(box, "[rule old]\ndrop_rejected = -fstack-* x86-only\n")
    result = box.run(box.launched("gcc -fstack-protector -fstack-novel -mavx9 -mavx -c a.c"))
    assert result.exit == 0
    assert notices(result.stderr) == ["ccshim: rule old dropped -fstack-novel -mavx9"]


@pytest.mark.parametrize("value", ["gcc-olny", "-Wall arm-only"])
def test_a_list_that_does_not_exist(box: Sandbox, value: str) -> None:
    configure(box, f"[rule old]\ndrop_rejected = {value}\n")
    assert "one of: clang-only gcc-only x86-only" in box.ccshim("rules").stderr


def warnings_of(box: Sandbox, name: str) -> list[str]:
    flags = listed(box, name, "-W")
    return [f for f in flags if not f.startswith(("-Wno-", "-Werror", "-Wl,", "-Wa,", "-Wp,"))]


def check_lists(box: Sandbox, compiler: str, flags: list[str]) -> list[str]:
    """Require that only rejected flags are dropped, and none in a probe. Return the others."""
    gone = dropped(box, compiler, flags)
    assert gone and not accepted(box, compiler, gone)
    assert not dropped(box, compiler, flags, "conftest.c")
    return [flag for flag in flags if flag not in gone]


@pytest.mark.parametrize(("name", "stride"), sampled(GCCS))
def test_clangs_warnings_given_to_gcc(box: Sandbox, name: str, stride: int) -> None:
    warnings = sorted({flag for clang in CLANGS for flag in warnings_of(box, clang)})
    left = check_lists(box, find(name), warnings[::stride])
    box.succeed([find(name), *left, "-c", "a.c"])


@pytest.mark.parametrize(("name", "stride"), sampled(GCCS))
def test_clangs_options_given_to_gcc(box: Sandbox, name: str, stride: int) -> None:
    others = listed(box, "clang-21", "-f") + listed(box, "clang-21", "-g")
    check_lists(box, find(name), [f for f in others if f != "-fsyntax-only"][::stride])


@pytest.mark.parametrize(("name", "stride"), sampled(CLANGS))
def test_gccs_warnings_given_to_clang(box: Sandbox, name: str, stride: int) -> None:
    kinds = [f"--help={kind},warnings" for kind in ("c", "c++", "common")]
    described = set(re.findall(r"(?m)^  (-W\S+)", box.succeed([find("gcc-15"), "-Q", *kinds])))
    warnings = [flag for flag in warnings_of(box, "gcc-15") if flag in described]
    compiler = f"{find(name)} -Werror"
    left = check_lists(box, compiler, warnings[::stride])
    assert "unknown warning option" not in box.run([find(name), *left, "-c", "a.c"]).stderr


@pytest.mark.parametrize(("name", "stride"), sampled(CLANGS))
def test_gccs_options_given_to_clang(box: Sandbox, name: str, stride: int) -> None:
    others = listed(box, "gcc-15", "-f") + listed(box, "gcc-15", "-g")
    others = [f for f in others if f != "-fsyntax-only"][:: 2 * stride - 1]
    check_lists(box, f"{find(name)} -Werror", others)
