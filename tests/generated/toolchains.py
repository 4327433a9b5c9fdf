"""What stands between a command and its compiler: wrappers, specs files and configuration files."""

import random
import sys
from dataclasses import dataclass, field

from support.machine import build_fixture, tool

# Each script runs COMPILER with EXTRA_FLAG, which an edit replaces, and with what a line here adds.
SHELL = {
    "nothing": "",
    "a variable": 'set -- "-DMODE=${MODE:-0}" "$@"',
    "a built name": 'a=MO b=DE; eval "value=\\${$a$b:-0}"; set -- "-D$a$b=$value" "$@"',
    "the environment": "set -- $(env | sed -n 's/^MO/-DMO/p') \"$@\"",
    "the folder": 'set -- "-DWHERE=${#PWD}" "$@"',
    "the folder, for the program": 'set -- "-DDATA=\\"$PWD/data\\"" "$@"',
}
PERL = {
    "nothing": "",
    "a variable": 'unshift @ARGV, "-DMODE=" . ($ENV{MODE} // 0);',
    "a built name": 'my $name = uc "mo" . "de"; unshift @ARGV, "-D$name=" . ($ENV{$name} // 0);',
    "the environment": 'unshift @ARGV, map { "-D$_=$ENV{$_}" } grep { /^MO/ } keys %ENV;',
    "the folder": 'unshift @ARGV, "-DWHERE=" . length $ENV{PWD};',
}
PYTHON = {
    "nothing": "",
    "a variable": 'words += ["-DMODE=" + os.environ.get("MODE", "0")]',
    "a built name": 'name = "edom"[::-1].upper(); words += [f"-D{name}={os.getenv(name, 0)}"]',
    "the environment": 'words += [f"-D{k}={v}" for k, v in os.environ.items() if k[:2] == "MO"]',
    "the folder": 'words += [f"-DWHERE={len(os.getcwd())}"]',
}
SCRIPTS = {
    "sh": (SHELL, '#!/bin/sh\n{line}\nexec {compiler} -DEXTRA_FLAG=1 "$@"\n'),
    "Perl": (PERL, '#!{perl}\n{line}\nexec "{compiler}", "-DEXTRA_FLAG=1", @ARGV;\n'),
    "Python": (
        PYTHON,
        '#!{python} -S\nimport os, sys\nwords = ["{compiler}", "-DEXTRA_FLAG=1"]\n{line}\n'
        "os.execv(words[0], words + sys.argv[1:])\n",
    ),
}
FORWARDERS = {
    "nothing": "-DPLAIN",
    "a variable": "-DASKS",
    "the environment": "-DLISTS",
    "the folder": "-DHASHES",
}
HIDDEN = ["-O1", "-g", "-DNAMED", "-DWARN -Wall", "-I{top}/override", "-g -gsplit-dwarf"]
SPECS = [*HIDDEN[:-1], "-frecord-gcc-switches", *["-DMODE=%:getenv(MODE 0)"] * 4]
CONFIGURATIONS = [*HIDDEN, "-I<CFGDIR>/../override", "-frecord-command-line"]


@dataclass
class Toolchain:
    """Its words and files may name the folders of a place, as "{top}"."""

    words: list[str]
    features: list[str] = field(default_factory=list)
    files: dict[str, str | bytes] = field(default_factory=dict)
    may_read_mode: bool = False
    needs_mode: bool = False
    names_data: bool = False


def choose_toolchain(rng: random.Random, compiler: str, tools: str) -> Toolchain:
    folder = rng.choice([tools, tools, "{top}/tools", "{environment}/bin"])
    kind = rng.choice(["none"] * 9 + ["sh"] * 3 + ["Perl", "Python"] + ["unknown", "file"] * 3)
    if kind in SCRIPTS:
        lines, form = SCRIPTS[kind]
        reads = rng.choice(["nothing", *lines])
        text = form.format(
            line=lines[reads], compiler=tool(compiler), perl=tool("perl"), python=sys.executable
        )
        path = f"{folder}/{rng.choice(['cc', 'wrapper'])}"
        features = [f"{kind} wrapper", f"wrapper that reads {reads}"]
        return Toolchain([path], features, {path: text}, True, names_data="DATA" in text)
    if kind == "unknown":
        reads = rng.choice(["nothing", *FORWARDERS])
        program = build_fixture("forwarder", f'-DCOMPILER="{tool(compiler)}"', FORWARDERS[reads])
        path = f"{folder}/{rng.choice(['xcc', 'compile'])}"
        features = ["unknown compiler", f"wrapper that reads {reads}"]
        return Toolchain([path], features, {path: program}, True)
    if kind == "file" and "clang" in compiler.rpartition("/")[2]:
        path, text = f"{folder}/team.cfg", f"-DEXTRA_FLAG=1\n{rng.choice(CONFIGURATIONS)}\n"
        return Toolchain([compiler, "--config", path], ["configuration file"], {path: text})
    if kind == "file":
        path, flags = f"{folder}/team.specs", rng.choice(SPECS)
        text = f"*{rng.choice(['cpp', 'cc1'])}:\n+ -DEXTRA_FLAG=1 {flags}\n\n"
        asks = "getenv" in flags
        features = ["specs file with %:getenv" if asks else "specs file"]
        return Toolchain([compiler, f"-specs={path}"], features, {path: text}, True, asks)
    return Toolchain([compiler])
