"""Rules as people type them. Each either works or is reported."""

import json

import pytest

from support.rules import configure, note_after
from support.sandbox import Sandbox

COMMAND = ["gcc", "-Werror", "-O2", "-c", "third_party/zlib/a.c"]
DROPS_BOTH = [
    "drop = -Werror, -O2",
    "drop = -Werror , -O2,",
    "drop = \"-Werror\", '-O2'",
    "drop = -Werror\u00a0-O2",
    "drop = -Werror,\u00a0\u200b-O2",
]
HOLDS = [
    "source = ./third_party/*",
    "source = third_party/",
    "source = third_party",
    "source = ./third_party",
    "source = /third_party/",
    "source = ../work/third_party/*",
    "source = third_party//zlib/*",
    "source = ./third_party/zlib/a.c",
    "source = third_party/zlib/**/*.c",
    "source = **/third_party/**",
    "source = vendor/, third_party/",
    'compiler = "gcc"',
    "compiler = clang, gcc",
    "step = 'compile'",
    'cross = "no"',
    "has = -O3, -O2",
    "version = >=9, <99",
    "target = darwin, linux",
    "target = x86_64-unknown-linux-gnu",
]
FAILS = [
    "source = third",
    "source = third_party/zlib/a/",
    "source = ./zlib/*",
    "lacks = -O2, -O3",
    'as_fallback = "yes"',
    'unless_library = "libhere"',
]
REPORTED = {
    "drop = \u2013Werror": "typographic",
    "drop = \u2014param x": "typographic",
    "drop = -Wno\u2011error": "typographic",
    "drop = \u201c-Werror\u201d": "typographic",
    "add = -DNAME=\u201cx\u201d": "typographic",
    "has = \u2212O2": "typographic",
    "replace = -O2 => \u2013O1": "typographic",
    "source = \u2018third_party/*\u2019": "typographic",
    "drop = Werror": "starts with -",
    "drop = -Werror O2": "starts with -",
    "drop = -Werror and -O2": "starts with -",
    "drop = -Werror,-O2": "only spaces",
    "drop = -Werror; -O2": "only spaces",
    "drop = -Werror|-O2": "only spaces",
    "drop = [-Werror, -O2]": "only spaces",
    "drop = `-Werror`": "only spaces",
    "add = -DA=1,-DB=2": "only spaces",
    'drop = "-Werror -O2"': "quoted as one word",
    'drop = "-isystem old"': "quoted as one word",
    'replace = "-O2 => -O1"': "expected",
    'drop = ""': "no value",
    "drop = -isystem": "no value",
    "drop = -march": "no value",
    "drop = -std=": "no value",
    "drop = -O[23]": "wildcard",
    "source = a/*,b/*": "only spaces",
    "source = *.{c,cc}": "braces",
    "source = third_party\\zlib": "separated by /",
    "source = ~/third_party": "not expanded",
    'source = "x/ dir/"': "not one pattern",
    "source = !own/*": "exclude",
    "source = ^third_party/.*": "regular expression",
    "target = macos": "darwin",
    "target = Linux": "capital",
    "target = linux,darwin": "only spaces",
    "arch = riscv64,arm": "not one of",
    "version = 12, 13": "no version",
    "version = >14 <12": "no version",
    "unless_library = -lrt": "name alone",
}
# Odd, but meant as they are.
ADDED = {
    '"-DLIST=a, b"': ["-DLIST=a, b"],
    "-DLIST=1,-1": ["-DLIST=1,-1"],
    "'-DTITLE=\"a \u2013 b\"'": ['-DTITLE="a \u2013 b"'],
    "-I/docs/a\u2013b": ["-I/docs/a\u2013b"],
    "-gencode arch=compute_80,code=sm_80": ["-gencode", "arch=compute_80,code=sm_80"],
    "-maxrregcount 32": ["-maxrregcount", "32"],
    '"-I/my - headers"': ["-I/my - headers"],
    "-Wl,-z,now": ["-Wl,-z,now"],
    "-Xclang -fno-validate-pch -x c": ["-Xclang", "-fno-validate-pch", "-x", "c"],
    "-framework Metal extra.o": ["-framework", "Metal", "extra.o"],
}


def after(box: Sandbox, lines: str, *more: str) -> list[str]:
    box.write(".ccshim.conf", f"[rule typed]\n{lines}\n".encode())
    result = box.ccshim("explain", "--json", *COMMAND, *more)
    assert (result.exit, result.stderr) == (0, "")
    return list(json.loads(result.stdout.encode("latin-1"))["after"])


@pytest.mark.parametrize("line", DROPS_BOTH)
def test_a_list_is_read(box: Sandbox, line: str) -> None:
    assert after(box, line) == ["gcc", "-c", COMMAND[-1]]


@pytest.mark.parametrize("line", HOLDS + FAILS)
def test_a_condition_is_read(box: Sandbox, line: str) -> None:
    box.write("libhere.a", "!<arch>\n")
    assert ("-Werror" in after(box, f"{line}\ndrop = -Werror", "-L.")) == (line in FAILS)


@pytest.mark.parametrize("text", ADDED)
def test_what_is_meant_stays(box: Sandbox, text: str) -> None:
    assert after(box, f"add = {text}") == COMMAND + ADDED[text]


@pytest.mark.parametrize("line", REPORTED)
def test_a_mistake_is_reported(box: Sandbox, line: str) -> None:
    path = box.write(".ccshim.conf", f"[rule typed]\nadd = -g\n{line}\n".encode())
    result = box.ccshim("rules")
    assert result.exit == 1 and "typed" not in result.stdout
    assert result.stderr.startswith(f"ccshim: {path}:3: ") and REPORTED[line] in result.stderr


@pytest.mark.parametrize(
    "message", ['"undeclared (first"', "\u2018absent\u2019 undeclared", "undeclared # gcc says so"]
)
def test_a_message_is_found(box: Sandbox, message: str) -> None:
    configure(box, f'[rule hint]\nfailure = "error"\nmessage = {message}\nnote = Declare it\n')
    box.write("a.c", "int f(void) { return absent; }\n")
    assert note_after(box, "gcc -c a.c").endswith("Declare it")


def test_a_comma_that_starts_a_word_is_reported(box: Sandbox) -> None:
    box.write(".ccshim.conf", "[rule a]\ndrop = -Werror ,-O2\n")
    assert '",-O2" is not a flag' in box.ccshim("rules").stderr


def test_a_folder_matches_in_a_checkout_behind_a_link(box: Sandbox) -> None:
    box.write("real/.ccshim.conf", "[rule a]\nsource = ./dir/*\ndrop = -Werror\n")
    box.write("real/dir/a.c", "int f(void) { int unused; return 0; }\n")
    box.symlink("link", "real")
    box.compile("gcc -Wall -Werror -c $WORK/link/dir/a.c", cwd="link")
