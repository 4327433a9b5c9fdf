"""Results that hold only in their own directory, in folders laid out as Bazel's sandboxes are."""

import shutil

import pytest

from support.sandbox import Sandbox

pytestmark = pytest.mark.usefixtures("seccomp")

BAZEL = {"PWD": "/proc/self/cwd"}
UNKNOWN_FLAG = "-fcommon -Xassembler --noexecstack -Wp,-C"


@pytest.fixture(autouse=True)
def sources(box: Sandbox) -> None:
    box.write("src/a.c", "#include <v.h>\nint a(void) { return V; }\n")
    box.define("src/inc/v.h", 1)


def in_sandbox(box: Sandbox, number: int | str, command: str, env: dict = BAZEL) -> str:
    """Inputs are links, and the folder is gone afterwards."""
    top = f"base/sandbox/linux-sandbox/{number}"
    for name in ("a.c", "inc/v.h"):
        box.symlink(f"{top}/execroot/ws/{name}", box.work / "src" / name)
    outcome = box.outcome(command, cwd=f"{top}/execroot/ws", env=env)
    shutil.rmtree(box.work / top)
    return outcome


@pytest.mark.parametrize("relocate", ["off", "on"])
@pytest.mark.parametrize("start", [f"$CC {UNKNOWN_FLAG}", "$CC -g", "$WORK/script"])
def test_hit_in_the_next_sandbox(box: Sandbox, cc: str, start: str, relocate: str) -> None:
    box.env["CCSHIM_RELOCATE"] = relocate
    box.script("script", f'test -f "$(pwd -P)/inc/v.h" && exec {cc} "$@"')
    command = f"{start} -isystem inc -MD -c a.c -o a.o"
    assert [in_sandbox(box, n, command) for n in (1, 22)] == ["miss", "hit"], box.why()
    box.define("src/inc/v.h", 2)
    assert in_sandbox(box, 3, command) == "miss"


def test_absolute_paths_are_checked_in_the_new_sandbox(box: Sandbox) -> None:
    box.script("script", 'here=$(pwd -P); cat "$here/mine" "${here%/*}/beside" >out 2>/dev/null; :')
    assert in_sandbox(box, 1, "$WORK/script") == "miss"
    for number, name in ((2, "ws/mine"), (3, "beside")):
        box.write(f"base/sandbox/linux-sandbox/{number}/execroot/{name}", "new")
        assert in_sandbox(box, number, "$WORK/script") == "miss"
    assert in_sandbox(box, 4, "$WORK/script") == "hit"


@pytest.mark.parametrize("body", ["pwd -P >out", "pwd -P", "pwd -P >&2", 'echo >"$(pwd -P)/out"'])
def test_result_that_names_its_sandbox_stays_there(box: Sandbox, body: str) -> None:
    box.script("script", body)
    assert [in_sandbox(box, n, "$WORK/script") for n in (1, 2, 1)] == ["miss", "miss", "hit"]


@pytest.mark.parametrize(("names", "env"), [(("a", "b"), BAZEL), ((1, 2), {})])
def test_folder_that_is_not_bazels_still_counts(box: Sandbox, names: tuple, env: dict) -> None:
    box.script("script", "pwd -P | cksum >out")
    assert [in_sandbox(box, name, "$WORK/script", env) for name in names] == ["miss", "miss"]
