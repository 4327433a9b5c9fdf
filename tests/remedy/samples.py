"""Builds that a newer or different toolchain breaks, and how to check that one was mended."""

import re
from dataclasses import dataclass
from typing import Any

from support.rules import NOTE, own_lines, rejected
from support.sandbox import Sandbox
from support.toolchains import conda_file

SHOWN = "; ignore the errors above"
UNUSED = "int f(void) { int unused; return 0; }\n"
WERROR = "gcc -Wall -Werror -c a.c"
PROGRAM = "int main(void) { return 0; }\n"
NEEDS_LIBM = "#include <math.h>\nint main(int n, char **v) { return cos(n - 1) != 1; }\n"
LACKS_CSTDINT = "#include <vector>\n#include <iostream>\nuint8_t tag = 1;\n"


@dataclass(frozen=True)
class Sample:
    """The command's last word is its source. $GCC15 and $GXX15 are gcc 15's drivers."""

    command: str
    text: str
    change: str
    is_plain: bool = True

    def set_up(self, box: Sandbox) -> str:
        """Write the source, and return the command."""
        box.write(self.command.split()[-1], self.text)

        def driver(match: re.Match[str]) -> str:
            name = "gcc" if match[1] == "GCC" else "g++"
            return str(conda_file("gxx_linux-64", f"bin/x86_64-conda-linux-gnu-{name}", "15"))

        return re.sub(r"\$(GCC|GXX)15", driver, self.command)


SAMPLES = {
    "new warning": Sample(
        "clang-16 -std=c99 -pedantic -Werror=pedantic -c a.c",
        "#include <stddef.h>\nsize_t al(void){return offsetof(struct{char a;double b;},b);}\n",
        "added -Wno-error=gnu-offsetof-extensions",
    ),
    "incompatible pointer": Sample(
        "$GCC15 -c a.c",
        "void take(const unsigned short*);\nvoid f(const float*p){take(p);}\n",
        "added -Wno-error=incompatible-pointer-types",
    ),
    "cstdint": Sample("$GXX15 -std=c++17 -c a.cc", LACKS_CSTDINT, "added -include cstdint"),
    "missing linker": Sample("clang -fuse-ld=absent a.c", PROGRAM, "dropped -fuse-ld=absent"),
    "old C in gcc": Sample(
        "$GCC15 -c a.c",
        "static count;\nint *f(void) {\nzzyzx();\nreturn count; }\n",
        "added -Wno-error=implicit-int -Wno-error=implicit-function-declaration "
        "-Wno-error=int-conversion",
    ),
    "old C in clang": Sample(
        "clang-16 -c a.c",
        "int f(void) { return zzyzx(); }\n",
        "added -Wno-error=implicit-function-declaration",
    ),
    "bool as a name": Sample("$GCC15 -c a.c", "typedef int bool;\n", "added -std=gnu17"),
    "empty prototype": Sample(
        "$GCC15 -c a.c", "int g();\nint f(void) { return g(1, 2); }\n", "added -std=gnu17"
    ),
    "pointer with an empty prototype": Sample(
        "$GCC15 -c a.c", "void g(int);\nvoid (*p)() = g;\n", "added -std=gnu17"
    ),
    "pointer with a true prototype": Sample(
        "$GCC15 -c a.c",
        "void g(int);\nvoid (*p)(void) = g;\nbool b;\n",
        "added -Wno-error=incompatible-pointer-types",
    ),
    "vendored warning": Sample(
        "gcc -Wall -Werror -c third_party/a.c", UNUSED, "added -Wno-error=unused-variable"
    ),
    "own warning": Sample(WERROR, UNUSED, "added -Wno-error=unused-variable", False),
    "warning asked for by name": Sample(
        "clang-16 -Werror=unused-but-set-variable -c a.c",
        "void f(void) { int n; n = 1; }\n",
        "added -Wno-error=unused-but-set-variable",
        False,
    ),
    "warning with a level": Sample(
        "gcc -Wframe-larger-than=100 -Werror -c a.c",
        "void g(char *);\nvoid f(void) { char b[999]; g(b); }\n",
        "added -Wno-error=frame-larger-than=",
        False,
    ),
    "warning with no name": Sample(
        "gcc -Werror -c a.c", "#define X 1\n#define X 2\n", "added -Wno-error", False
    ),
    "pedantic gcc": Sample(
        "gcc -std=c99 -pedantic-errors -c a.c", "int a[0];\n", "added -Wno-error=pedantic", False
    ),
    "pedantic gcc with no name": Sample(
        "gcc -std=c99 -pedantic-errors -c a.c",
        "int n = 0b1;\n",
        "replaced -pedantic-errors with -pedantic",
        False,
    ),
    "pedantic clang": Sample(
        "clang -pedantic-errors -c a.c",
        "int a[0];\n",
        "replaced -pedantic-errors with -pedantic",
        False,
    ),
    "pedantic clang and -Werror": Sample(
        "clang -pedantic-errors -Werror -c a.c",
        "int a[0];\n",
        "replaced -pedantic-errors with -pedantic, and added -Wno-error=zero-length-array",
        False,
    ),
    "narrowing": Sample(
        "clang++ -c a.cc",
        "int f(long n) { return int{n}; }\n",
        "added -Wno-error=c++11-narrowing",
        False,
    ),
    "permissive": Sample(
        "g++ -c a.cc", "long f(char *p) { return p; }\n", "added -fpermissive", False
    ),
    "other headers": Sample(
        "clang++ -c a.cc",
        '#include <new>\nunsigned long n = strlen("");\nint m = std::numeric_limits<int>::max();\n',
        "added -include cstring -include limits",
        False,
    ),
    "fatal warning of the linker": Sample(
        "gcc -Wl,-e,absent,--fatal-warnings a.c",
        PROGRAM,
        "dropped -Wl,--fatal-warnings",
        False,
    ),
    "three rounds": Sample(
        "$GCC15 -O2 -Wall -Werror -c a.c",
        "typedef int bool;\nstatic n;\nint f(void) { int a[2] = {n}; return a[2]; }\n",
        "added -std=gnu17 -Wno-error=implicit-int -Wno-error=array-bounds=",
    ),
}


def remedy_of(box: Sandbox, command: str, **options: Any) -> str:
    """Require success with one line of ccshim's; return what was done."""
    result = box.run(box.launched(command), **options)
    assert result.exit == 0, result.stderr
    [line] = own_lines(result)
    assert not line.startswith(NOTE)
    # On a busy machine, the failed run may outlast the time for which its errors are held.
    assert line.endswith(SHOWN) or "error:" not in result.stderr
    return line.removesuffix(SHOWN).partition("; ")[2].removesuffix(" (mend = relaxed)")


def fails_untouched(box: Sandbox, command: str, **options: Any) -> None:
    assert box.run(box.launched(command), **options) == rejected(box, command, **options)
