"""Changes that cannot reach the result hit; those that only look harmless do not."""

import shutil

import pytest

from support.sandbox import Sandbox
from support.sources import FALLS_THROUGH, INCLUDES_V, PLAIN, USES_V, WARNS
from support.workspace import OLD_TIME

pytestmark = pytest.mark.usefixtures("seccomp")

COMMENTED = "/* %s */\n" + PLAIN


def after_edit(box: Sandbox, command: str, name: str, old: str, new: str) -> str:
    box.write(name, old)
    box.same_as_bare(command, fails=None)
    box.write(name, new)
    return box.outcome(command, fails=None)


def test_touch(box: Sandbox, cc: str) -> None:
    box.define("v.h", 1)
    box.write("a.c", INCLUDES_V)
    box.same_as_bare("$CC -g -c a.c")
    for name in ("a.c", "v.h"):
        (box.work / name).touch()
    assert box.outcome("$CC -g -c a.c") == "hit"


def test_branch_switch_and_back(box: Sandbox) -> None:
    box.write("a.c", INCLUDES_V)
    outcomes = []
    for value in (1, 2, 3, 1, 2, 3):
        shutil.rmtree(box.work / "inc", ignore_errors=True)
        box.define("inc/v.h", value)
        outcomes.append(box.outcome("gcc -Iinc -c a.c"))
    assert outcomes == ["miss"] * 3 + ["hit"] * 3


def test_unrelated_files_come_and_go(box: Sandbox, cc: str) -> None:
    box.define("inc/v.h", 1)
    box.write("a.c", "#include <stddef.h>\n" + INCLUDES_V)
    box.same_as_bare("$CC -Iinc -c a.c")
    for name in ("inc/other.h", "notes.txt", "a.o"):
        box.write(name, "new")
    box.compile("$CC -Iinc -c a.c")
    assert box.counts() == {"miss": 1, "hit": 1}


@pytest.mark.parametrize("flags", ["-O2 -Wall -MD", "-g"])
def test_unused_define_hits(box: Sandbox, cc: str, flags: str) -> None:
    box.write("a.c", "#include <stdio.h>\n#include <string.h>\n" + USES_V)
    box.same_as_bare(f"$CC {flags} -DV=1 -DBUILD_NUMBER=1 -c a.c")
    for defines in ("-DBUILD_NUMBER=2", "", "-DBUILD_NUMBER=1 -D OTHER_FEATURE"):
        assert box.outcome(f"$CC {flags} -DV=1 {defines} -c a.c") == "hit", box.why()
    assert box.outcome(f"$CC {flags} -DV=2 -DBUILD_NUMBER=1 -c a.c") == "miss"


PASTE = "#define JOIN(a, b) a##b\n#define PASTE(a, b) JOIN(a, b)\n"
DEFINES_THAT_COUNT = {
    "ifdef": ("#ifdef FEATURE\nint on;\n#endif\n", "", "-DFEATURE"),
    "identifier": ("int FEATURE;\n", "", "-DFEATURE=other"),
    "system-header": ("#include <assert.h>\nvoid f(int x) { assert(x); }\n", "", "-DNDEBUG"),
    "pasted": (PASTE + "int JOIN(FEAT, URE);\n", "", "-DFEATURE=other"),
    "pasted-thrice": (PASTE + "int PASTE(PASTE(FE, AT), URE);\n", "", "-DFEATURE=other"),
    "pasted-number": (PASTE + "int JOIN(LEVEL_, 2);\n", "", "-DLEVEL_2=other"),
    "pasted-line": (PASTE + "int PASTE(LEVEL_, __LINE__);\n", "", "-DLEVEL_3=other"),
    "pasted-builtin": (PASTE + "int PASTE(BITS_, __CHAR_BIT__);\n", "", "-DBITS_8=other"),
    "pasted-from-flag": (PASTE + "int PASTE(FEAT, END);\n", "-DEND=URE", "-DFEATURE=other"),
    "pasted-by-digraph": ("#define J(a, b) a%:%:b\nint J(FEAT, URE);\n", "", "-DFEATURE=other"),
    "spliced": ("int FEAT\\\nURE;\n", "", "-DFEATURE=other"),
    "spliced-crlf": ("int FEAT\\\r\nURE;\r\n", "", "-DFEATURE=other"),
    "spliced-by-trigraph": ("int FEAT??/\nURE;\n", "-std=c11 -w", "-DFEATURE=other"),
    "universal-name": ("int caf\\u00e9;\n", "", "-Dcafé=other"),
    "dollar": ("int A$B;\n", "", "'-DA$B=other'"),
    "through-other-define": ("int NAME;\n", "-DNAME=FEATURE", "-DFEATURE=other"),
    "function-like": ("int FEATURE(int x) { return x; }\n", "", "'-DFEATURE(x)=other(x)'"),
    "in-predefined-macro": ("__SIZE_TYPE__ n;\n", "", "-Dlong=short"),
    "redefines-builtin": (PLAIN, "", "-D__GNUC__=1"),
    "redefines-flag": (PLAIN, "-DFEATURE=1", "-DFEATURE=2"),
    "malformed-name": (PLAIN, "", "-D1FEATURE"),
    "reserved-name": (PLAIN, "", "-Ddefined"),
    "malformed-value": (PLAIN, "", "'-DFEATURE=##'"),
    "open-quote": (PLAIN, "", "'-DFEATURE=\"'"),
    "open-comment": (PLAIN, "", "'-DFEATURE=/*'"),
    "va-args": (PLAIN, "-pedantic", "-DFEATURE=__VA_ARGS__"),
    "macro-table": (PLAIN, "-g3", "-DFEATURE"),
    "macro-dump": (PLAIN, "-E -dM", "-DFEATURE"),
    "spelling-hint": ("int f(void) { return FEATURF; }\n", "", "-DFEATURE=1"),
}


@pytest.mark.parametrize("name", DEFINES_THAT_COUNT)
def test_define_that_only_looks_unused(box: Sandbox, cc: str, name: str) -> None:
    source, flags, define = DEFINES_THAT_COUNT[name]
    box.write("a.c", source)
    for extra in ("", define):
        box.same_as_bare(f"$CC {flags} {extra} -c a.c", fails=None)


def test_removed_define_that_was_used(box: Sandbox, cc: str) -> None:
    box.write("a.c", PASTE + "int JOIN(FEAT, URE);\n")
    assert [box.outcome(f"$CC {d} -c a.c") for d in ("-DFEATURE=other", "")] == ["miss", "miss"]


def test_define_comes_into_use(box: Sandbox) -> None:
    box.write("a.c", '#include "v.h"\n')
    box.write("v.h", "int n;\n")
    for define in ("", "-DFEATURE"):
        box.same_as_bare(f"gcc {define} -c a.c")
    box.write("v.h", "#ifdef FEATURE\nint n;\n#endif\n")
    assert [box.outcome(f"gcc {define} -c a.c") for define in ("", "-DFEATURE")] == ["miss"] * 2


def test_define_used_only_in_a_precompiled_header(box: Sandbox) -> None:
    box.write("v.h", "#ifdef FEATURE\n#define V 1\n#else\n#define V 2\n#endif\n")
    box.write("a.c", INCLUDES_V)
    box.prepare("gcc -x c-header v.h")
    for define in ("", "-DFEATURE"):
        assert box.outcome(f"gcc {define} -c a.c") == "miss"


@pytest.mark.parametrize("name", ["a.c", "v.h"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("/* old */\nint n;\n", "/* a good deal longer */\nint n;\n"),
        ("int n; // old\nint m;\n", "int n; // newer\nint m;\n"),
        ("/*\n * old\n */\nint n;\n", "/*\n * it's \"new\n */\nint n;\n"),
        ("int /* old */ n;\n", "int /* new */ n;\n"),
    ],
    ids=["block", "line", "several-lines", "between-tokens"],
)
def test_comment_edit_hits(box: Sandbox, cc: str, name: str, old: str, new: str) -> None:
    box.write("a.c", '#include "v.h"\n')
    assert after_edit(box, "$CC -O2 -Wall -MD -c a.c", name, old, new) == "hit", box.why()


def test_comment_edit_under_debug(box: Sandbox, cc: str) -> None:
    """clang's DWARF 5 holds a checksum of the source."""
    outcome = after_edit(box, "$CC -g -c a.c", "a.c", COMMENTED % "old", COMMENTED % "new")
    assert outcome == ("hit" if cc == "gcc" else "miss")


# Each row is flags, a source with a gap, and the two texts that fill the gap.
EDITS_THAT_COUNT = {
    "moves-line": ("", "/*%s*/ int n = __LINE__;\n", " ", "\n"),
    "moves-column": ("-g", "/*%s*/ int f(void) { return 1; }\n", "a", "abc"),
    "moves-column-by-encoding": ("-g", "/*%s*/ int f(void) { return 1; }\n", "e", "é"),
    "carriage-return": ("", "/*%s*/ int n = __LINE__;\n", " ", "\r"),
    "carriage-return-ends-comment": ("", "//%sint n;\n", " ", "\r"),
    "fallthrough": ("-Wimplicit-fallthrough", FALLS_THROUGH, "fall through", "nothing here"),
    "fallthrough-by-group": ("-Wextra", FALLS_THROUGH, "FALLTHRU", "FALLTHRO"),
    "nested-opener": ("-Wall", COMMENTED, "ab", "/*"),
    "continued": ("", "// %s\nint n;\n", "x", "\\"),
    "continued-after-space": ("", "// %s\nint n;\n", "xx", "\\ "),
    "continued-by-trigraph": ("-std=c11", "// %s\nint n;\n", "xxx", "??/"),
    "trigraph-warning": ("-Wall", "// %s\nint n;\n", "xxx", "??/"),
    "spliced-closer": ("", "/* %s\n/ int n; /* */\n", "xx", "*\\"),
    "bidirectional": ("", COMMENTED, "abc", "\u202e"),
    "in-string": ("", 'char s[] = "/* %s */";\n', "old", "new"),
    "after-escaped-quote": ("", 'char s[] = "\\" // %s";\n', "old", "new"),
    "after-quote-character": ("", 'char q = \'"\', s[] = "/* %s */";\n', "old", "new"),
    "in-raw-string": ("-x c++", 'char s[] = R"x(")\n/* %s */\n)x";\n', "old", "new"),
    "after-digit-separator": ("-x c++", "int n = 1'0; char s[] = \"'/* %s */\";\n", "old", "new"),
    "in-header-name": ("-I.", "#include <inc//%s.h>\n", "old", "new"),
    "in-has-include": ("-I.", "#if __has_include(<inc//%s.h>)\nint n;\n#endif\n", "old", "not"),
    "division-in-c89": ("-std=c89", "int n = 8 //**/ %s\n;\n", "2", "4"),
    "line-comment-in-c89": ("-std=gnu89 -pedantic", "%s\nint n;\n", "/**/", "//  "),
    "kept-by-flag": ("-E -C", COMMENTED, "old", "new"),
    "kept-in-temps": ("-save-temps -C", COMMENTED, "old", "new"),
    "quoted-in-assembly": (
        "-S -fverbose-asm",
        "int f(void) { return 1; } /* %s */\n",
        "old",
        "new",
    ),
    "quoted-in-warning": ("-Wall", WARNS.rstrip() + " /* %s */\n", "old", "new"),
    "includes-itself-as-data": ("", '/* %s */\n__asm__(".incbin \\"a.c\\"");\n', "old", "new"),
}


@pytest.mark.parametrize("name", EDITS_THAT_COUNT)
def test_edit_that_only_looks_harmless(box: Sandbox, cc: str, name: str) -> None:
    flags, template, *texts = EDITS_THAT_COUNT[name]
    box.write("inc/old.h", "int old;\n")
    box.write("inc/new.h", "int new;\n")
    for text in texts:
        box.write("a.c", template % text)
        box.same_as_bare(f"$CC {flags} -c a.c", fails=None)


@pytest.mark.parametrize(
    ("flags", "old", "new"),
    [
        ("-Wdocumentation", "/** \\param x a */", "/** \\param y a */"),
        ("-Xclang -verify", "// expected-no-diagnostics", "// expected-error {{x}}   "),
        ("-g -gembed-source", "/* old */", "/* new */"),
    ],
)
def test_clang_reads_comments(box: Sandbox, flags: str, old: str, new: str) -> None:
    outcome = after_edit(box, f"clang {flags} -c a.c", "a.c", f"{old}\n{PLAIN}", f"{new}\n{PLAIN}")
    assert outcome != "hit"


def test_comment_makes_pragma_once_headers_equal(box: Sandbox) -> None:
    box.write("a.c", 'int n[] = {\n#include "x.h"\n#include "y.h"\n};\n')
    for word in ("two", "one", "six"):
        box.write("x.h", "#pragma once\n1, /* one */\n", mtime=OLD_TIME)
        box.write("y.h", f"#pragma once\n1, /* {word} */\n", mtime=OLD_TIME)
        box.same_as_bare("gcc -c a.c")


def test_cold_build_runs_the_compiler_once(box: Sandbox) -> None:
    box.write("a.c", COMMENTED % "text")
    box.wrap_tool("cc1", f"echo run >> {box.root}/runs")
    box.compile("gcc -Btools/ -DUNUSED -c a.c")
    assert box.read(box.root / "runs") == b"run\n"
