"""`ccshim why` names the cause of a miss or a bypass in one line."""

import re
from typing import Any

import pytest

from support.sandbox import Sandbox
from support.sources import INCLUDES_V, PLAIN

pytestmark = pytest.mark.usefixtures("seccomp")

COMMAND = "gcc -Ifirst -Isecond -c a.c"


@pytest.fixture(autouse=True)
def cached(box: Sandbox) -> None:
    box.write("a.c", '#include <stddef.h>\n#include "stable.h"\n' + INCLUDES_V)
    box.write("stable.h", "\n")
    box.mkdir("first")
    box.define("second/v.h", 1)
    box.compile(COMMAND)


def why_after(box: Sandbox, command: str = COMMAND, **options: Any) -> str:
    box.run(box.launched(command), **options)
    return box.why()


def test_first_compile(box: Sandbox) -> None:
    assert "a.c" in box.why()


def test_hit(box: Sandbox) -> None:
    assert re.search(r"\bhit\b", why_after(box))


def test_changed_source(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    assert re.search(r"a\.c.*changed", why_after(box))


def test_changed_header(box: Sandbox) -> None:
    box.define("second/v.h", 2)
    line = why_after(box)
    assert "second/v.h" in line
    assert "stable.h" not in line


def test_latest_change_is_named(box: Sandbox) -> None:
    box.write("stable.h", "int n;\n")
    box.compile(COMMAND)
    box.define("second/v.h", 2)
    assert "second/v.h" in why_after(box)


def test_deleted_header(box: Sandbox) -> None:
    box.remove("second/v.h")
    assert "second/v.h" in why_after(box)


def test_shadowing_header(box: Sandbox) -> None:
    box.define("first/v.h", 2)
    assert "first/v.h" in why_after(box)


def test_added_changed_and_removed_flag(box: Sandbox) -> None:
    assert "-O1" in why_after(box, f"{COMMAND} -O1")
    assert "-O2" in why_after(box, f"{COMMAND} -O2")
    assert "-Ifirst" in why_after(box, "gcc -Isecond -c a.c -O2").replace("-I ", "-I")


def test_define_that_is_used(box: Sandbox) -> None:
    assert re.search(r"-D ?f\b", why_after(box, f"{COMMAND} -Df=g"))


def test_variable(box: Sandbox) -> None:
    assert "CPATH" in why_after(box, env={"CPATH": "first"})


def test_value_of_an_unknown_variable_is_not_kept(box: Sandbox) -> None:
    """A script depends on the variables that it names, which may hold passwords."""
    box.start_log()
    box.script("bin/cc", 'test -n "$DEPLOY_KEY"\nexec gcc -Isecond "$@"')
    for value in ("first-private-value", "second-private-value"):
        line = why_after(box, "bin/cc -c a.c", env={"DEPLOY_KEY": value})
    assert "DEPLOY_KEY" in line
    assert "private-value" not in line + str(box.log())


def test_compiler(box: Sandbox) -> None:
    for level in (1, 2):
        box.script("bin/mycc", f'exec gcc -Isecond -O{level} "$@"')
        line = why_after(box, "bin/mycc -c a.c")
    assert "mycc" in line


def test_other_compiler(box: Sandbox) -> None:
    assert re.search("clang|compiler", why_after(box, COMMAND.replace("gcc", "clang")))


def test_assembler(box: Sandbox) -> None:
    for value in (1, 2):
        box.wrap_tool("as", flags=f"--defsym mark={value}")
        line = why_after(box, f"{COMMAND} -Btools/")
    assert "tools/as" in line


def test_bypass(box: Sandbox) -> None:
    box.write("a.c", "char now[] = __TIME__;\n")
    assert re.search("clock|__TIME__", why_after(box))


def test_by_file(box: Sandbox) -> None:
    box.define("second/v.h", 2)
    box.compile(COMMAND)
    box.write("sub/data.c", PLAIN)
    box.compile("gcc -c sub/data.c")
    assert "data.c" in box.why()
    assert "data.c" in box.why("sub/data.c")
    for spelling in ("a.c", "./a.c", f"{box.work}/a.c"):
        assert "second/v.h" in box.why(spelling)


@pytest.mark.usefixtures("seccomp")
def test_link_goes_by_its_output_and_an_object_by_its_compile(box: Sandbox) -> None:
    box.write("main.c", "int main(void) { return 0; }\n")
    box.compile("gcc -c main.c -o main.o")
    box.compile("gcc main.o -o app")
    assert box.why() == box.why("app")
    assert box.why().startswith("app: miss")
    assert box.why("main.o").startswith("main.c: miss")


def test_file_never_compiled(box: Sandbox) -> None:
    result = box.ccshim("why", "other.c")
    assert "other.c" in result.stdout + result.stderr


def test_changed_header_with_the_compiler_observer(box: Sandbox) -> None:
    box.env["CCSHIM_OBSERVER"] = "compiler"
    box.compile(COMMAND)
    box.define("second/v.h", 2)
    assert "second/v.h" in why_after(box)
