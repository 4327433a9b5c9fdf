"""Probes that no well-known build system wrote get the bare compiler's answer, and real sources
that look much like them are still mended."""

import shlex
import sys

import pytest

from mend.darwin import Darwin
from support.rules import configure, notices
from support.sandbox import Sandbox

BROKEN_COMPILER = "clang-16 --target=aarch64-linux-gnu -Werror -mavx2"
# Each is a shell command that succeeds if the compiler does. NULL is a null device.
PROBES = {
    "object thrown away": "$CC -c real.c -o $NULL",
    "pipe": "echo 'int x;' | $CC -x c -c - -o t.o",
    "here-document": "$CC -x c -c - -o t.o <<E\n#define N 1\nint main(void) { return N; }\nE",
    "redirected file": "$CC -x c -c - -o t.o <main.c",
    "kbuild": "mkdir .tmp_$$ && $CC -c -x c $NULL -o .tmp_$$/tmp",
    "errors thrown away": "$CC -c main.c -o t.o >$NULL 2>&1",
    "errors thrown away by a function": "try() { $CC -c main.c; }; try 2>$NULL",
    "errors thrown away by a subshell": "($CC -c main.c; exit) 2>$NULL",
    "syntax only": "$CC -fsyntax-only main.c",
    "macros": "$CC -dM -E empty.c >macros",
    "temporary file": "f=$(mktemp --suffix=.c) && cp main.c $f && $CC -c $f -o t.o",
    "temporary folder": "d=$(mktemp -d) && cp main.c $d/t.c && $CC -c $d/t.c -o $d/t.o",
    "telling name": "cp main.c has_avx.c && $CC -c has_avx.c",
    "configure": "./configure",
    "configure given to a shell": "sh configure",
    "makefile": "make -s -f ask.mk",
    "makefile of a subfolder": "make -s -f top.mk",
    "setup.py": f"{shlex.quote(sys.executable)} setup.py",
}
BUILDS = {
    "empty main": "$CC -c main.c",
    "one variable": "$CC -c variable.c -o variable.o",
    "empty file": "$CC -c empty.c",
    "named test": "cp main.c test.c && $CC -c test.c",
    "in a temporary folder": "d=$(mktemp -d) && cp main.c $d && cd $d && $CC -c $d/main.c",
    "built elsewhere": "d=$(mktemp -d) && cp main.c $d && $CC -c $d/main.c -o $(mktemp -d)/main.o",
    "generated on a pipe": "cat real.c | $CC -x c -c - -o t.o && grep -q triple t.o",
    "errors of a real source thrown away": "$CC -c real.c 2>$NULL",
    "errors in a log": "$CC -c main.c 2>log",
    "make in silence": "make -s -f build.mk >$NULL 2>&1",
    "script in silence": "sh build.sh >$NULL 2>&1",
    "program run by make": "make -s -f indirect.mk",
    "name with check in it": "cp variable.c checksum.c && $CC -c checksum.c",
    "assembly": "echo 'f: ret' >probe_stack.S && $CC -Wno-error -c probe_stack.S",
    "made by macros": "printf '#define T(x) int x;\\nT(a)\\n' >check.c && $CC -c check.c",
    "folder called tmp": "mkdir tmp && $CC -c main.c -o tmp/main_x86_64.o",
    "dependencies": "$CC -MM main.c >deps 2>$NULL",
    "make run by configure": "sh bootstrap/configure",
}
# These are too weak as signs for most rules.
FLAG_CHECKS = {
    "errors in a log": "cp main.c test.c && $CC -c test.c 2>>log",
    "errors in a variable": "cp main.c have-flag.c && said=$($CC -c have-flag.c 2>&1)",
    "written by the script": "echo 'int main(void) { return 0; }' >prog.c; $CC -c prog.c 2>>log",
    "recipe with a log": "make -s -f log.mk",
    "make run by configure": "sh bootstrap/configure",
}
# With $CC a linker for Darwin that is given a GNU option, and $COMPILE its compiler.
LINK_CHECKS = {
    "no source beside": "$COMPILE -xc -c - -o t.o <variable.c; $CC -shared t.o -o t.so 2>$NULL",
    "no output named": "$COMPILE -c main.c -o program.o; $CC program.o 2>$NULL",
}
FILES = {
    "log.mk": "all: ; $(CC) -c main.c 2>>log\n",
    "empty.c": "",
    "main.c": "int main(int argc, char **argv) { return 0; }\n",
    "variable.c": "int x;\n",
    "real.c": "int triple(int x) { return 3 * x; }\n",
    "ask.mk": "ANSWER := $(shell $(CC) -c main.c 2>&1 && echo yes)\n"
    "all: ; test '$(lastword $(ANSWER))' = yes\n",
    "top.mk": "all: ; $(MAKE) -f ask.mk\n",
    "build.mk": "all: ; $(CC) -c main.c && true\n",
    "indirect.mk": "all: ; env -u MAKELEVEL xargs $(CC) -c main.c\n",
    "build.sh": "$CC -c main.c\nexit\n",
    "bootstrap/configure": "make -s -f build.mk\nexit\n",
    "setup.py": """\
import os, subprocess, tempfile
with tempfile.NamedTemporaryFile("w", suffix=".cpp") as file:
    file.write("int main (int argc, char **argv) { return 0; }")
    file.flush()
    subprocess.run([*os.environ["CC"].split(), "-c", file.name, "-o", "t.o"], check=True)
""",
}


def run(box: Sandbox, script: str, compiler: str) -> tuple[bool, str]:
    for name, text in FILES.items():
        box.write(name, text)
    box.script("configure", "$CC -c real.c >>config.log 2>&1\nexit")
    box.write("outer.sh", f"{script}\nexit\n")
    null = box.work / ("null" if box.exists("null") else box.null_device())
    result = box.run(["sh", "outer.sh"], env={"CC": compiler, "NULL": str(null)})
    return result.exit == 0, result.stderr


@pytest.mark.parametrize("script", PROBES.values(), ids=PROBES)
def test_a_probe_hears_no(box: Sandbox, script: str) -> None:
    works, stderr = run(box, script, f"{box.program} {BROKEN_COMPILER}")
    assert not works and "ccshim: " not in stderr
    assert box.counts() and box.stats()["mended"] == 0


@pytest.mark.parametrize("script", BUILDS.values(), ids=BUILDS)
def test_a_real_source_is_mended(box: Sandbox, script: str) -> None:
    assert run(box, script, f"{box.program} {BROKEN_COMPILER}")[0]
    assert box.stats()["mended"] == 1


@pytest.mark.parametrize("script", FLAG_CHECKS.values(), ids=FLAG_CHECKS)
def test_a_cautious_rule_heeds_weaker_signs(box: Sandbox, script: str) -> None:
    compiler = f"{box.program} gcc -O2 -Wthread-safety"
    assert not run(box, script, compiler)[0]
    assert box.counts() and box.stats()["mended"] == 0
    assert run(box, script, f"{box.program} {BROKEN_COMPILER}")[0]


def test_a_cautious_rule_mends_a_program_that_does_something(box: Sandbox) -> None:
    script = "echo 'int main(int n, char **v) { return n; }' >test.c; $CC -c test.c 2>>log"
    assert run(box, script, f"{box.program} gcc -O2 -Wthread-safety")[0]


@pytest.mark.parametrize("script", LINK_CHECKS.values(), ids=LINK_CHECKS)
def test_a_link_in_a_step_of_its_own_hears_no(box: Sandbox, mac: Darwin, script: str) -> None:
    box.env["COMPILE"] = mac.cc
    assert run(box, script, f"{box.program} {mac.ld}")[0]
    assert not run(box, script, f"{box.program} {mac.ld} -Wl,--strip-all")[0]


@pytest.mark.parametrize("lossy", ["yes", "no"])
def test_a_users_rule_applies_only_if_it_loses_nothing(box: Sandbox, lossy: str) -> None:
    configure(box, f"[rule unknown]\ndrop = -fno-such-flag\nlossy = {lossy}\n")
    works, stderr = run(box, PROBES["pipe"], f"{box.program} gcc -fno-such-flag")
    assert (works, notices(stderr)) == (lossy == "no", [])
