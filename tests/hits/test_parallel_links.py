"""Links whose linker forks, or runs jobs in parallel, are stored like any other."""

import os

import pytest

from support.sandbox import Sandbox
from support.toolchains import conda_file

pytestmark = pytest.mark.usefixtures("seccomp")

LINK = "-O2 -flto-partition=1to1 a.o b.o"


def compile_both(box: Sandbox, command: str, value: int = 1) -> None:
    box.write("a.c", "int f(void);\nint main(void) { return f(); }\n")
    box.write("b.c", f"__attribute__((noinline)) int f(void) {{ return {value}; }}\n")
    box.prepare(f"{command} -c a.c b.c", "a.o", "b.o")


@pytest.fixture
def mold() -> str:
    return f"gcc -B{conda_file('mold', 'bin/mold').parent} -fuse-ld=mold a.o b.o"


@pytest.mark.parametrize("jobs", ["auto", pytest.param("2", marks=pytest.mark.long)])
def test_parallel_lto(box: Sandbox, jobs: str) -> None:
    for value in (1, 2):
        compile_both(box, "gcc -O2 -flto", value)
        box.warm(f"gcc -flto={jobs} {LINK}")
    env = {"CI_JOB_ID": "7", "MAKEFLAGS": "s -j4", "MAKELEVEL": "1"}
    assert box.outcome(f"gcc -flto={jobs} {LINK}", env=env) == "hit", box.why()


@pytest.mark.parametrize("flag", ["-flto=jobserver", pytest.param("-flto", marks=pytest.mark.long)])
def test_under_a_jobserver(box: Sandbox, flag: str) -> None:
    compile_both(box, "gcc -O2 -flto")
    box.write("Makefile", f"all:\n\t+@$(LAUNCHER) gcc {flag} {LINK}\n")
    for jobs in (2, 3):
        box.same_as_bare(f"make -j{jobs}", call=["make", f"-j{jobs}", f"LAUNCHER={box.program}"])
    assert box.counts() == {"miss": 1, "hit": 1}, box.why()
    # Without one, gcc warns.
    box.warm(f"gcc {flag} {LINK}")


@pytest.mark.long
def test_jobserver_with_a_named_pipe(box: Sandbox) -> None:
    gcc = conda_file("gxx_linux-64", "bin/*-gcc")
    compile_both(box, f"{gcc} -O2 -flto")
    make = conda_file("make", "bin/make")
    box.write("Makefile", f"all:\n\t@$(LAUNCHER) {gcc} -flto=auto {LINK}\n")
    env = box.path_with(str(make.parent))
    for jobs in (2, 3, 1):
        call = [make, f"-j{jobs}", f"LAUNCHER={box.program}"]
        box.same_as_bare(f"{make} -j{jobs}", call=call, env=env)
    assert box.counts() == {"miss": 1, "hit": 2}, box.why()


def test_make_with_more_rules_is_not_trusted(box: Sandbox) -> None:
    compile_both(box, "gcc -O2 -flto")
    box.warm(f"gcc -flto=2 {LINK}")
    box.write("more.mk", "$(shell echo ran > log)\n")
    assert box.outcome(f"gcc -flto=2 {LINK}", env={"MAKEFILES": "more.mk"}) != "hit"


def test_thin_lto(box: Sandbox) -> None:
    compile_both(box, "clang -O2 -flto=thin")
    box.warm("clang -O2 -flto=thin -fuse-ld=lld a.o b.o")


def test_mold(box: Sandbox, mold: str) -> None:
    for value in range(1, 5):
        compile_both(box, "gcc", value)
        box.warm(mold)


@pytest.mark.parametrize("launcher", ["", "./wrap"])
def test_mold_reuses_the_old_output(box: Sandbox, mold: str, launcher: str) -> None:
    box.script("wrap", 'exec "$@"')
    for value in (1, 2, 1, 2):
        compile_both(box, "gcc", value)
        box.compile(f"{launcher} {mold}")
        assert box.run(["./a.out"]).exit == value
    assert box.counts() == {"miss": 2, "hit": 2}, box.why()


def test_mold_writes_through_a_hard_link(box: Sandbox, mold: str) -> None:
    for value in (1, 2):
        compile_both(box, "gcc", value)
        box.compile(mold)
    os.link(box.work / "a.out", box.work / "other")
    compile_both(box, "gcc", 1)
    box.compile(mold)
    assert box.run(["./other"]).exit == 1


@pytest.mark.long
def test_mold_with_parallel_lto(box: Sandbox, mold: str) -> None:
    compile_both(box, "gcc -O2 -flto")
    box.warm(f"{mold} -flto=auto")
