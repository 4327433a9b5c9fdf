"""Each path that the seccomp observer sees is covered by the inferred facts, or cannot matter.

The same calls are made at the same path once with each observer. `pytest -m long -rP` prints how
many paths were covered, and how many were excused for each reason.
"""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from differential.harness import CASES, Play
from differential.test_differential import cases  # noqa: F401 (it registers them)
from generated.judge import Judge, Setup, Tally
from generated.test_histories import PLAYS, toolchains
from inference.coverage import READ, Comparison, Fact, compare, is_covered, results
from inference.darwin import CLANG, USES_FRAMEWORKS, header_map, make_frameworks, with_lipo
from projects.building import BUILD_TIMEOUT_SECONDS
from projects.test_googletest import LAUNCHER, build, check_out
from support.machine import CCSHIM, tool
from support.sandbox import Sandbox
from support.toolchains import conda_file

pytestmark = pytest.mark.usefixtures("seccomp")

QUICK_CASES = list(CASES)[::24]
USES_LIBRARY = '#include <cstdio>\n#include <vector>\n#include "v.h"\nint v = V;\n'


def audit(root: Path, play: Callable[[Path, str], Path], total: Comparison) -> None:
    """`play` is given a folder and an observer, and returns the cache that it filled."""
    for observer in ("seccomp", "compiler"):
        cache = play(root / "stage", observer)
        shutil.rmtree(root / observer, ignore_errors=True)
        if cache.is_dir():
            cache.rename(root / observer)
        shutil.rmtree(root / "stage")
    compare(root / "seccomp", root / "compiler", total)


def conclude(total: Comparison, fewest_calls: int) -> None:
    print(f"{total.calls} calls ({total.links} links), {total.covered} paths covered, excused:")
    print(dict(total.excused))
    if total.gaps:
        pytest.fail("\n".join(list(dict.fromkeys(total.gaps))[:40]))
    assert total.calls >= fewest_calls


def audit_box(root: Path, body: Callable[[Sandbox], object], fewest_calls: int) -> None:
    def play(stage: Path, observer: str) -> Path:
        with Sandbox(stage) as box:
            box.env |= {"CCSHIM_OBSERVER": observer, "CCSHIM_CACHE": "refresh"}
            body(box)
            return box.cache

    total = Comparison()
    audit(root, play, total)
    conclude(total, fewest_calls)


@pytest.mark.parametrize(
    "name", [n if n in QUICK_CASES else pytest.param(n, marks=pytest.mark.long) for n in CASES]
)
def test_differential_case(root: Path, name: str) -> None:
    def play(stage: Path, observer: str) -> Path:
        with Play(stage, CASES[name].cc, observer) as launched:
            launched.env["CCSHIM_CACHE"] = "refresh"
            CASES[name].body(launched)
            return launched.cache

    total = Comparison()
    audit(root, play, total)
    conclude(total, 0)


@pytest.mark.parametrize(
    "compiler",
    [
        "g++",
        "clangxx",
        *(pytest.param(c, marks=pytest.mark.repeated) for c in ("clang++", "gxx_linux-64")),
    ],
)
def test_toolchain(root: Path, compiler: str) -> None:
    patterns = {"gxx_linux-64": "bin/*-g++", "clangxx": "bin/clang++"}
    program = conda_file(compiler, patterns[compiler]) if compiler in patterns else compiler

    def body(box: Sandbox) -> None:
        box.write("a.cc", USES_LIBRARY)
        box.define("inc/v.h", 1)
        for number, flags in enumerate(("-c", "-MMD -c -fsanitize=address")):
            box.compile(f"{program} -Inone -isystem inc {flags} a.cc -o {number}.o")

    audit_box(root, body, 2)


def test_a_ptxas_on_path(root: Path) -> None:
    def body(box: Sandbox) -> None:
        box.write("kit/include/other.h", "")
        box.write("kit/bin/ptxas", "#!/bin/sh\n").chmod(0o755)
        box.env["PATH"] = f"{box.work}/kit/bin:{box.env['PATH']}"
        box.write("a.c", "int a;\n")
        box.compile("clang -c a.c")

    audit_box(root, body, 1)


def test_darwin_frameworks(root: Path) -> None:
    flags = ["", "-MMD", "-arch arm64 -arch x86_64", "-x objective-c", "-Imap.hmap", "-E"]

    def body(box: Sandbox) -> None:
        make_frameworks(box)
        with_lipo(box)
        box.write("a.c", USES_FRAMEWORKS)
        box.write("mapped.h", "#define KIT 20\n")
        box.write("map.hmap", header_map({"kit/kit.h": f"{box.work}/mapped.h"}))
        for number, more in enumerate(flags):
            box.compile(f"{CLANG} -isysroot sdk {more} -Ffirst -Fown -c a.c -o {number}.o")

    audit_box(root, body, len(flags))


def test_it_notices_a_missing_fact(box: Sandbox) -> None:
    box.write("a.c", '#include "v.h"\n')
    box.define("inc/v.h", 1)
    box.compile("gcc -Iinc -c a.c")
    (seen,) = (result.facts for result in results(box.cache).values())
    assert seen["inc/v.h"].asks & READ
    for path in ("v.h", "inc/v.h", "inc/v.h.gch"):
        others = {name: fact for name, fact in seen.items() if name != path}
        assert is_covered(path, seen[path], seen)
        assert not is_covered(path, seen[path], others)
    assert not is_covered("inc/v.h", seen["inc/v.h"], seen | {"inc/v.h": Fact(1, 1)})


@pytest.mark.parametrize(
    ("way", "seeds"),
    [
        ("paths-gcc", 1),
        *(
            pytest.param(f"{kind}-{family}", 2, marks=pytest.mark.long)
            for kind in PLAYS
            for family in ("gcc", "clang", "conda")[: 2 + (kind == "builds")]
        ),
    ],
)
def test_generated_histories(root: Path, way: str, seeds: int) -> None:
    kind, family = way.split("-")
    compilers, linkers = toolchains(family)
    first = int(os.environ.get("CCSHIM_TEST_SEED", "0"))
    total = Comparison()
    for seed in range(first, first + seeds):

        def play(stage: Path, observer: str, seed: int = seed) -> Path:
            env = {"CCSHIM_OBSERVER": observer, "ASAN_OPTIONS": "detect_leaks=0"}
            setup = Setup(CCSHIM, compilers, env, linkers, revisits=False)
            with contextlib.closing(Judge(stage, f"seed {seed}", setup, Tally())) as judge:
                for _ in PLAYS[kind](stage / "w", seed, judge):
                    assert not judge.tally.faults
            return stage / "cache"

        audit(root, play, total)
    conclude(total, 2 * seeds)


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_googletest(root: Path, compiler: str) -> None:
    def body(box: Sandbox) -> None:
        check_out(box, "one")
        launchers = f"{LAUNCHER} -DCMAKE_CXX_LINKER_LAUNCHER={CCSHIM}"
        build(box, "one", f"-Dgtest_build_samples=ON -DCMAKE_CXX_COMPILER={compiler} {launchers}")

    audit_box(root, body, 15)


@pytest.mark.long
@pytest.mark.slow
def test_binutils(root: Path) -> None:
    archives = sorted(Path("/usr/src/binutils").glob("binutils-*.tar.xz"))
    if not archives:
        pytest.skip("needs binutils-source")
    sources = root / "sources"
    sources.mkdir()
    unpack = [tool("tar"), "-xf", archives[0], "--strip-components=1", "--exclude=*/gas/testsuite"]
    subprocess.run(unpack, cwd=sources, check=True)

    def body(box: Sandbox) -> None:
        configure = [sources / "configure", f"CC={CCSHIM} gcc", "CFLAGS=-O0", "--disable-nls"]
        box.succeed([*configure, "--disable-gprofng"], timeout=BUILD_TIMEOUT_SECONDS)
        box.succeed(["make", "-j2", "MAKEINFO=true", "all-binutils"], timeout=BUILD_TIMEOUT_SECONDS)

    audit_box(root, body, 500)
