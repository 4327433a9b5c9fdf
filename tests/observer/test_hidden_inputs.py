"""Inputs that no file access shows. Each must be keyed, and no more than that."""

import re

import pytest

from support.sandbox import Sandbox
from support.sources import BRANCHES, INCLUDES_V, MAIN, PLAIN, USES_V, WARNS

COLOUR = "\x1b["


@pytest.mark.usefixtures("observer")
def test_unrelated_environment_hits(box: Sandbox, cc: str) -> None:
    box.write("a.c", PLAIN)
    box.warm("$CC -c a.c")
    env = {"BUILD_NUMBER": "7", "SHLVL": "9", "OLDPWD": "/", "MAKELEVEL": "3", "USER": "other"}
    assert box.outcome("$CC -c a.c", env=env) == "hit"


@pytest.mark.usefixtures("seccomp")
def test_other_home_and_tmpdir_hit(box: Sandbox, cc: str) -> None:
    box.write("a.c", PLAIN)
    box.mkdir("elsewhere")
    box.warm("$CC -c a.c")
    env = dict.fromkeys(("HOME", "TMPDIR"), f"{box.work}/elsewhere")
    assert box.outcome("$CC -c a.c", env=env) == "hit"


@pytest.mark.usefixtures("observer")
def test_path_counts_only_by_what_it_resolves_to(box: Sandbox, cc: str) -> None:
    box.write("a.c", PLAIN)
    box.script("venv/python", ":")
    box.warm("$CC -c a.c")
    assert box.outcome("$CC -c a.c", env=box.path_with("venv", "absent")) == "hit"


@pytest.mark.usefixtures("observer")
@pytest.mark.parametrize(
    "setting",
    [
        "CPATH=inc",
        "C_INCLUDE_PATH=inc",
        "GCC_EXEC_PREFIX=absent/",
        "GCC_COLORS=warning=01;32",
        "GCC_EXTRA_DIAGNOSTIC_OUTPUT=fixits-v1",
        "GCC_COMPARE_DEBUG=-fno-such-flag",
        "LANG=C.UTF-8",
        "LC_CTYPE=C.UTF-8",
        "LD_PRELOAD=$WORK/hello.so",
        "LD_LIBRARY_PATH=inc",
    ],
)
def test_variable_that_the_toolchain_reads(box: Sandbox, setting: str) -> None:
    box.write("a.c", '#include <stdint.h>\nint f(void) { return puts(""); }\n')
    box.write("inc/stdint.h", "int shadowed = 1;\n")
    hello = "extern char *program_invocation_short_name;\nint puts(const char *);\n"
    hello += "__attribute__((constructor)) void f() {\n"
    hello += '    if (!__builtin_strcmp(program_invocation_short_name, "as")) puts("hello");\n}\n'
    box.prepare("gcc -shared -fPIC -x c - -o hello.so", stdin=hello)
    command = "gcc -fdiagnostics-color=always -c a.c"
    box.warm(command)
    name, _, value = setting.replace("$WORK", str(box.work)).partition("=")
    assert box.outcome(command, env={name: value}, fails=None) != "hit"


@pytest.mark.usefixtures("seccomp")
def test_script_keys_on_all_but_harmless_variables(box: Sandbox) -> None:
    box.write("a.c", USES_V)
    box.script("bin/cc", 'exec gcc "-DV=$LEVEL" "$@"')
    for level in "12":
        box.warm("bin/cc -c a.c", env={"LEVEL": level})
    harmless = {"LEVEL": "2", "SHLVL": "9", "OLDPWD": "/", "_": "/usr/bin/make"}
    assert box.outcome("bin/cc -c a.c", env=harmless) == "hit"


@pytest.mark.usefixtures("seccomp")
def test_script_under_a_known_compiler_reads_a_variable(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.wrap_tool("as", flags='--defsym "mark=$LEVEL"')
    for level in "12":
        box.warm("gcc -c a.c", env={"LEVEL": level, **box.path_with("tools")})


@pytest.mark.usefixtures("seccomp")
def test_specs_file_reads_a_variable(box: Sandbox) -> None:
    box.write("a.c", USES_V)
    box.write("my.specs", "*cpp:\n+ -DV=%:getenv(LEVEL 0)\n\n")
    for level in "12":
        box.warm("gcc -specs=my.specs -c a.c", env={"LEVEL": level})


@pytest.mark.usefixtures("seccomp")
@pytest.mark.parametrize("macro", ["__TIME__", "__DATE__", "JOIN(__TI, ME__)"])
def test_clock_is_not_cached(box: Sandbox, cc: str, macro: str) -> None:
    box.write("a.c", f"#define JOIN(a, b) a##b\nchar now[] = {macro};\n")
    box.compile("$CC -c a.c")
    assert box.counts() == {"bypass": 1}
    assert re.search("clock|time", box.why(), re.IGNORECASE)


@pytest.mark.usefixtures("seccomp")
def test_clock_macro_that_is_never_expanded_hits(box: Sandbox, cc: str) -> None:
    box.write("a.c", "#define BUILT __DATE__ __TIME__\n" + PLAIN)
    box.warm("$CC -c a.c")


@pytest.mark.usefixtures("seccomp")
def test_clock_macros_redefined_as_bazel_does_hit(box: Sandbox, cc: str) -> None:
    box.write("a.c", "char built[] = __DATE__ __TIME__ __TIMESTAMP__;\n")
    flags = " ".join(f"'-D__{name}__=\"redacted\"'" for name in ("DATE", "TIME", "TIMESTAMP"))
    box.warm(f"$CC -Wno-builtin-macro-redefined {flags} -c a.c")


@pytest.mark.usefixtures("seccomp")
def test_native_tuning_hits_on_the_same_processor(box: Sandbox, cc: str) -> None:
    box.write("a.c", "#ifdef __AVX__\nint avx;\n#endif\n" + BRANCHES)
    box.warm("$CC -O2 -c a.c")
    box.warm("$CC -O2 -march=native -c a.c")


@pytest.mark.usefixtures("observer")
def test_working_directory_hashed_into_symbols(box: Sandbox) -> None:
    """The path is in no output as text."""
    for folder in ("one", "two"):
        box.write(f"{folder}/a.c", "static int g(void) { return 1; }\nint f(void) { return g(); }")
        command = f"clang -funique-internal-linkage-names -c $WORK/{folder}/a.c"
        assert box.outcome(f"{command} -ffile-prefix-map=$WORK/{folder}=.", cwd=folder) != "hit"


@pytest.mark.usefixtures("observer")
def test_terminal_keeps_its_colours(box: Sandbox, cc: str) -> None:
    box.write("a.c", WARNS)
    for _ in range(2):
        for term, columns in (("xterm", 80), ("xterm", 0), ("dumb", 80)):
            effects = box.same_as_bare("$CC -Wall -c a.c", env={"TERM": term}, columns=columns)
            assert (COLOUR in effects["stderr"]) == (term == "xterm" and columns > 0)
    assert box.counts()["hit"] >= 3


@pytest.mark.usefixtures("observer")
def test_terminal_width(box: Sandbox, cc: str) -> None:
    box.write("a.c", f"int f(void) {{ {'; ' * 60} int unused; return 0; }}\n")
    for columns in (40, 200, 40):
        box.same_as_bare("$CC -Wall -c a.c", env={"TERM": "xterm"}, columns=columns)
    for width in ("30", "100"):
        box.same_as_bare("$CC -Wall -c a.c", env={"TERM": "xterm", "COLUMNS": width}, columns=80)


@pytest.mark.usefixtures("observer")
def test_users_colour_choices_on_a_terminal(box: Sandbox) -> None:
    box.write("a.c", WARNS)
    for choice in ("TERM=xterm", "GCC_COLORS=", "GCC_COLORS=warning=32", "TERM_URLS=no"):
        box.same_as_bare("gcc -Wall -c a.c", via=["env", "TERM=xterm", choice], columns=80)
    box.same_as_bare("gcc -Wall -fno-diagnostics-color -c a.c", env={"TERM": "xterm"}, columns=80)


@pytest.mark.usefixtures("observer")
def test_touched_pragma_once_header_hits(box: Sandbox) -> None:
    """Identity counts only between files of equal content."""
    box.write("v.h", "#pragma once\n#define V 1\n")
    box.write("a.c", INCLUDES_V)
    box.warm("gcc -c a.c")
    box.backdate("v.h")
    assert box.outcome("gcc -c a.c") == "hit"


@pytest.mark.usefixtures("seccomp")
@pytest.mark.parametrize("command", ["$CC -MD -c a.c", "$CC a.c -o program"])
def test_umask_is_applied_at_delivery(box: Sandbox, cc: str, command: str) -> None:
    box.write("a.c", MAIN)
    box.same_as_bare(command, umask=0o077)
    for umask in (0o022, 0o002, 0):
        box.same_as_bare(command, umask=umask)
    assert box.counts() == {"miss": 1, "hit": 3}


@pytest.mark.usefixtures("observer")
def test_stdin_is_hashed_or_bypassed(box: Sandbox, cc: str) -> None:
    padding = "// more than a pipe holds\n" * 5000
    for value in (1, 2):
        assert box.outcome("$CC -x c -c - -o a.o", stdin=f"{padding}int n = {value};\n") != "hit"
