"""gcc spells a system header by its resolved path when that is shorter."""

import pytest

from support.sandbox import Sandbox
from support.sources import PLAIN, USES_V

pytestmark = pytest.mark.usefixtures("seccomp")

SYSTEM_V = "#include <v.h>\n" + USES_V
NAMES_ITSELF = "#define V 1\nchar name[] = __FILE__;\n"
TREES = ("one", "two")


@pytest.mark.parametrize("target", ["../s.h", "a-much-longer-name.h"])
@pytest.mark.parametrize("folder", ["system", "$WORK/system", "$WORK/system/../system"])
def test_header_becomes_a_link(box: Sandbox, folder: str, target: str) -> None:
    command = f"gcc -g -MD -isystem {folder} -c a.c"
    box.write("a.c", SYSTEM_V)
    for name in ("system/v.h", "s.h", "system/a-much-longer-name.h"):
        box.write(name, NAMES_ITSELF)
    assert [box.outcome(command) for _ in range(2)] == ["miss", "hit"]
    box.symlink("system/v.h", target)
    assert [box.outcome(command) for _ in range(2)] == ["miss", "hit"]


def test_warning_before_a_linked_header_is_printed_once(box: Sandbox) -> None:
    box.write("a.c", "#warning early\n" + SYSTEM_V)
    box.write("s.h", NAMES_ITSELF)
    box.mkdir("system")
    box.symlink("system/v.h", "../s.h")
    assert box.outcome("gcc -MD -isystem $WORK/system -c a.c") == "miss"


def test_linked_header_in_an_uncacheable_step(box: Sandbox) -> None:
    box.write("a.c", '#if __has_include("/dev/zero")\n#endif\n' + SYSTEM_V)
    box.write("s.h", NAMES_ITSELF)
    box.mkdir("system")
    box.symlink("system/v.h", "../s.h")
    box.same_as_bare("gcc -MD -isystem $WORK/system -c a.c")


@pytest.mark.parametrize("way", ["sysroot", "variable", "pragma"])
def test_relative_folder_resolves_into_its_own_checkout(box: Sandbox, way: str) -> None:
    deep = "/".join("d" * 30)
    up = "/".join([".."] * 30)
    flags = {"sysroot": f"--sysroot={up}/sys", "pragma": f"-I{up}/sys/usr/include"}.get(way, "")
    env = {"C_INCLUDE_PATH": f"{up}/sys/usr/include"} if way == "variable" else {}
    for value, tree in enumerate(TREES):
        box.write(f"{tree}/sys/usr/include/v.h", '#pragma GCC system_header\n#include "w.h"\n')
        box.define(f"{tree}/sys/usr/include/w.h", value)
        box.write(f"{tree}/{deep}/a.c", SYSTEM_V)
        assert box.outcome(f"gcc {flags} -c a.c", cwd=f"{tree}/{deep}", env=env) == "miss"


@pytest.mark.parametrize("folder", ["system", "$WORK/{tree}/system"])
def test_system_folder_moves_with_the_checkout(box: Sandbox, cc: str, folder: str) -> None:
    outcomes = []
    for tree in TREES:
        box.define(f"{tree}/system/v.h", 1)
        box.write(f"{tree}/a.c", SYSTEM_V)
        command = f"$CC -MD -isystem {folder.format(tree=tree)} -c a.c"
        outcomes.append(box.outcome(command, cwd=tree))
    assert outcomes == ["miss", "hit"], box.why()


def test_sandboxes_of_links_share_a_result(box: Sandbox, cc: str) -> None:
    outcomes = []
    for tree in TREES:
        box.mkdir(f"sandbox-{tree}")
        box.symlink(f"sandbox-{tree}/a.c", box.write(f"{tree}/a.c", PLAIN))
        env = {"PWD": "/proc/self/cwd"}
        outcomes.append(box.outcome("$CC -MD -c a.c", cwd=f"sandbox-{tree}", env=env))
    assert outcomes == ["miss", "hit"], box.why()


def behind_link(box: Sandbox, link: str, real: str, include: str = "<v.h>") -> str:
    box.define(f"{real}/system/v.h", 1)
    box.write(f"{real}/src/a.c", SYSTEM_V.replace("<v.h>", include))
    box.mkdir(f"{real}/build")
    if link != real:
        box.symlink(link, box.work / real)
    root = box.work / link
    command = f"gcc -g -ffile-prefix-map={root}=. -MD -isystem {root}/system -c {root}/src/a.c"
    return box.outcome(command, cwd=f"{link}/build")


@pytest.mark.parametrize("first", ["one", "storage/of/one"])
def test_system_folder_in_a_checkout_behind_a_link(box: Sandbox, first: str) -> None:
    assert behind_link(box, "one", first) == "miss"
    for _ in range(2):
        assert behind_link(box, "two", "storage/of/two") == "hit", box.why()
    assert behind_link(box, "three", "three") == "hit", box.why()
    box.symlink("storage/of/two/system/v.h", box.write("v.h", "#define V 1\n"))
    assert behind_link(box, "two", "storage/of/two") == "miss"


def test_link_comes_to_lead_to_a_shorter_path(box: Sandbox) -> None:
    assert behind_link(box, "link", "storage/of/one") == "miss"
    assert behind_link(box, "link", "s") == "miss"


@pytest.mark.parametrize("order", [1, -1])
def test_path_that_gcc_tidies_unless_it_is_behind_a_link(box: Sandbox, order: int) -> None:
    for link, real in [("one", "one"), ("two", "storage/of/two")][::order]:
        assert behind_link(box, link, real, "<./v.h>") == "miss"
