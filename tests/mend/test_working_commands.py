"""No built-in rule changes a command that works as typed, or the answer to a probe.

Each rule has a command on which it fires, and one with the same flags that works and so must give
the bare compiler's result. A new rule needs a case here.
"""

import configparser
import shlex
from dataclasses import dataclass

import pytest

from mend.darwin import APPLE_CLANG, Darwin
from mend.test_docs import RULE_FILE
from support.machine import tool
from support.rules import fired
from support.sandbox import Sandbox
from support.toolchains import conda_file

ARM64 = "clang-16 --target=aarch64-linux-gnu"
ARM32 = "arm-linux-gnueabihf-gcc"
RISCV = "clang-16 --target=riscv64-linux-gnu"
# One mends a link that succeeds, and the other a command too long for this table.
TESTED_ELSEWHERE = {"darwin-no-uuid", "gcc-long-includes"}
# The result shows every option that reached the linker.
LENIENT_LINKER = """\
all=$*
while [ "$1" != -o ]; do shift; done
echo "$all" >"$2"
"""
GPUS = "-gencode arch=compute_35,code=sm_35 -gencode arch=compute_80,code=sm_80"
OPENMP_CODE = "int main(void) {\n#pragma omp parallel\n;\n}\n"


@dataclass(frozen=True)
class Case:
    broken: str
    working: str


def for_darwin(flags: str) -> Case:
    """With LLVM's linker, and with one that takes GNU options, as zig's does."""
    return Case(f"$LLD main.o {flags}", f"$LENIENT main.o {flags}")


CASES = {
    "darwin-muldefs": for_darwin("-Wl,-z,muldefs"),
    "darwin-whole-archive": for_darwin("-Wl,--whole-archive -Wl,--no-whole-archive"),
    "darwin-as-needed": for_darwin("-Wl,--as-needed"),
    "darwin-linker-state": for_darwin("-Wl,--push-state,--pop-state"),
    "darwin-gc-sections": for_darwin("-Wl,--gc-sections"),
    "darwin-soname": for_darwin("-shared -Wl,-soname,libx.so"),
    "darwin-export-dynamic": for_darwin("-Wl,--export-dynamic"),
    "darwin-version-script": for_darwin("-Wl,--version-script=lib.map"),
    "darwin-bind-now": for_darwin("-Wl,-z,now"),
    "darwin-rpath": for_darwin("-Wl,-rpath=/a:b"),
    "darwin-map": for_darwin("-Wl,-Map=app.map"),
    "darwin-defaults": for_darwin("-Wl,--no-undefined,--build-id"),
    "darwin-elf-options": for_darwin("-Wl,-z,relro"),
    "darwin-strip": for_darwin("-Wl,--strip-all"),
    "darwin-undefined": for_darwin("-Wl,-z,undefs"),
    "darwin-require-defined": for_darwin("-Wl,--require-defined=spare"),
    "darwin-gnu-options": for_darwin("-Wl,--allow-shlib-undefined"),
    "darwin-fatal-warnings": for_darwin("-Wl,--fatal-warnings"),
    "darwin-ignored-bind-now": for_darwin("-Wl,-fatal_warnings,-bind_at_load"),
    "darwin-system-libraries": for_darwin("-latomic"),
    "darwin-librt": for_darwin("-lrt"),
    "darwin-static-libgcc": Case(
        "$LLD main.o -static-libgcc", "$LLD main.o -static-libgcc -nostdlib -lSystem"
    ),
    "clang-libgomp": Case("$OMP omp.o -lgomp", "$OMP -fopenmp-simd omp.c -lgomp"),
    "clang-openmp-libgomp": Case("$OMP omp.o -fopenmp=libgomp", "$OMP omp.c -fopenmp=libgomp"),
    "apple-clang-libomp": Case("xcode/clang main.o -lgomp", "lenient/clang main.o -lgomp"),
    "apple-clang-openmp": Case("xcode/clang -fopenmp -c a.c", "lenient/clang -fopenmp -c a.c"),
    "apple-clang-openmp-link": Case(
        "xcode/clang main.o -fopenmp -lomp", "lenient/clang main.o -fopenmp -lomp"
    ),
    "arm64-x86-flags": Case(
        f"{ARM64} -Werror -mavx2 -c a.c", f"{ARM64} -mavx2 -frecord-command-line -c a.c"
    ),
    "arm64-gcc-m64": Case("aarch64-linux-gnu-gcc -m64 -c a.c", "lenient/gcc -m64 -c a.c"),
    "arm64-neon": Case(
        f"{ARM64} -Werror -mfpu=neon -c a.c", f"{ARM64} -m32 -march=armv7-a -mfpu=neon -c a.c"
    ),
    "arm64-cross-native": Case(
        "aarch64-linux-gnu-gcc -mcpu=native -c a.c", "lenient/gcc -mcpu=native -c a.c"
    ),
    "clang-gcc-driver-flags": Case(
        "clang -pass-exit-codes -c a.c", "lenient/cc -pass-exit-codes -c a.c"
    ),
    "gcc-clang-spellings": Case(
        "gcc -fcolor-diagnostics -c a.c", "lenient/host -fcolor-diagnostics -c a.c"
    ),
    "gcc-lto-kind": Case("gcc -flto=thin -c a.c", "lenient/host -flto=thin -c a.c"),
    "gcc-clang-flags": Case(
        "gcc -Qunused-arguments -c a.c", "lenient/host -Qunused-arguments -c a.c"
    ),
    "clang-gcc-flags": Case("clang -Werror -Wlogical-op -c a.c", "clang -Wlogical-op -c a.c"),
    "gcc-needless-m64": Case("riscv/gcc -m64 -c a.c", "lenient/riscv -m64 -c a.c"),
    "gcc-needless-m32": Case(f"{ARM32} -m32 -c a.c", "lenient/arm -m32 -c a.c"),
    "other-x86-flags": Case(f"{ARM32} -msse2 -c a.c", f"{RISCV} -msse2 -c a.c"),
    "other-native": Case(f"{RISCV} -march=native -c a.c", "lenient/arm -march=native -c a.c"),
    "nvcc-host-flags": Case(
        "nvcc -Wl,-z,now -c k.cu", "nvcc -forward-unknown-to-host-linker -Wl,-z,now -c k.cu"
    ),
    "nvcc-old-architectures": Case(f"nvcc {GPUS} -c k.cu", f"lenient/nvcc {GPUS} -c k.cu"),
}


def built_in_rules() -> dict[str, configparser.SectionProxy]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, delimiters="=")
    parser.read_string(RULE_FILE.read_text())
    return {name.removeprefix("rule "): parser[name] for name in parser.sections()}


def replacing(compiler: str, substitution: str) -> str:
    """A script that accepts a flag by giving the compiler another in its place."""
    return f"""\
for word; do shift; case $word in {substitution} ;; esac; set -- "$@" "$word"; done
exec {shlex.quote(tool(compiler))} "$@"
"""


def prepare(box: Sandbox, request: pytest.FixtureRequest, command: str) -> str:
    """Set up what the command names, and return it spelled out."""
    box.write("a.c", "#ifdef __ARM_NEON\nint neon;\n#endif\nint f(int x) { return x * MARK; }\n")
    box.write("lib.map", "{ global: main; local: *; };\n")
    box.write("k.cu", "int twice(int x) { return 2 * x; }\n")
    box.write("omp.c", OPENMP_CODE)
    first = command.split()[0]
    if first in ("$LLD", "$LENIENT", "xcode/clang", "lenient/clang"):
        mac = request.getfixturevalue("mac")
        box.script("lenient/ld", LENIENT_LINKER)
        lenient = f"{mac.cc} --ld-path={box.work}/lenient/ld"
        tolerant = "\n".join(line for line in APPLE_CLANG.split("\n") if "unsupported" not in line)
        box.script("lenient/clang", tolerant % lenient)
        request.getfixturevalue("apple_clang")
        command = command.replace("$LLD", mac.ld).replace("$LENIENT", lenient)
    elif first == "$OMP":
        command = command.replace(first, clang := request.getfixturevalue("clang"))
        box.prepare(f"{clang} -fopenmp -c omp.c", "omp.o")
    elif first == "lenient/gcc":
        box.script(first, replacing("aarch64-linux-gnu-gcc", "-m64 | *=native) word=-O2"))
    elif first == "lenient/host":
        box.script(first, replacing("gcc", "-fcolor-* | -flto=* | -Qunused-*) word=-O2"))
    elif first == "lenient/arm":
        box.script(first, replacing(ARM32, "-m32 | *=native) word=-O2"))
    elif first in ("riscv/gcc", "lenient/riscv"):
        # gcc for arm64 rejects -m64 too, and stands in under the other's triple.
        accepted = "-m64" if first == "lenient/riscv" else "-O2"
        triple = '[ "$1" != -dumpmachine ] || exec echo riscv64-linux-gnu\n'
        box.script(first, triple + replacing("aarch64-linux-gnu-gcc", f"{accepted}) word=-O2"))
    elif first == "lenient/cc":
        box.script(first, replacing("clang", "-pass-exit-codes) word=-O2"))
    elif first == "lenient/nvcc":
        box.script(first, replacing("nvcc", "*_35) word=arch=compute_75,code=sm_75"))
    return f"{command} -DMARK=3" if "a.c" in command else command


def test_every_rule_that_can_change_a_first_attempt_has_a_case() -> None:
    rules = built_in_rules()
    after_failure = {n for n, rule in rules.items() if "failure" in rule or "as_fallback" in rule}
    assert all(rules[name].get("as_fallback", "yes") == "yes" for name in after_failure)
    assert set(CASES) | TESTED_ELSEWHERE == set(rules) - after_failure


@pytest.mark.parametrize("name", CASES)
def test_rule(box: Sandbox, request: pytest.FixtureRequest, name: str) -> None:
    broken = prepare(box, request, CASES[name].broken)
    working = prepare(box, request, CASES[name].working)
    assert name in fired(box, f"{broken} -o app")

    box.same_as_bare(f"{broken} -o {box.null_device()}", fails=True)
    if name.startswith("nvcc"):
        # Its objects differ from run to run.
        box.prepare(f"{working} --dryrun")
        assert not fired(box, working)
    else:
        box.same_as_bare(f"{working} -o app")
    assert box.stats()["mended"] == 0


@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "arm64-apple-macos11"])
def test_flags_that_clang_ignores_make_no_difference(box: Sandbox, target: str) -> None:
    """Those that are dropped without asking the compiler, where it only warns of them."""
    box.write("a.c", "double f(double *a, int n) { return a[0] * a[1] + __builtin_popcount(n); }\n")
    compiler = f"clang-16 --target={target} -O2 -g"
    flags = "-msse4.2 -mavx2 -mfma -mpopcnt -maes -msha -mcx16 -mno-sse -mno-fma -mfpu=neon"
    box.prepare(f"{compiler} {flags} -c a.c")
    expected = box.read("a.o")
    box.remove("a.o")
    box.compile(f"{compiler} {flags} -c a.c")
    assert (box.read("a.o"), box.stats()["mended"]) == (expected, 1)


def test_a_script_that_takes_its_target_from_a_variable(box: Sandbox) -> None:
    box.write("a.c", "#ifdef __AVX2__\nint avx2;\n#endif\nint f(int x) { return x + 1; }\n")
    box.script("cc", 'exec clang-16 --target="${MACHINE}-linux-gnu" "$@"')
    box.compile("./cc -Werror -mavx2 -c a.c", env={"MACHINE": "aarch64"})
    box.remove("a.o")
    box.same_as_bare("./cc -Werror -mavx2 -c a.c", env={"MACHINE": "x86_64"})


def test_the_linker_is_asked_once_for_a_build(box: Sandbox, mac: Darwin) -> None:
    box.script("ld", f'echo "$*" >>{box.root}/calls\nexec ld64.lld-16 "$@"')
    for name in ("one", "two"):
        flags = f"--ld-path={box.work}/ld -shared -Wl,-soname,{name}"
        assert fired(box, f"{mac.cc} {flags} main.o -o {name}") == ["darwin-soname"]
    assert len((box.root / "calls").read_text().splitlines()) == 1
    assert not list(box.tmp.iterdir())


@pytest.mark.long
@pytest.mark.slow
def test_zig_takes_gnu_options_for_darwin(box: Sandbox) -> None:
    box.write("a.c", "int main(void) { return 1; }\n")
    flags = "-Wl,--gc-sections,-z,now,--as-needed,-rpath=/a:b -static-libgcc"
    command = f"{conda_file('zig', 'bin/zig')} cc -target aarch64-macos a.c {flags} -o app"
    box.prepare(command, timeout=300)
    assert not fired(box, command)
