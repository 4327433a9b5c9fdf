"""Where settings come from, how they are written, and what they do."""

import os
import random
import re
from pathlib import Path
from typing import Any

import pytest

from support.machine import CCSHIM, NOBODY, with_mounts
from support.sandbox import Sandbox
from support.sources import PLAIN

COMMAND = "gcc -c a.c"


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("a.c", PLAIN)


def setting(box: Sandbox, name: str, **options: Any) -> str:
    """The line that `ccshim config` prints for a setting."""
    listing = box.succeed([box.program, "config"], **options)
    lines = [line for line in listing.splitlines() if re.match(rf"\s*{name}\b", line)]
    assert len(lines) == 1, listing
    return lines[0]


def use_file(box: Sandbox, content: str) -> Path:
    path = box.write(box.root / "my.conf", content)
    box.env["CCSHIM_CONFIG"] = str(path)
    return path


def test_defaults(box: Sandbox) -> None:
    defaults = {"max_size": "10G", "cache": "on", "observer": "auto", "relocate": "off"}
    for name, value in defaults.items():
        assert re.search(rf"\b{value}\b.*default", setting(box, name))
    for name in ("dir", "cc", "cxx", "log"):
        assert setting(box, name)


def test_each_place_overrides_the_ones_after_it(box: Sandbox) -> None:
    box.symlink("bin/ccshim", CCSHIM)
    box.program = box.work / "bin/ccshim"
    box.mkdir("project/deep/er")
    files = [
        use_file(box, ""),
        box.work / "bin/ccshim.conf",
        box.work / "project/.ccshim.conf",
        box.home / ".config/ccshim/ccshim.conf",
    ]
    for rank, path in enumerate(files):
        box.write(path, f"cc = compiler-{rank}\n")
    line = setting(box, "cc", cwd="project/deep/er", env={"CCSHIM_CC": "from-environment"})
    assert re.search("from-environment.*(CCSHIM_CC|environment)", line)
    for rank, path in enumerate(files):
        line = setting(box, "cc", cwd="project/deep/er")
        assert f"compiler-{rank}" in line
        assert str(path) in line
        path.write_text("max_size = 1G\n")


def test_system_file_comes_last(box: Sandbox) -> None:
    system = box.write(box.root / "etc/ccshim.conf", "cc = system-cc\ncxx = system-cxx\n")
    box.write(box.home / ".config/ccshim/ccshim.conf", "cc = user-cc\n")
    via = with_mounts(f"mount --bind {system.parent} /etc")
    assert "user-cc" in setting(box, "cc", via=via)
    assert re.search("system-cxx.*/etc/ccshim.conf", setting(box, "cxx", via=via))


def test_file_beside_a_link_found_on_path(box: Sandbox) -> None:
    """This is the only place that a Bazel action, which has no HOME, can get settings from."""
    del box.env["HOME"], box.env["CCSHIM_DIR"]
    box.symlink("bin/ccshim-cc", CCSHIM)
    box.write("bin/ccshim.conf", f"dir = {box.cache}\ncc = clang\n")
    path = box.path_with("bin")["PATH"]
    for _ in range(2):
        box.same_as_bare("clang -c a.c", call=["env", f"PATH={path}", "ccshim-cc", "-c", "a.c"])
    assert box.counts(env={"CCSHIM_DIR": str(box.cache)}) == {"miss": 1, "hit": 1}


def test_only_the_nearest_project_file_counts(box: Sandbox) -> None:
    box.write(".ccshim.conf", "cc = outer\ncxx = outer\n")
    box.write("sub/.ccshim.conf", "cc = inner\n")
    assert "inner" in setting(box, "cc", cwd="sub")
    assert "outer" not in setting(box, "cxx", cwd="sub")


@pytest.mark.parametrize(("owner", "trusted"), [(NOBODY, True), (0, True), (NOBODY - 1, False)])
def test_project_file_must_be_the_users_or_roots(box: Sandbox, owner: int, trusted: bool) -> None:
    path = box.write(".ccshim.conf", "cc = from-project\n")
    box.become(NOBODY)
    os.chown(path, owner, owner)
    assert ("from-project" in setting(box, "cc")) == trusted


def test_xdg_folders(box: Sandbox) -> None:
    del box.env["CCSHIM_DIR"]
    box.warm(COMMAND)
    assert (box.home / ".cache/ccshim/v1/data.mdb").is_file()
    box.env |= {"XDG_CACHE_HOME": f"{box.root}/caches", "XDG_CONFIG_HOME": f"{box.root}/configs"}
    box.warm(COMMAND)
    assert (box.root / "caches/ccshim/v1/data.mdb").is_file()
    box.write(box.root / "configs/ccshim/ccshim.conf", "cc = from-xdg\n")
    assert "from-xdg" in setting(box, "cc")


@pytest.mark.parametrize(
    ("template", "name"),
    [
        ("dir = {}\r\ncache = on\r\n", "crlf"),
        ("\ufeffdir = {}\n", "bom"),
        ("\n# note\n; note\n\n  \tdir\t=   {}  \t\n", "padded"),
        ("cache = on\n  dir = {}\n", "indented"),
        ("dir={}", "no-newline"),
        ("\u00a0dir\u00a0=\u00a0{}\u00a0\n", "voilà"),
        ('dir = "{}"\n', "with spaces ; and # marks = é $5"),
        ("dir = {}\n", "with spaces ; and # marks = é $5"),
        ("dir = {}\n", "/".join(["long" * 30] * 5)),
    ],
    ids=["crlf", "bom", "padded", "indented", "no-newline", "nbsp", "quoted", "marks", "long-line"],
)
def test_file_syntax(box: Sandbox, template: str, name: str) -> None:
    del box.env["CCSHIM_DIR"]
    use_file(box, template.format(box.root / name))
    box.warm(COMMAND)
    assert (box.root / name / "v1/data.mdb").is_file()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("key_env = A ; B is not needed", "comment"),
        ("fallback = clang #gcc", "comment"),
        ("max_size = 1G # plenty", "comment"),
        ("log = $HOME/calls.jsonl", "variable"),
        ("log = ~someone/calls.jsonl", "variable"),
        ("cc = ${TOOLS}/gcc", "variable"),
        ("key_env = $A", "plain names"),
        ("key_env = A\u00a0B", "plain names"),
        ("key_env = A:B", "plain names"),
        ("key_env = [A, B]", "plain names"),
        ("key_env = MY_*_FLAGS", "plain names"),
        ("key_env = A \\", "plain names"),
        ("disable_rules = \u201ca\u201d \u201cb\u201d", "plain names"),
        ("trusted_remotes = *.example.test", "addresses"),
        ("fallback = clang -O1", "no flags"),
        ("fallback = clang \u2013O1", "no flags"),
        ("fallback = clang;gcc", "no flags"),
        ('fallback = ["clang", "gcc"]', "compilers"),
        ("fallback = on", "compilers"),
        ("fallback = $CC", "compilers"),
        ('fallback = "clang gcc', "closing quote"),
        ('log = "calls.jsonl" # mine', "nothing after"),
        ("log = \u201ccalls.jsonl", "quotes around all"),
        ("log := calls.jsonl", "single ="),
        ("log = true", "a path"),
        ("dir = off", "a path"),
        ("remote = on", "address"),
        ("remote_header = a=1,b=2", "each line"),
        ("remote_default_exec_properties = Pool=big OSFamily=linux", "each line"),
        ("[rule a] add = -g", "section"),
    ],
)
def test_syntax_of_other_tools_is_not_taken_literally(box: Sandbox, line: str, cause: str) -> None:
    path = use_file(box, line)
    result = box.ccshim("config")
    assert result.exit == 1 and re.search(f"{path}:1: .*expected.*{cause}", result.stderr)
    assert str(path) not in result.stdout


def test_folder_that_exists_needs_no_quotes(box: Sandbox) -> None:
    use_file(box, "log = $x/calls.jsonl").with_name("$x").mkdir()
    assert "/$x/calls.jsonl" in setting(box, "log")


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("max_size = '5G'", "5G"),
        ("key_env = A, B,C\tD*", "A B C D*"),
        ('fallback = "my tools/clang"', '"my tools/clang"'),
        ("fallback = OFF", "off"),
        ("fallback = none", ""),
        ("memory = Auto", "auto"),
        ("log = off", ""),
        ("log = false", ""),
        ('fallback = "clang-16 gcc"', "clang-16 gcc"),
        ('fallback = "/bin/sh gcc"', "/bin/sh gcc"),
        ("fallback = 'gcc, /opt/cc'", "gcc /opt/cc"),
        ("fallback = clang-16, gcc,", "clang-16 gcc"),
        ("fallback = \u201cclang\u201316\u201d, \u2018gcc\u2019", "clang-16 gcc"),
        ('fallback = "off"', "off"),
        ("cache = read\u2011only", "read-only"),
        ("disable_rules = \u201cx86\u2013*, b\u201d", "x86-* b"),
        ("log = \u201c/a b\u201d", "/a b"),
        ("log = \u200b/a\u3000", "/a"),
        ("log = /a\rcache = on\n", "/a"),
        ('remote_default_exec_properties = Pool="a, b=c"', "Pool=a, b=c"),
        ("remote_default_exec_properties = env=A=1,B=2", "env=A=1,B=2"),
    ],
)
def test_other_spellings(box: Sandbox, line: str, value: str) -> None:
    del box.env["CCSHIM_FALLBACK"]
    use_file(box, line)
    name = line.split()[0]
    assert setting(box, name).rpartition("(")[0].strip() == f"{name} = {value}".strip()


def test_variable_is_read_as_a_files_value_is(box: Sandbox) -> None:
    """An env file of Docker's leaves the quotes on."""
    env = {"CCSHIM_LOG": '"/a b"', "CCSHIM_FALLBACK": '"clang, gcc"'}
    assert setting(box, "log", env=env).startswith("log = /a b ")
    assert setting(box, "fallback", env=env).startswith("fallback = clang gcc ")


@pytest.mark.parametrize("typed", ['"absent-cc tools/cc2 /none"', "absent-cc,~/cc2"])
def test_fallback_as_typed_is_used_after_a_crash(box: Sandbox, typed: str) -> None:
    del box.env["CCSHIM_FALLBACK"]
    use_file(box, f"fallback = {typed}\n")
    box.script("crashing", 'case "$*" in *a.c*) kill -SEGV $$ ;; esac; exec gcc "$@"')
    for path in (box.root / "tools/cc2", box.home / "cc2"):
        box.script(str(path), 'exec gcc "$@"')
    result = box.ccshim("./crashing", "-c", "a.c")
    assert (result.exit, box.exists("a.o")) == (0, True), result.stderr


@pytest.mark.parametrize(
    ("name", "meant"), [("CCSHIM_MAXSIZE", "CCSHIM_MAX_SIZE"), ("CCSHIM_DISABLE", "CCSHIM_CACHE")]
)
def test_misspelled_variable_is_reported_by_a_compile(box: Sandbox, name: str, meant: str) -> None:
    result = box.ccshim(*COMMAND.split(), env={name: "1", "CCSHIM_PROGRAM": "ccshim"})
    assert result.exit == 0
    assert result.stderr == f"ccshim: {name} is no setting, and is ignored; did you mean {meant}?\n"


@pytest.mark.parametrize("name", ["max-size", "max_sise", "export CCSHIM_MAX_SIZE"])
def test_misspelled_name_gets_a_suggestion(box: Sandbox, name: str) -> None:
    use_file(box, f"{name} = 1G\n")
    assert f'"{name}"; did you mean max_size?' in box.ccshim("config").stderr


def test_doctor_names_a_line_that_a_later_one_replaces(box: Sandbox) -> None:
    use_file(box, "key_env = A\nkey_env = B\n")
    assert "my.conf:1 has no effect, since line 2" in box.ccshim("doctor").stdout


@pytest.mark.parametrize("token", ["U0VDUkVU", "opensesame"])
@pytest.mark.parametrize(
    "text",
    [
        "remote_header = authorization=Basic\n  {}==",
        "remote_header = authorization=Basic abc\n{}=",
        "remote_header = authorization=Basic\n{}:x",
        "remote_header = key=abc\n[{}]\ncache = on",
        "remote_header = {}==",
        "remote_header = Bearer {}",
        "remote_header authorization Basic {}==",
        "remote-header = key=a\n{}==",
        "[rule r]\nadd = -g\nremote_header = key=a\n{}==",
        "[rule r]\nadd = -g\nremote_header Basic {}==",
        "remote = grpcs://a.test --remote_header=key={}",
        "remote = https://a.test/cache?token={}",
        "remote = https://me:{}/x@a.test",
        "remote = s3://me:{}@bucket",
        "trusted_remotes = https://me:{}@a.test",
        "log = calls remote_header = key={}",
        "max_size = 1G key={}",
        "trusted_remotes = grpcs://me:{}@a.test",
        "tls_client_key = -----BEGIN PRIVATE KEY----- {}",
        "credential_helper = helper --token {}",
    ],
)
def test_mistyped_secret_is_reported_and_not_echoed(box: Sandbox, text: str, token: str) -> None:
    path = use_file(box, text.format(token))
    for command in (COMMAND, "config", f"explain {COMMAND}"):
        result = box.ccshim(*command.split())
        assert str(path) in result.stderr
        assert token not in result.stdout + result.stderr


@pytest.mark.parametrize("value", ["key=Basic\nU0VDUkVU==", "U0VDUkVU=", "U0VDUkVU=x"])
def test_mistyped_secret_in_a_variable_is_not_echoed(box: Sandbox, value: str) -> None:
    result = box.ccshim("config", env={"CCSHIM_REMOTE_HEADER": value})
    assert "CCSHIM_REMOTE_HEADER" in result.stdout + result.stderr
    assert "U0VDUkVU" not in result.stdout + result.stderr


MINE, OTHER = "remote = grpcs://mine.test:443\n", "remote = grpcs://other.test\n"
KEYS = "remote_header = mine=1\ncredential_helper = /h\n"
KEYS += "tls_client_certificate = /c\ntls_client_key = /k\n"


@pytest.mark.parametrize(
    ("variable", "named", "project", "user", "sent"),
    [
        ("other.test", "", "", MINE + KEYS, False),
        ("grpc://mine.test:443", "", "", MINE + KEYS, False),
        ("", OTHER, "", MINE + KEYS, False),
        ("other.test", "", OTHER, MINE + KEYS, False),
        ("other.test", MINE + KEYS, "", OTHER, False),
        ("other.test", "", MINE + "remote_header = mine=1", "", False),
        ("other.test", "", "", "remote = ftp://mine.test\n" + KEYS, False),
        ("other.test", "", "", "remote_cache = mine.test\n" + KEYS, False),
        ("", "", OTHER, KEYS, False),
        ("", "", "tls_certificate = /ca", MINE + KEYS, False),
        ("MINE.test/", "", "", MINE + KEYS, True),
        ("other.test", "", "", MINE + KEYS + "trusted_remotes = grpcs://other.test:443", True),
        ("other.test", "", "", KEYS, True),
        ("", KEYS, "", OTHER, True),
        ("", "", MINE, MINE + KEYS, True),
        ("mine.test", OTHER + "remote_header = other=1", "", MINE + KEYS, True),
    ],
)
def test_credentials_are_for_the_server_of_their_place(
    box: Sandbox, variable: str, named: str, project: str, user: str, *, sent: bool
) -> None:
    use_file(box, named)
    box.write(".ccshim.conf", project)
    box.write(box.home / ".config/ccshim/ccshim.conf", user)
    result = box.ccshim("config", env={"CCSHIM_REMOTE": variable})
    kept = re.findall(r"= (mine=<hidden>|/h|/c|/k) ", result.stdout)
    assert len(kept) == 4 * sent
    assert ("are not sent" in result.stderr) != sent


@pytest.mark.parametrize("word", ["none", "off"])
def test_environment_can_cancel_a_projects_remote(box: Sandbox, word: str) -> None:
    box.write(".ccshim.conf", f"remote = unix:{box.root}/server\n")
    assert setting(box, "remote =.*", env={"CCSHIM_REMOTE": word}).split()[2] == "(environment,"


def test_every_bad_line_is_reported_and_costs_its_rule(box: Sandbox) -> None:
    text = "oops\n[rule wide]\nadd = -DWIDE\nsource vendor/*\n[rule open\nadd = -DOPEN\n"
    use_file(box, text + "[rule sound]\nadd = -DSOUND\n")
    box.write("a.c", "WIDE OPEN SOUND\n")
    result = box.ccshim("gcc", "-E", "-P", "a.c")
    assert result.stdout == "WIDE OPEN 1\n"
    assert re.findall(r"my\.conf:(\d+)", result.stderr) == ["1", "4", "5"]


@pytest.mark.parametrize("size", ["123456789", "900000K", "500M", "5G", "1T"])
def test_sizes(box: Sandbox, size: str) -> None:
    box.env["CCSHIM_MAX_SIZE"] = size
    box.warm(COMMAND)


BAD_VALUES = [
    ("max_size", "lots"),
    ("max_size", "-1G"),
    ("max_size", "5X"),
    ("max_size", "99999999999999999999"),
    ("max_size", "99999999999T"),
    ("cache", "maybe"),
    ("observer", "strace"),
    ("relocate", "sideways"),
]


def assert_reported(box: Sandbox, place: str) -> None:
    """Commands fail; a compile warns, ignores the value and is cached."""
    for command in ("config", "stats"):
        result = box.ccshim(command)
        assert result.exit > 0
        assert re.search(f"^ccshim: .*{re.escape(place)}", result.stderr), result.stderr
    for _ in range(2):
        box.remove("a.o")
        result = box.run(box.launched(COMMAND))
        assert (result.exit, result.stderr.count(place)) == (0, 1)
        assert box.exists("a.o")


@pytest.mark.parametrize(
    "line",
    [*(f"{name} = {value}" for name, value in BAD_VALUES), "max_sise = 1G", "no equals sign"],
)
def test_bad_line_is_reported_with_its_place(box: Sandbox, line: str) -> None:
    del box.env["CCSHIM_DIR"]
    path = use_file(box, f"# note\n\n{line}\ndir = {box.cache}\n")
    assert_reported(box, f"{path}:3:")
    use_file(box, f"dir = {box.cache}\n")
    assert box.counts() == {"miss": 1, "hit": 1}


@pytest.mark.parametrize(("name", "value"), BAD_VALUES)
def test_bad_variable_is_reported_by_name(box: Sandbox, name: str, value: str) -> None:
    variable = f"CCSHIM_{name.upper()}"
    box.env[variable] = value
    assert_reported(box, variable)


def test_named_file_that_is_missing_is_reported(box: Sandbox) -> None:
    box.env["CCSHIM_CONFIG"] = f"{box.root}/absent.conf"
    assert_reported(box, "absent.conf")


@pytest.mark.parametrize("kind", ["noise", "pipe", "folder"])
def test_project_file_that_is_not_text_does_not_stop_a_compile(box: Sandbox, kind: str) -> None:
    path = box.work / ".ccshim.conf"
    if kind == "noise":
        path.write_bytes(random.Random(1).randbytes(20_000))
    else:
        (os.mkfifo if kind == "pipe" else os.mkdir)(path)
    box.compile(COMMAND, timeout=10)
    assert box.exists("a.o")


def test_cache_off_neither_reads_nor_writes(box: Sandbox) -> None:
    off = {"CCSHIM_CACHE": "off"}
    box.same_as_bare(COMMAND, env=off)
    assert box.outcome(COMMAND) == "miss"
    box.same_as_bare(COMMAND, env=off)
    assert "hit" not in box.counts()


def test_cache_read_only_reads_and_does_not_write(box: Sandbox) -> None:
    read_only = {"CCSHIM_CACHE": "read-only"}
    box.start_log()
    for env in (read_only, read_only, {}, read_only):
        box.same_as_bare(COMMAND, env=env)
    assert [entry["outcome"] == "hit" for entry in box.log()] == [False, False, False, True]


def test_cache_refresh_writes_and_does_not_read(box: Sandbox) -> None:
    for _ in range(2):
        assert box.outcome(COMMAND, env={"CCSHIM_CACHE": "refresh"}) == "miss"
    assert box.outcome(COMMAND) == "hit"


def test_rest_of_a_header_that_is_commented_out_is_not_shown(box: Sandbox) -> None:
    box.write(".ccshim.conf", "# remote_header = authorization=Basic\nSECRETabc==\n")
    result = box.ccshim("config")
    assert result.exit == 1 and "SECRET" not in result.stdout + result.stderr


def test_remote_below_a_rule_withholds_the_files_header(box: Sandbox) -> None:
    text = "remote_header = key=SECRET\n[rule a]\ndrop = -Werror\nremote = grpc://127.0.0.1:1\n"
    path = box.write(box.home / ".config/ccshim/ccshim.conf", text)
    listing = box.ccshim("config", env={"CCSHIM_REMOTE": "grpc://127.0.0.1:2"}).stdout
    assert f"{path}:1" not in listing
