"""What becomes of the commands that Bazel's server starts. These run as the hook would run them,
without Bazel."""

import os
import re
import shutil
from pathlib import Path

import pytest

from bazel.scripts import USER_FILE, defines, snapshot
from support.machine import NOBODY, require_root, tool
from support.sandbox import Result, Sandbox

ROOT = "base/execroot/_main"
# They print their own options, and run the action.
SANDBOX = 'while [ "$1" != -- ]; do echo "$1" >>"$TMPDIR/../options"; shift; done; shift; exec "$@"'
WRAPPER = 'shift; exec "$@"'
CPP = {"PWD": "/proc/self/cwd"}


@pytest.fixture(autouse=True)
def workspace(box: Sandbox) -> None:
    box.write("ws/MODULE.bazel", "")
    box.write(f"{ROOT}/v.c", "V\n")
    box.script("install/linux-sandbox", SANDBOX)
    box.script("install/process-wrapper", WRAPPER)


def init(box: Sandbox, *arguments: str, cwd: str = "ws", **env: str) -> str:
    return box.succeed([box.program, "bazel-init", "--no-check", *arguments], cwd=cwd, env=env)


def rc(box: Sandbox, root: str = "ws") -> str:
    return "".join(path.read_text() for path in sorted(box.work.glob(f"{root}/.ccshim/*bazelrc")))


def keyed(box: Sandbox) -> dict[str, str]:
    """The variables that a build which starts now gives its actions."""
    lines = (line.partition("build --action_env=")[2] for line in rc(box).splitlines())
    return dict(line.split("=") for line in lines if "=" in line)


def option(box: Sandbox) -> list[str]:
    """What the hook of a server that starts now passes on."""
    return re.findall(r"ccshim-hook=(.*)", rc(box))


def spawn(
    box: Sandbox,
    *action: str,
    env: dict,
    sandbox: list | None = None,
    cwd: str = ROOT,
    hook: list | None = None,
) -> Result:
    runner = [f"{box.work}/install/process-wrapper", "--timeout=0"]
    if sandbox is not None:
        runner = [f"{box.work}/install/linux-sandbox", *sandbox, "--"]
    kept = {name: box.env[name] for name in ("PATH", "TMPDIR", "ASAN_OPTIONS")}
    via = ["env", "-i", *(f"{name}={text}" for name, text in (kept | env).items())]
    program = box.work / "ws/.ccshim/ccshim"
    program = program if program.exists() else program.with_name("status")
    command = [program, "--bazel-spawn", *(option(box) if hook is None else hook), *runner, *action]
    return box.run(command, via=via, cwd=cwd)


def value(box: Sandbox, *tool: str, **env: str) -> str:
    result = spawn(box, *tool, "-E", "-P", "v.c", env=CPP | keyed(box) | env)
    assert (result.exit, result.stderr) == (0, "")
    return result.stdout.strip()


def start_build(box: Sandbox) -> Result:
    return box.run([".ccshim/status", "build"], cwd="ws")


@pytest.mark.parametrize(
    "script",
    [
        'gcc "$@"',
        'exec env A=1 clang "$@"',
        'exec bash -c \'"$0" "$@"; exit\' /usr/bin/cc "$@"',
        'exec /usr/bin/python3 -c \'import os, sys; os.execvp("gcc", sys.argv[1:])\' gcc "$@"',
        "exec /usr/bin/python3 -c 'import os; os.system(\"gcc -E -P v.c\")'",
    ],
    ids=["sh", "env", "bash", "execvp", "system"],
)
def test_compiler_behind_a_script_goes_through_ccshim_once(box: Sandbox, script: str) -> None:
    box.write("ws/.ccshim.conf", defines(1))
    box.script(f"{ROOT}/wrappers/clang", script)
    init(box)
    assert value(box, "wrappers/clang") == "1"
    assert sum(box.counts().values()) == 1


def test_static_compiler(box: Sandbox) -> None:
    source = "#include <stdio.h>\nint main(int n, char **words) { puts(words[1]); }\n"
    box.write("echo.c", source)
    box.prepare(f"gcc -static echo.c -o {ROOT}/arm-none-eabi-gcc-12.2")
    box.script(f"{ROOT}/wrapper", 'exec ./arm-none-eabi-gcc-12.2 "$@"')
    init(box)
    assert [value(box, name) for name in ("./wrapper", "./arm-none-eabi-gcc-12.2")] == ["-E"] * 2
    assert sum(box.counts().values()) == 2


@pytest.mark.parametrize("name", ["gcc-ar", "clang-tidy", "ccache", "bcc"])
def test_other_programs_are_left_alone(box: Sandbox, name: str) -> None:
    shutil.copy("/bin/echo", box.work / ROOT / name)
    box.script(f"{ROOT}/wrapper", f'./{name} "$@"')
    init(box)
    assert value(box, "./wrapper") == value(box, f"./{name}") == "-P v.c"
    assert not box.counts()


def test_users_own_preload_reaches_the_compiler_alone(box: Sandbox) -> None:
    box.write("env.c", '#include <stdlib.h>\nint main(void) { return system("env"); }\n')
    box.prepare(f"gcc env.c -o {ROOT}/cc")
    box.script(f"{ROOT}/wrapper", './cc "$@"')
    init(box)
    variables = value(box, "./wrapper", LD_PRELOAD="libm.so.6").splitlines()
    assert "LD_PRELOAD=libm.so.6" in variables
    assert not [line for line in variables if "BAZEL" in line]
    assert sum(box.counts().values()) == 1


def test_tool_with_address_sanitizer_starts(box: Sandbox) -> None:
    box.write("tool.c", "int main(void) { return 0; }\n")
    box.prepare(f"gcc -fsanitize=address tool.c -o {ROOT}/tool")
    init(box)
    assert value(box, "./tool", ASAN_OPTIONS="detect_leaks=0") == ""


@pytest.mark.parametrize(
    ("env", "cwd"), [({}, ROOT), (CPP | {"TEST_SRCDIR": "x"}, ROOT), (CPP, "base/external/repo")]
)
def test_other_actions_tests_and_repository_rules_see_nothing(
    box: Sandbox, env: dict, cwd: str
) -> None:
    box.mkdir(cwd)
    init(box)
    printed = spawn(box, "/usr/bin/env", env=env, cwd=cwd).stdout
    assert "PATH=" in printed and "LD_PRELOAD" not in printed and "CCSHIM" not in printed


def test_genrule_that_uses_the_default_toolchain(box: Sandbox) -> None:
    box.mkdir(f"{ROOT}/external/rules_cc++cc_configure_extension+local_config_cc")
    init(box)
    assert spawn(box, "/bin/bash", "-c", "gcc -E -P v.c", env={}).stdout == "V\n"
    assert sum(box.counts().values()) == 1


def test_sandbox_may_write_only_what_exists_and_it_shows(box: Sandbox) -> None:
    def options(*given: str) -> list[str]:
        assert spawn(box, "gcc", "-E", "v.c", env=CPP, sandbox=["-t", *given]).exit == 0
        words = (box.root / "options").read_text().splitlines()
        (box.root / "options").unlink()
        return words[: words.index("-t")]

    cache = box.root / "my caché"
    init(box, CCSHIM_DIR=str(cache))
    assert options() == ["-w", str(cache)]
    assert options("-M", str(box.tmp), "-m", str(cache)) == options("-h", "/x") == []
    # As Bazel shows what lies in the /tmp that it hides.
    mounts = ["-M", str(cache), "-m", f"/own/{cache.name}", "-M", "/own", "-m", str(box.root)]
    assert options("-M", str(box.work), "-m", "/own/work", *mounts) == ["-w", str(cache)]
    shutil.rmtree(cache)
    assert options() == []


def test_nothing_in_the_options_is_one_users_or_checkouts(box: Sandbox) -> None:
    texts = []
    for root in ("ws", "far/it's 100% café"):
        box.write(f"{root}/MODULE.bazel", "")
        box.write(f"{root}/.ccshim.conf", defines(1, "source = lib/*\n"))
        init(box, cwd=root, CCSHIM_DIR=f"{box.work}/{root}-cache", CCSHIM_MAX_SIZE=f"{len(root)}G")
        lines = [line for line in rc(box, root).splitlines() if "--repo_env" not in line]
        inputs = (box.work / root).glob(".ccshim/toolchain-*/inputs/*")
        sizes = {path.name: path.stat().st_size for path in inputs if path.exists()}
        texts.append((lines, sizes, box.read(f"{root}/.ccshim/ccshim.conf")))
    assert texts[0] == texts[1]
    assert "BAZEL_CCSHIM_RULES" in rc(box) and str(box.root) not in rc(box)


@pytest.mark.parametrize(
    ("bazelrc", "flags", "added"),
    [
        ("build:team --remote_cache=unix:absent", [], set()),
        ("", ["--keep-keys"], set()),
        ("common --disk_cache ~/disk", [], {"--repo_env", "--modify_execution_info"}),
    ],
)
def test_what_changes_keys(box: Sandbox, bazelrc: str, flags: list, added: set) -> None:
    """--repo_env comes with the inputs of the default toolchain."""
    box.write("ws/.bazelrc", bazelrc)
    box.write(USER_FILE, "max_size = 1G\nmend = on\n")
    init(box, *flags)
    init(box)
    words = [line.split()[1] for line in rc(box).splitlines() if line.startswith("build")]
    names = {word.partition("=")[0] for word in words} - {"--sandbox_add_mount_pair"}
    assert names == {"--workspace_status_command", *added}


def test_wrappers_cannot_keep_keys(box: Sandbox) -> None:
    result = box.ccshim("bazel-init", "--wrappers", "--keep-keys", cwd="ws")
    assert result.exit == 1 and "needs the hook" in result.stderr
    assert not box.exists("ws/.ccshim")


def test_edit_fails_one_build_where_bazel_cannot_see_it(box: Sandbox) -> None:
    box.write("ws/.ccshim.conf", defines(1))
    init(box)
    assert (start_build(box).exit, value(box, "gcc")) == (0, "1")
    box.write("ws/.ccshim.conf", "max_size = 1G\n" + defines(1))
    assert (value(box, "gcc"), start_build(box).exit) == ("1", 0)

    envs, old = (CPP | keyed(box), {}), option(box)
    box.write("ws/.ccshim.conf", defines(2))
    results = [spawn(box, "gcc", "-E", "v.c", env=env) for env in envs] + [start_build(box)]
    results += [spawn(box, "gcc", "-E", "v.c", env=env, hook=old) for env in envs]
    assert [(r.exit, r.stdout, "build again" in r.stderr) for r in results] == [(1, "", True)] * 5
    assert (value(box, "gcc"), start_build(box).exit) == ("2", 0)
    assert spawn(box, "gcc", "-E", "-P", "v.c", env={}).stdout == "2\n"


def test_edit_is_an_input_of_the_default_toolchain(box: Sandbox) -> None:
    init(box)
    repository = "base/external/local_config_cc"
    box.mkdir(repository)
    box.symlink(f"{ROOT}/external", "../../external")
    assert spawn(box, "gcc", "--version", env={}, cwd=repository).exit == 0
    assert (start_build(box).exit, box.counts()) == (0, {})
    before = rc(box)
    path = box.write("ws/.ccshim.conf", defines(1))
    assert (value(box, tool("gcc")), start_build(box).exit, rc(box)) == ("1", 0, before)
    assert path in [p.resolve() for p in box.work.glob(f"{repository}/extra_tools/ccshim/*")]


def test_edit_reaches_actions_that_a_disk_cache_may_serve(box: Sandbox) -> None:
    box.write("ws/.bazelrc", "build --disk_cache=disk\n")
    init(box)
    box.write("ws/.ccshim.conf", defines(1))
    assert "build again" in start_build(box).stderr
    first = option(box)
    box.mkdir("base/external/local_config_cc")
    assert spawn(box, "gcc", "--version", env={}, cwd="base/external/local_config_cc").exit == 0
    assert start_build(box).exit == 0
    box.write("ws/.ccshim.conf", defines(2))
    assert start_build(box).exit == 0
    assert option(box) not in ([], first)


def test_rules_are_left_out_where_no_key_tells_of_them(box: Sandbox) -> None:
    box.write("ws/.bazelrc", "build:far --remote_executor=unix:absent\n")
    box.write("ws/.ccshim.conf", defines(1))
    init(box)
    assert "exec_properties" not in rc(box)
    assert (value(box, "gcc"), spawn(box, "gcc", "-E", "-P", "v.c", env={}).stdout) == ("1", "V\n")


def test_uninstalled_ccshim_takes_its_digest_along(box: Sandbox) -> None:
    program = Path(shutil.copy(box.program, box.work / "ccshim"))
    box.write("ws/.ccshim.conf", defines(1))
    box.succeed([program, "bazel-init", "--no-check", "ws"])
    program.unlink()
    old = option(box)
    results = [start_build(box), spawn(box, "gcc", "-E", "v.c", env={}, hook=old)]
    assert [(r.exit, r.stdout, "build again" in r.stderr) for r in results] == [(1, "", True)] * 2
    assert spawn(box, "echo", "fetched", env={}, cwd="base", hook=old).stdout == "fetched\n"
    assert spawn(box, "/bin/true", env={}, sandbox=["-t"], hook=old).exit == 0
    assert (keyed(box), option(box), start_build(box)) == ({}, [], Result(0, "", ""))

    shutil.copy(box.program, program)
    results = [spawn(box, "gcc", "-E", "v.c", env=CPP), start_build(box)]
    assert [(r.exit, r.stdout, "build again" in r.stderr) for r in results] == [(1, "", True)] * 2
    assert value(box, "gcc") == "1"


@pytest.mark.parametrize("record", [b"", None], ids=["damaged", "missing"])
def test_lost_record_leaves_the_rules_in_force_until_an_edit(
    box: Sandbox, record: bytes | None
) -> None:
    box.write("ws/.ccshim.conf", defines(1))
    init(box)
    path = box.work / "ws/.ccshim/record"
    path.unlink() if record is None else path.write_bytes(record)
    assert (start_build(box).exit, value(box, "gcc")) == (0, "1")
    box.write("ws/.ccshim.conf", defines(2))
    for result in (spawn(box, "gcc", "-E", "v.c", env=CPP | keyed(box)), start_build(box)):
        assert (result.exit, result.stdout) == (1, "") and "ccshim bazel-init" in result.stderr
    init(box)
    assert (start_build(box).exit, value(box, "gcc")) == (0, "2")


def test_options_are_as_private_as_the_rules_and_root_takes_neither(box: Sandbox) -> None:
    require_root()
    init(box)
    os.chown(box.work / "ws/.ccshim", NOBODY, NOBODY)
    box.write("ws/.ccshim.conf", defines(1))
    box.write("ws/.bazelrc", "build --remote_cache=unix:absent\n")
    start_build(box)
    for name in ("bazelrc", "record", "in-force.conf"):
        status = (box.work / "ws/.ccshim" / name).stat()
        assert (status.st_uid, status.st_mode & 0o777) == (NOBODY, 0o600)


@pytest.mark.parametrize("rules", ["", defines(1)], ids=["no rules", "rules"])
def test_sandbox_that_hides_ccshim(box: Sandbox, rules: str) -> None:
    box.write("ws/.ccshim.conf", rules)
    init(box)
    hides = ["-e", str(box.work / "ws"), "-t"]
    result = spawn(box, "gcc", "-E", "-P", "v.c", env=CPP | keyed(box), sandbox=hides)
    assert (result.exit, result.stdout) == ((1, "") if rules else (0, "V\n"))
    assert ("cannot be applied" in result.stderr) == bool(rules)
    assert spawn(box, "echo", "other", env=keyed(box), sandbox=hides).stdout == "other\n"


def test_no_digest_where_workers_run_the_actions(box: Sandbox) -> None:
    lines = "build --remote_executor=unix:absent\nbuild:here --remote_executor=\n"
    box.write("ws/.bazelrc", lines)
    box.write("ws/.ccshim.conf", defines(1))
    init(box)
    given = re.findall(r"(\S+) --action_env=BAZEL_CCSHIM_RULES(=?)", rc(box))
    assert given == [("build", ""), ("build:here", "=")]


@pytest.mark.parametrize(
    ("env", "bazelrc", "named"),
    [
        ({}, "", None),
        ({"PATH": "/absent"}, "", None),
        ({}, "build --repo_env=CC=clang\n", None),
        ({"CC": "clang"}, "", "clang"),
        ({"CCSHIM_CC": "clang"}, "build --repo_env=CC=gcc\n", "clang"),
        ({}, "build --repo_env=CC='ccshim gcc'\n", "gcc"),
    ],
)
def test_compiler_is_left_to_bazel(box: Sandbox, env: dict, bazelrc: str, named: str) -> None:
    box.write("ws/.bazelrc", bazelrc)
    init(box, **env)
    given = [line.partition("=CC=")[2] for line in rc(box).splitlines() if "=CC=" in line]
    assert given == ([tool(named)] if named else [])


def test_undo_after_both_ways(box: Sandbox) -> None:
    original = snapshot(box.work / "ws")
    for flags in ([], ["--wrappers"], []):
        init(box, *flags)
        assert start_build(box).exit == 0
        assert ("agentpath" in rc(box), "/toolchain-" in rc(box)) == (not flags, bool(flags))
    box.write(USER_FILE, "max_size = 1G\n")
    assert value(box, "gcc") == "V"
    init(box, "--undo")
    assert snapshot(box.work / "ws") == original


def test_scanner_is_beside_a_wrapper(box: Sandbox) -> None:
    box.script("llvm/clang", f'exec {tool("clang")} -w "$@"')
    box.script("llvm/clang-scan-deps", "echo scanned")
    init(box, "--wrappers", CC=f"{box.work}/llvm/clang")
    (wrapper,) = (line.partition("=CC=")[2] for line in rc(box).splitlines() if "=CC=" in line)
    assert box.succeed([Path(wrapper).with_name("clang-scan-deps")]).strip() == "scanned"


@pytest.mark.parametrize(
    ("bazel", "said", "grade"),
    [
        ("echo 'ERROR: no rules_cc' >&2; exit 1", "Not checked: ", "note"),
        ("exit 0", "Not checked: ", "note"),
        ("gcc -c .ccshim/check/check.cc", "NOT WORKING: ", "PROBLEM"),
        (f"cd ../{ROOT} && $SPAWN gcc -c .ccshim/check/check.cc", "Checked: ", "ok"),
    ],
    ids=["error", "silence", "bypassed", "reached"],
)
def test_only_what_was_seen_is_claimed(box: Sandbox, bazel: str, said: str, grade: str) -> None:
    box.script("bin/bazel", bazel)
    runner = f"{box.work}/ws/.ccshim/ccshim --bazel-spawn {box.work}/install/process-wrapper --x"
    env = box.path_with("bin") | {"SPAWN": runner}
    printed = box.succeed([box.program, "bazel-init"], cwd="ws", env=env)
    assert printed.splitlines()[-1].startswith(said)
    assert ("goes through ccshim" in printed) == (grade == "ok")
    assert not box.exists("ws/.ccshim/check")
    lines = box.ccshim("doctor", cwd="ws", env=env).stdout.splitlines()
    assert [line.split()[0] for line in lines if line.split()[1:2] == ["bazel"]] == [grade]


def test_interrupted_check_leaves_no_package(box: Sandbox) -> None:
    box.script("bin/bazel", "kill $PPID; exec sleep 600")
    result = box.ccshim("bazel-init", cwd="ws", env=box.path_with("bin"), timeout=120)
    assert result.exit != 0 and "hecked" not in result.stdout
    assert box.exists("ws/.ccshim/bazelrc") and not box.exists("ws/.ccshim/check")


def test_script_keeps_its_pwd_and_only_the_compiler_gets_bazels(box: Sandbox) -> None:
    script = 'top=$PWD; gcc -g "$@" && cd / && gcc -g -c "$top/e.c" -o "$top/moved.o"'
    box.script(f"{ROOT}/wrapper", script)
    box.write(f"{ROOT}/e.c", "int e;\n")
    init(box)
    result = spawn(box, "./wrapper", "-c", "e.c", "-o", "e.o", env={}, sandbox=["-t"])
    assert (result.exit, result.stderr) == (0, "")
    objects = [(box.work / ROOT / name).read_bytes() for name in ("e.o", "moved.o")]
    assert [b"/proc/self/cwd" in data for data in objects] == [True, False]


@pytest.mark.parametrize("preload", ["libm.so.6 $LD_PRELOAD", "$LD_PRELOAD libm.so.6"])
def test_scripts_own_preload_reaches_the_compiler(box: Sandbox, preload: str) -> None:
    shutil.copy("/usr/bin/printenv", box.work / ROOT / "cc")
    box.script(f"{ROOT}/wrapper", f'LD_PRELOAD="{preload}" ./cc LD_PRELOAD')
    init(box)
    assert value(box, "./wrapper") == "libm.so.6"


@pytest.mark.parametrize("tool_name", ["./protoc-gen-cc", "./wrapper"])
def test_input_status_and_signal_pass_through(box: Sandbox, tool_name: str) -> None:
    shutil.copy("/bin/dash", box.work / ROOT / "protoc-gen-cc")
    box.script(f"{ROOT}/wrapper", 'exec ./protoc-gen-cc "$@"')
    box.script("install/process-wrapper", 'shift; echo typed | "$@" 2>&1; echo $?')
    init(box)
    for end, status in (("exit 7", "7"), ("kill -USR1 $$", "138")):
        for _ in range(2):
            printed = spawn(box, tool_name, "-c", f"cat; {end}", env=CPP).stdout.split()
            assert (printed[0], printed[-1]) == ("typed", status)


def test_removing_build_products_spares_the_hook(box: Sandbox) -> None:
    """Bazel's server would not start without it."""
    init(box)
    box.prepare("find ws -name '*.so' -delete")
    assert box.exists("ws/" + rc(box).partition("-agentpath:")[2].split()[0])
