"""What a script or an unknown program learns, apart from files, is in its result's conditions."""

import os

import pytest

from support.machine import NOBODY, require_root, shell, tool
from support.sandbox import Sandbox
from support.sources import PLAIN

pytestmark = pytest.mark.usefixtures("seccomp")

CALL = "bin/cc -S a.c"
# Each changes one thing about the call that follows it.
CHANGES = {
    "machine": "linux32",
    "host": "unshare -u sh -c 'hostname another; exec \"$@\"' -",
    "group": f"setpriv --regid={NOBODY} --clear-groups",
    "cores": f"taskset -c {min(os.sched_getaffinity(0))}",
    "limit": "prlimit --nofile=99",
    "priority": "nice",
    "PATH": 'env PATH="$PATH:/absent"',
    "MAKEFLAGS": "env MAKEFLAGS=-s",
    "MAKELEVEL": "env MAKELEVEL=3",
    "SHLVL": "env SHLVL=7",
    "TMPDIR": 'env TMPDIR="$TMPDIR/."',
    "SSH_TTY": "env SSH_TTY=/dev/pts/9",
}


def changed(*names: str) -> list[str]:
    if {"host", "group"} & set(names):
        require_root()
    if "cores" in names and len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two processors")
    for name in names:
        tool(CHANGES[name].split()[0])
    return shell(f'exec {" ".join(CHANGES[name] for name in names)} "$@"')


def stamp_with(box: Sandbox, text: str) -> None:
    box.write("a.c", "const char *stamp = STAMP;\n")
    box.write("bin/cc", f'#!{tool("bash")}\nexec gcc -DSTAMP="\\"{text}\\"" "$@"\n', 0o755)


def build(box: Sandbox, source: str, flags: str = "-o bin/cc") -> None:
    headers = "stdio.h stdlib.h time.h unistd.h sys/random.h sys/utsname.h".split()
    box.mkdir("bin")
    text = "".join(f"#include <{name}>\n" for name in headers) + source
    box.prepare(f"gcc -x c - {flags}", flags.split()[-1], stdin=text)


@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("$(uname -m)", "machine"),
        ("$HOSTNAME", "host"),
        ("$(id -g)", "group"),
        ("${GROUPS[0]}", "group"),
        ("$(nproc)", "cores"),
        ("$(ulimit -n)", "limit"),
        ("$(nice)", "priority"),
        ("$PATH", "PATH"),
        ("${#PATH}", "PATH"),
        ("$MAKEFLAGS", "MAKEFLAGS"),
        ("$((MAKELEVEL + 1))", "MAKELEVEL"),
        ("$SHLVL", "SHLVL"),
        ("$TMPDIR", "TMPDIR"),
        ("$(printenv SSH_TTY)", "SSH_TTY"),
        ("$(env | grep -c ^SS)", "SSH_TTY"),
        ("$(set | grep -c ^SS)", "SSH_TTY"),
        ("$(export -p | grep -c ' SS')", "SSH_TTY"),
        ("$(x=MAKE; eval echo \\$${x}FLAGS)", "MAKEFLAGS"),
        ("$(x=MAKE; x+=FLAGS; echo ${!x})", "MAKEFLAGS"),
        ("$(sh -c 'echo $MAKE''FLAGS')", "MAKEFLAGS"),
    ],
)
def test_what_a_script_asks_for_counts(box: Sandbox, text: str, change: str) -> None:
    stamp_with(box, text)
    box.compile(CALL, via=shell('exec "$@"'))
    before = box.read("a.s")
    box.compile(CALL, via=changed(change))
    after = box.read("a.s")
    box.prepare(CALL, via=changed(change))
    assert before != after == box.read("a.s")


@pytest.mark.parametrize("text", ["$(uname -m) $(id -u) $(nproc)", "$PATH $(ulimit -n) $UID"])
def test_the_same_answers_hit(box: Sandbox, text: str) -> None:
    stamp_with(box, text)
    box.warm(CALL)
    assert box.outcome(CALL, env={"MAKEFLAGS": "-s"}) == "hit"


@pytest.mark.parametrize(
    "text",
    [
        "$$",
        "$PPID",
        "$((RANDOM))",
        "$SRANDOM",
        "$SECONDS",
        "$(printf '%(%s)T')",
        "$(TZ=: date +%N)",
        "$(mktemp -u)",
        "$(cut -c1-9 /proc/self/stat)",
    ],
)
def test_what_differs_on_every_run_is_not_cached(box: Sandbox, text: str) -> None:
    stamp_with(box, text)
    box.compile(CALL)
    assert box.counts() == {"bypass": 1}


@pytest.mark.parametrize("value", ["time(0)", "clock()", "getpid()", "(getrandom(&n, 4, 0), n)"])
def test_program_that_reads_the_clock_or_chance_is_not_cached(box: Sandbox, value: str) -> None:
    build(box, f'int main() {{ int n; printf("%d", (int){value}); }}')
    box.compile(CALL)
    assert box.counts() == {"bypass": 1}


@pytest.mark.parametrize(
    "body",
    [
        'puts(getenv("MAKEFLAGS") ?: "");',
        "extern char **environ; while (*environ) puts(*environ++);",
    ],
    ids=["by-name", "all"],
)
def test_variable_that_a_program_reads_counts(box: Sandbox, body: str) -> None:
    build(box, f"int main() {{ {body} }}")
    box.compile(CALL)
    assert "-s\n" in box.compile(CALL, env={"MAKEFLAGS": "-s"})


def test_variable_that_specs_or_a_plugin_reads_counts(box: Sandbox) -> None:
    box.write("a.c", "int level = LEVEL;\n")
    box.write("my.specs", "*cpp:\n+ -DLEVEL=%:getenv(MAKELEVEL 0)\n\n")
    source = 'int plugin_is_GPL_compatible; int plugin_init() { return !puts(getenv("SHLVL")); }'
    build(box, source, "-shared -fPIC -o plugin.so")
    command = "gcc -specs=my.specs -fplugin=./plugin.so -c a.c"
    for make, level in ("11", "21", "22"):
        box.warm(command, env={"MAKELEVEL": make, "SHLVL": level})


@pytest.mark.parametrize(
    "script",
    [
        '#!/bin/sh\n# Runs the gcc on PATH, each time.\nexec gcc "$@"\n',
        '#!/usr/bin/env bash\nset -euo pipefail\nhere=$(dirname "$0")\ngcc -I"$here" "$@"\n',
        '#!/bin/bash\nexport LC_ALL=C\ncommand -v gcc >/dev/null || echo "not in PATH"\n'
        'gcc "$@" &\nwait $!\n',
        None,
    ],
    ids=["sh", "env", "bash", "program"],
)
def test_forwarding_hits_whatever_changes(box: Sandbox, script: str | None) -> None:
    box.write("a.c", PLAIN)
    if script:
        box.write("bin/cc", script, 0o755)
    else:
        build(box, 'int main(int n, char **v) { return execvp(*v = "gcc", v); }')
    box.warm(CALL, via=shell('exec "$@"'))
    changes = [name for name in CHANGES if name not in ("group", "machine")]
    assert box.outcome(CALL, via=changed(*changes)) == "hit", box.why()
