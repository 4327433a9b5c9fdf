"""`ccshim suggest` prints a rule that mends the last failed step, and touches nothing."""

import os
import shlex
import shutil
import stat
from pathlib import Path
from typing import Any

import pytest

from fallback.attempts import CRASHES_WHEN_OPTIMIZED
from remedy.samples import NEEDS_LIBM, PROGRAM, SAMPLES, UNUSED, WERROR, Sample
from support.machine import NOBODY, require_root, tool
from support.sandbox import Sandbox

REJECTED_FLAGS = {
    "gcc": ("gcc -fwhat -mwhat -c a.c", "drop = -mwhat"),
    "gcc's draft standard": ("g++ -std=c++2c -c a.cc", "replace = -std=c++2c => -std=c++2"),
    "processor": ("clang -c -mfpmath=sse --what=3 a.c", "drop = --what=3"),
    "assembler": ("gcc -Wa,--what -c a.c", "drop = -Wa,--what"),
    "bfd": ("gcc -Wl,-O1,--what=2,--why a.c", "drop = -Wl,--why"),
    "gold": ("gcc -fuse-ld=gold -Xlinker --what a.c", "drop = -Wl,--what"),
    "lld": ("clang -fuse-ld=lld -Wl,--what a.c", "drop = -Wl,--what"),
}


def fail(box: Sandbox, command: str, **options: Any) -> None:
    assert box.run(box.launched(command), **options).exit != 0


def suggestion(box: Sandbox) -> str:
    """Ask from another folder, and require that no file changes."""
    effects = box.effects([box.program, "suggest"], cwd=box.home)
    rule = effects.pop("stdout")
    assert effects == {"exit": "0", "stderr": "", "left in TMPDIR": "0"}
    return rule


def refusal(box: Sandbox) -> str:
    result = box.ccshim("suggest")
    assert (result.exit, result.stdout, result.stderr.count("\n")) == (1, "", 1), result.stderr
    return result.stderr


def paste(box: Sandbox, rule: str) -> None:
    with (box.work / ".ccshim.conf").open("a", encoding="latin-1") as file:
        file.write(rule)


def follow_advice(box: Sandbox, command: str) -> str:
    fail(box, command)
    rule = suggestion(box)
    paste(box, rule)
    box.compile(command)
    return rule


def record(box: Sandbox) -> Path:
    [path] = box.cache.rglob("failed-*")
    return path


@pytest.mark.parametrize(
    "name", ["new warning", "missing linker", "bool as a name", "other headers", "three rounds"]
)
def test_a_pasted_rule_mends_the_build(box: Sandbox, name: str) -> None:
    rule = follow_advice(box, SAMPLES[name].set_up(box))
    assert SAMPLES[name].change.split()[-1] in rule
    assert "needs no rule" in refusal(box)


@pytest.mark.parametrize(("command", "line"), REJECTED_FLAGS.values(), ids=REJECTED_FLAGS)
def test_a_rejected_flag(box: Sandbox, command: str, line: str) -> None:
    rule = follow_advice(box, Sample(command, PROGRAM, "").set_up(box))
    assert line in rule and "-O1" not in rule and "fpmath" not in rule


def test_a_crash(box: Sandbox) -> None:
    box.env["LLVM_DISABLE_SYMBOLIZATION"] = "1"
    box.write("a.c", CRASHES_WHEN_OPTIMIZED)
    assert "=> -O0" in follow_advice(box, "clang -fno-crash-diagnostics -O2 -c a.c")


def test_a_missing_library(box: Sandbox) -> None:
    box.env["CCSHIM_DISABLE_RULES"] = "missing-library"
    box.write("a.c", NEEDS_LIBM)
    assert "add = -lm" in follow_advice(box, "gcc a.c")
    assert "-lm" not in box.succeed([box.program, "explain", "gcc", "-nostdlib", "a.c"])


def test_a_host_compiler_too_new_for_nvcc(box: Sandbox) -> None:
    box.write("k.cu", "")
    box.script("new/g++", f'exec {shlex.quote(tool("g++"))} -U__GNUC__ -D__GNUC__=99 "$@"')
    assert "add = -ccbin=/" in follow_advice(box, "nvcc -ccbin new/g++ -E k.cu -o k.ii")


@pytest.mark.parametrize("name", ["x/a.c", "a [1]*, 'b' #é.c", "$WORK/x/a.c"])
def test_a_rule_is_for_its_source_alone(box: Sandbox, name: str) -> None:
    box.write(name.removeprefix("$WORK/"), UNUSED)
    box.write("y/a.c", UNUSED)
    follow_advice(box, f"gcc -Wall -Werror -c {shlex.quote(name)}")
    follow_advice(box, "gcc -Wall -Werror -c y/a.c")


@pytest.mark.parametrize("standard", ["", "-std=gnu23"])
def test_a_standard_is_for_every_file_that_had_the_same(
    box: Sandbox, gcc15: str, standard: str
) -> None:
    box.write("a.c", "typedef int bool;\nstatic n;\n")
    box.write("b.c", '_Static_assert(__STDC_VERSION__ == V, "");\nint a, b;\n')
    follow_advice(box, f"{gcc15} {standard} -c a.c")
    box.compile(f"{gcc15} {standard} -DV=201710 -c b.c")
    box.compile(f"{gcc15} -std=c11 -DV=201112 -c b.c")
    box.write("b.c", "static n;\n")
    fail(box, f"{gcc15} {standard} -c b.c")


def test_a_file_that_ends_without_a_newline(box: Sandbox) -> None:
    box.write(".ccshim.conf", "mend = on")
    box.write("a.c", UNUSED)
    follow_advice(box, WERROR)
    assert box.read(".ccshim.conf").startswith(b"mend = on\n")


def test_no_rule_cuts_a_pointer_short(box: Sandbox) -> None:
    box.write("a.c", "char *f(void) { return get(); }\n")
    fail(box, "clang-16 -c a.c")
    assert "declare that function" in refusal(box)


def test_a_pasted_rule_spares_probes(box: Sandbox) -> None:
    follow_advice(box, command := SAMPLES["bool as a name"].set_up(box))
    box.write("conftest.c", box.read("a.c"))
    fail(box, command.replace("a.c", "conftest.c"))


@pytest.mark.parametrize(
    "command",
    [
        "gcc -c a.c -MD -g -gsplit-dwarf --coverage -save-temps -fstack-usage",
        "gcc -c a.c -o out/a.o -MMD -MF out/a.d -aux-info out/aux",
        "gcc -c a.c -Wp,-MD,out/a.d -oout/a.o",
        "clang -c a.c -MJ out/a.json --serialize-diagnostics out/a.dia @flags",
        "gcc -shared a.c -Wl,-Map=out/map,--dependency-file,out/d -o out/a.so",
    ],
)
def test_no_output_is_touched(box: Sandbox, command: str) -> None:
    box.write("a.c", UNUSED)
    box.write("flags", "-o out/a.o\n")
    box.mkdir("out")
    fail(box, f"{command} -Wall -Werror")
    for path in [*box.work.rglob("*")]:
        if path.is_file() and path.name != "a.c":
            path.unlink()
    assert "-Wno-error=unused-variable" in suggestion(box)


@pytest.mark.parametrize("more", ["b.c", "-fopt-info=report"])
def test_a_step_whose_outputs_cannot_be_moved(box: Sandbox, more: str) -> None:
    box.write("a.c", UNUSED)
    box.write("b.c", PROGRAM)
    fail(box, f"{WERROR} {more}")
    assert "apart from its build" in refusal(box)


def test_the_steps_own_variables_are_used(box: Sandbox) -> None:
    box.write("a.c", "#include <v.h>\n")
    box.write("inc/v.h", UNUSED)
    fail(box, WERROR, env={"CPATH": "inc"})
    assert "unused-variable" in suggestion(box)


def test_with_nothing_on_record(box: Sandbox) -> None:
    box.write("conftest.c", "wrong\n")
    fail(box, "gcc -c conftest.c")
    assert "no failed step" in refusal(box)


def test_clear_removes_the_record(box: Sandbox) -> None:
    box.write("a.c", UNUSED)
    fail(box, WERROR)
    path = record(box)
    box.succeed([box.program, "clear"])
    assert not path.exists() and "no failed step" in refusal(box)


def test_when_no_rule_helps(box: Sandbox) -> None:
    box.write("a.c", "int n = missing;\n")
    fail(box, "gcc -fwhat -c a.c")
    assert "found no rule that mends gcc on a.c: a.c:1:9: error: 'missing'" in refusal(box)


def test_when_the_folder_is_gone(box: Sandbox) -> None:
    box.write("build/a.c", UNUSED)
    fail(box, WERROR, cwd="build")
    shutil.rmtree(box.work / "build")
    assert f"{box.work}/build, which is gone" in refusal(box)


def test_a_sandbox_of_bazel_is_tried_in_the_execroot(box: Sandbox) -> None:
    sandbox = "base/sandbox/linux-sandbox/7/execroot/ws"
    box.symlink(f"{sandbox}/pkg/a.c", box.write("base/execroot/ws/pkg/a.c", UNUSED))
    fail(box, "gcc -Wall -Werror -c pkg/a.c", cwd=sandbox, env={"PWD": "/proc/self/cwd"})
    shutil.rmtree(box.work / "base/sandbox")
    assert "source = pkg/a.c\n" in suggestion(box)


def test_the_record_keeps_secrets(box: Sandbox) -> None:
    box.write("a.c", UNUSED)
    env = {"API_TOKEN": "hunter2", "CCSHIM_KEY_ENV": "API_TOKEN"}
    fail(box, f"{WERROR} -DKEY=1", env=env, umask=0)
    assert stat.S_IMODE(record(box).stat().st_mode) == 0o600
    assert b"hunter2" not in record(box).read_bytes()


@pytest.mark.parametrize("fault", ["owner", "mode", "link", "damage"])
def test_a_record_that_cannot_be_trusted_is_not_run(box: Sandbox, fault: str) -> None:
    box.script("cc", "touch ran; exit 1")
    box.write("a.c", UNUSED)
    fail(box, "./cc -c a.c")
    box.remove("ran")
    path = record(box)
    if fault == "owner":
        require_root()
        os.chown(path, NOBODY, NOBODY)
    elif fault == "mode":
        path.chmod(0o660)
    elif fault == "link":
        path.symlink_to(path.rename(box.root / "elsewhere"))
    else:
        path.write_bytes(path.read_bytes()[:-3])
    assert str(path) in refusal(box)
    assert not box.exists("ran")
