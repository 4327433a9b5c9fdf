"""`why` gives the real cause of a miss and a remedy that works, and `stats` totals the causes."""

import os
import re
import shutil
from pathlib import Path
from typing import Any

import pytest

from cli.history import append, record
from support.sandbox import Sandbox
from support.sources import INCLUDES_V, PLAIN

pytestmark = pytest.mark.usefixtures("seccomp")

RELATIVE = "-Iinc -c a.c"
ABSOLUTE = "-I{0}/inc -c {0}/a.c"
MAIN = "int main(void) { return 0; }\n"
LISTS_ENVIRONMENT = 'env >/dev/null\nexec gcc "$@"'


@pytest.fixture(autouse=True)
def checkouts(box: Sandbox) -> None:
    for name in ("one", "two"):
        box.write(f"{name}/a.c", INCLUDES_V)
        box.write(f"{name}/main.c", MAIN)
        box.define(f"{name}/inc/v.h", 1)
        box.mkdir(f"{name}/.git")


def why(box: Sandbox, command: str, cwd: str = "one", **options: Any) -> str:
    """`{0}` in the command is the checkout."""
    box.run(box.launched(command.format(box.work / cwd)), cwd=cwd, **options)
    return box.why().split(": ", 1)[1].replace(f"{box.work}/", "")


def why_in_second(box: Sandbox, command: str, **options: Any) -> str:
    why(box, command, **options)
    return why(box, command, "two", **options)


def causes(box: Sandbox) -> dict[tuple[str, str], int]:
    stats = box.stats()
    assert sum(item["misses"] for item in stats["misses_by_cause"]) == stats["misses"]
    return {(item["cause"], item["subject"]): item["misses"] for item in stats["misses_by_cause"]}


# Other folders


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"gcc -g {RELATIVE}", "a.o holds the path, as debug information (-g) does"),
        (f"gcc -flto {RELATIVE}", "link-time optimization (LTO), with -flto"),
        (f"gcc --coverage {RELATIVE}", "the flag --coverage"),
        (f"gcc -Wa,--hash-size=99 {RELATIVE}", "does not know the flag -Wa,--hash-size=99"),
        (f"gcc -Wa,--hash-size=99 {ABSOLUTE}", "does not know the flag -Wa,--hash-size=99"),
        ("gcc -x c-header inc/v.h -o v.h.gch", "the precompiled file v.h.gch"),
        (f"$WORK/cc {RELATIVE}", "the script cc"),
    ],
)
def test_what_ties_a_result_to_its_folder(box: Sandbox, command: str, cause: str) -> None:
    box.script("cc", 'exec gcc "$@"')
    line = why_in_second(box, command)
    assert line.startswith("miss: ") and cause in line
    assert ("holds the path" in line) == ("holds the path" in cause)
    assert "changed" not in line
    assert "set relocate = on" in line
    assert why_in_second(box, command, env={"CCSHIM_RELOCATE": "on"}).startswith("hit")


def test_declaring_the_named_flag_harmless_works(box: Sandbox) -> None:
    command = f"gcc -Wa,--hash-size=99 {RELATIVE}"
    flag = re.search(r"the flag (\S+);.*harmless_flags", why_in_second(box, command))[1]
    assert why_in_second(box, command, env={"CCSHIM_HARMLESS_FLAGS": flag}).startswith("hit")


def test_unknown_program_is_named_and_not_its_loader(box: Sandbox) -> None:
    box.write("as.c", '#include <unistd.h>\nint main(int n, char **v) { execv("/usr/bin/as", v); }')
    box.mkdir("tools")
    box.prepare("gcc as.c -o tools/as")
    box.script("cc", 'exec gcc "$@"')
    for compiler, declared in (("gcc", ""), ("$WORK/cc", "cc")):
        command = f"{compiler} -B$WORK/tools/ {RELATIVE}"
        line = why_in_second(box, command, env={"CCSHIM_HARMLESS_PROGRAMS": declared})
        assert re.search("does not know the program tools/as;.*harmless_programs", line)


def test_relocate_is_not_offered_where_it_would_not_help(box: Sandbox) -> None:
    for name in ("one", "two"):
        box.symlink(f"{name}/link", "inc")
        box.write(f"{name}/a.c", "#include <v.h>\n")
    line = why_in_second(box, "gcc -isystem {0}/link -MD -c a.c")
    assert "symbolic link" in line and "real paths" in line and "relocate" not in line


def test_hash_of_the_path(box: Sandbox) -> None:
    line = why_in_second(box, f"clang --target=x86_64-pc-windows-msvc {ABSOLUTE}")
    assert "as a hash" in line and "holds the path" not in line
    assert line.endswith("; use relative paths")
    assert why_in_second(box, f"clang --target=x86_64-pc-windows-msvc {RELATIVE}") == "hit"


def test_text_that_names_the_checkout(box: Sandbox) -> None:
    assert "text that the step printed holds the path" in why_in_second(box, f"gcc -E {ABSOLUTE}")


@pytest.mark.parametrize("relocate", ["off", "on"])
@pytest.mark.parametrize("flag", ["-Wl,-rpath,{0}", "-Dmain={0}"])
def test_path_for_run_time(box: Sandbox, flag: str, relocate: str) -> None:
    line = why_in_second(box, f"gcc {flag} main.c -E", env={"CCSHIM_RELOCATE": relocate})
    assert "when it runs; make that path relative" in line and "fixed-fixed" not in line


def test_link_by_absolute_paths(box: Sandbox) -> None:
    for name in ("one", "two"):
        box.prepare("gcc -c main.c", cwd=name)
    line = why_in_second(box, "gcc {0}/main.o -o {0}/app")
    assert "the folder counts" in line and "set relocate = on" in line


def test_no_fixed_name_is_shown(box: Sandbox) -> None:
    box.env["CCSHIM_RELOCATE"] = "on"
    why(box, f"gcc -flto {ABSOLUTE}")
    assert why(box, f"gcc -flto {ABSOLUTE} -I{{0}}/more") == "miss: the flag -Ione/more is new"
    box.define("one/inc/v.h", 2)
    assert why(box, f"gcc -flto {ABSOLUTE}") == "miss: one/inc/v.h changed"


def test_entry_without_ties_claims_nothing(box: Sandbox, first_release: Path) -> None:
    command = ["gcc", "-Wa,--hash-size=99", *RELATIVE.split()]
    box.succeed([first_release, *command], cwd="one")
    line = why(box, " ".join(command), "two")
    assert "tied to the folder one, for a reason that is not on record" in line


@pytest.mark.parametrize("style", [RELATIVE, ABSOLUTE])
def test_file_of_another_checkout_has_not_changed(box: Sandbox, style: str) -> None:
    box.define("two/inc/v.h", 2)
    line = why_in_second(box, f"gcc {style}")
    assert re.fullmatch(r"miss: compared with the result from one, \S*inc/v.h differs", line)


def test_own_result_is_nearer_than_a_later_one(box: Sandbox) -> None:
    box.define("two/inc/v.h", 2)
    why_in_second(box, f"gcc -g {RELATIVE}")
    box.write("one/a.c", INCLUDES_V + "int more;\n")
    assert why(box, f"gcc -g {RELATIVE}") == "miss: a.c changed"
    box.define("two/inc/v.h", 3)
    assert why(box, f"gcc -g {RELATIVE}", "two") == "miss: inc/v.h changed"


@pytest.mark.parametrize("name", ["a.c", "inc/v.h"])
def test_edit_after_a_hit_on_another_checkouts_result(box: Sandbox, name: str) -> None:
    assert why_in_second(box, f"gcc {RELATIVE}") == "hit"
    box.write(f"two/{name}", box.read(f"two/{name}") + b"int more;\n")
    assert why(box, f"gcc {RELATIVE}", "two") == f"miss: {name} changed"


# Files whose content is the same


def test_modification_time(box: Sandbox) -> None:
    command = "clang -x c-header inc/v.h -o v.pch"
    why(box, command)
    box.backdate("one/inc/v.h")
    line = why(box, command)
    assert "inc/v.h has the same content but another modification time" in line
    assert "v.pch" in line and "changed" not in line
    command += " " + line.partition("with ")[2]
    why(box, command)
    box.backdate("one/inc/v.h")
    assert why(box, command) == "hit"


def test_mode(box: Sandbox) -> None:
    box.prepare("gcc -c main.c", cwd="one")
    why(box, "gcc main.o -o app")
    (box.work / "one/main.o").chmod(0o755)
    assert "main.o has the same content but another mode" in why(box, "gcc main.o -o app")


def test_inode(box: Sandbox) -> None:
    command = "clang -fopenmp -c k.c"
    source = box.write("one/k.c", "void f(int *p) {\n#pragma omp target\n*p = 1;\n}\n")
    why(box, command)
    os.replace(shutil.copy2(source, box.work / "copy"), source)
    assert "k.c has the same content but another inode" in why(box, command)


def test_twins_under_pragma_once(box: Sandbox) -> None:
    for name in "pq":
        box.write(f"one/{name}.h", "#pragma once\nint n;\n", mtime=1000)
    box.write("one/a.c", '#include "p.h"\n#include "q.h"\n')
    why(box, "gcc -c a.c")
    box.backdate("one/q.h")
    line = why(box, "gcc -c a.c")
    assert all(part in line for part in ("p.h", "q.h", "#pragma once")) and "changed" not in line


def test_comment_beside_a_warning(box: Sandbox) -> None:
    for comment in ("old", "new"):
        box.write("one/a.c", f"int f(void) {{}} /* {comment} */\n")
        line = why(box, "gcc -Wall -c a.c")
    assert "only comments differ, but one is on a line that a warning quotes" in line


def test_code_on_a_line_that_a_warning_quotes(box: Sandbox) -> None:
    for value in (1, 2):
        box.write("one/inc/v.h", f"#define V 1\nstatic int unused = {value};\n")
        line = why(box, f"gcc -Wall {RELATIVE}")
    assert line == "miss: inc/v.h changed"


# Commands and variables


def test_unknown_flag_that_is_added_and_removed(box: Sandbox) -> None:
    why(box, "gcc -I inc -DA -c a.c -o a.o -O1")
    command = "gcc -I inc -DA -c a.c -o a.o"
    assert why(box, f"{command} -O1 -fno-such") == "miss: the flag -fno-such is new"
    line = why(box, f"{command} -O2")
    assert line == "miss: the flag -O1 became -O2; also, the flag -fno-such is gone"


def test_variable_of_a_script_and_its_remedy(box: Sandbox) -> None:
    box.script("cc", LISTS_ENVIRONMENT)
    command = f"$WORK/cc {RELATIVE}"
    why(box, command, env={"JOB": "1"})
    box.define("one/inc/v.h", 2)
    why(box, command, env={"JOB": "2"})
    box.define("one/inc/v.h", 1)
    line = why(box, command, env={"JOB": "3"})
    assert re.fullmatch("miss: the variable JOB changed, .* the script cc; .* ignore_env", line)
    assert "the variables JOB and RUN differ" in why(box, command, env={"JOB": "4", "RUN": "1"})
    box.env["CCSHIM_IGNORE_ENV"] = "JOB"
    assert [why(box, command, env={"JOB": job}) for job in "56"][1] == "hit"


def test_bypasses_name_the_file_or_the_script(box: Sandbox) -> None:
    box.write("one/inc/v.h", "#define V __DATE__[0]\n")
    assert re.search("inc/v.h has __DATE__; .*SOURCE_DATE_EPOCH", why(box, f"gcc {RELATIVE}"))
    box.script("cc", 'echo $$ >/dev/null\nexec gcc "$@"')
    assert re.search("process id.*the script cc; .*real compiler", why(box, "$WORK/cc -c main.c"))
    box.script("cc", "exit 3")
    assert "exited with 3" in why(box, "$WORK/cc -c main.c")


# Finding a step


def test_link_is_compared_with_the_last_one_of_its_output(box: Sandbox) -> None:
    box.prepare(f"gcc {RELATIVE} main.c", cwd="one")
    why(box, "gcc main.o -o app")
    assert "not been linked before" in why(box, "gcc main.o a.o -o other")
    assert why(box, "gcc a.o main.o -o app") == "miss: the argument a.o is new"


def test_every_name_of_a_step(box: Sandbox) -> None:
    box.mkdir("one/out")
    box.symlink("one/out/libx.so", "libx.so.1")
    for outcome in ("miss", "hit"):
        why(box, "gcc -shared -Iinc a.c main.c -o out/libx.so.1 -Wl,-Map=out/x.map")
        why(box, "gcc -S -xc /dev/null -o other.s")
        for name in ("main.c", "out/libx.so.1", "out/libx.so", "out/x.map"):
            for spelling in (f"one/{name}", f"./two/../one/{name}", f"{box.work}/one/{name}"):
                assert box.why(spelling).startswith(f"a.c: {outcome}")
        box.remove("one/out/libx.so.1", "one/out/x.map")


# Totals


def test_one_line_for_a_variable_that_every_step_missed_by(box: Sandbox) -> None:
    box.script("cc", LISTS_ENVIRONMENT)
    for job in ("first-secret", "second-secret"):
        box.ccshim("stats", "--zero")
        for number in range(3):
            box.write(f"s{number}.c", f"{PLAIN}int n{number};\n")
            box.compile(f"./cc -c s{number}.c", env={"CI_JOB_ID": job})
    assert causes(box) == {("variable", "CI_JOB_ID"): 3}
    text = box.ccshim("stats").stdout
    assert re.search(r"Misses +3\n +3 +a variable differs: CI_JOB_ID\nBypassed", text)
    box.ccshim("report", "page.html")
    page = box.read("page.html").decode()
    assert re.search(r"a variable differs: CI_JOB_ID</code>.*<td>3</td></tr>", page)
    assert "-secret" not in text + page + (box.cache / "v1/journal").read_text("latin-1")
    box.ccshim("stats", "--zero")
    assert causes(box) == {}


def test_totals_have_no_values_and_names_stay_text(box: Sandbox) -> None:
    header = "one/<b>\x1b.h"
    box.write("one/a.c", '#include "<b>\x1b.h"\nint n = KEY;\n')
    for text, key in (("", 1), ("", 987654), ("int m;\n", 987654)):
        box.write(header, text)
        why(box, f"gcc -DKEY={key} -c a.c")
    assert causes(box) == {
        ("new", ""): 1,
        ("flag", "-DKEY"): 1,
        ("file", f"{box.work}/{header}"): 1,
    }
    assert not re.search("\x1b|987654", box.ccshim("stats").stdout)
    box.ccshim("report", "page.html")
    assert r"an input differs: &lt;b&gt;\x1b.h" in box.read("page.html").decode()


def test_misses_that_an_older_version_recorded(box: Sandbox) -> None:
    append(box, [record("miss", "a.c"), record("hit", "a.c")])
    assert causes(box) == {("unknown", ""): 1}
