"""Writing, listing and turning off rules, and what they mean for the cache."""

import re

import pytest

from support.rules import configure, explain, fired, mend, note_after, own_lines, rejected
from support.sandbox import Sandbox
from support.sources import BROKEN, PLAIN, USES_V, WARNS

VENDOR_RULE = """\
[rule quiet-vendor-code]
compiler = gcc
step = compile
source = third_party/*
drop = -Werror -Wall
why = Vendored code does not build cleanly with new compilers
"""
FOR_ARM64 = "clang --target=aarch64-linux-gnu -march=haswell -c a.c"
MALFORMED = [
    "add = -DA # why",
    "drop = -Werror ;why",
    "colour = red",
    "compiler = msvc",
    "version = >=twelve",
    "arch = pdp11",
    "cross = perhaps",
    "step = assemble",
    "failure = boredom",
    "lossy = perhaps",
    "replace = -O3",
    "replace = => -O2",
    "replace = -O3 => -O*",
]


@pytest.fixture(autouse=True)
def source(box: Sandbox) -> None:
    box.write("a.c", PLAIN)


def test_a_rule_mends_only_the_sources_that_it_names(box: Sandbox) -> None:
    box.write(".ccshim.conf", VENDOR_RULE)
    box.write("third_party/old.c", WARNS)
    box.write("own.c", WARNS)
    rejected(box, "gcc -Wall -Werror -c third_party/old.c")
    mend(box, "gcc -Wall -Werror -c third_party/old.c")
    box.same_as_bare("gcc -Wall -Werror -c own.c", fails=True)


def test_rules_of_all_settings_files_apply(box: Sandbox) -> None:
    box.write(box.home / ".config/ccshim/ccshim.conf", "[rule user]\nadd = -DUSER\n")
    box.write(".ccshim.conf", "[rule project]\nadd = -DPROJECT\n")
    configure(box, "[rule named]\nadd = -DNAMED\n")
    assert sorted(fired(box, "gcc -c a.c")) == ["named", "project", "user"]


def test_mending_is_counted_and_logged_on_misses_and_hits(box: Sandbox, observer: str) -> None:
    box.start_log()
    for _ in range(2):
        mend(box, FOR_ARM64)
    box.compile("gcc -c a.c")
    names = fired(box, FOR_ARM64)
    calls = [(call["outcome"], call.get("rules", [])) for call in box.log()]
    assert calls == [("miss", names), ("hit", names), ("miss", [])]
    assert (box.counts(), box.stats()["mended"]) == ({"hit": 1, "miss": 2}, 2)


@pytest.mark.parametrize("setting", ["CCSHIM_CACHE=off", "CCSHIM_DIR=a.c/cache"])
def test_mending_needs_no_cache(box: Sandbox, setting: str) -> None:
    name, _, value = setting.partition("=")
    box.compile(FOR_ARM64, env={name: value})
    assert box.exists("a.o")


def test_a_changed_rule_never_gets_the_old_result(box: Sandbox, observer: str) -> None:
    box.write("a.c", USES_V)
    for value in (1, 2, 1):
        configure(box, f"[rule value]\nadd = -DV={value}\n")
        box.same_as_bare(f"gcc -c a.c -DV={value}", call=box.launched("gcc -c a.c"))
    assert box.counts() == {"hit": 1, "miss": 2}
    configure(box, "")
    box.same_as_bare("gcc -c a.c", fails=True)


def test_an_edit_that_keeps_the_files_size_and_time_is_seen(box: Sandbox) -> None:
    box.write("a.c", USES_V)
    for value in (1, 2):
        box.write(".ccshim.conf", f"[rule value]\nadd = -DV={value}\n", mtime=1_500_000_000)
        box.same_as_bare(f"gcc -c a.c -DV={value}", call=box.launched("gcc -c a.c"))


def test_an_unrelated_rule_keeps_the_hit(box: Sandbox) -> None:
    box.warm("gcc -c a.c")
    configure(box, VENDOR_RULE)
    assert box.outcome("gcc -c a.c") == "hit"


def test_a_rule_can_choose_another_compiler(box: Sandbox) -> None:
    box.warm("gcc -c a.c")
    configure(box, "[rule prefer-clang]\ncompiler = gcc\nsource = a.c\nuse = clang\n")
    box.same_as_bare("clang -c a.c", call=box.launched("gcc -c a.c"))


def test_a_note_follows_only_the_failure_that_it_names(box: Sandbox) -> None:
    configure(box, "[rule hint]\nfailure = error\nmessage = gen.h\nnote = Run make headers first\n")
    box.write("needy.c", '#include "gen.h"\n')
    box.write("broken.c", BROKEN)
    for _ in range(2):
        assert note_after(box, "gcc -c needy.c") == "ccshim: note: Run make headers first"
    box.same_as_bare("gcc -c broken.c", fails=True)
    box.same_as_bare("gcc -c a.c")


def test_mend_off_turns_every_rule_off(box: Sandbox) -> None:
    configure(box, "[rule value]\nadd = -O2\n")
    mend(box, FOR_ARM64)
    box.remove("a.o")
    box.env["CCSHIM_MEND"] = "off"
    box.same_as_bare(FOR_ARM64, fails=True)
    box.same_as_bare("gcc -c a.c")
    box.same_as_bare("gcc -mfpu=neon -c a.c", fails=True)


def test_a_rule_is_turned_off_by_name(box: Sandbox) -> None:
    command = f"{FOR_ARM64} -pass-exit-codes"
    mend(box, command)
    names = fired(box, FOR_ARM64)
    configure(box, f"disable_rules = own {' '.join(names)}\n[rule own]\nadd = -O2\n")
    remaining = fired(box, command)
    assert remaining and not {"own", *names} & set(remaining)
    box.same_as_bare(FOR_ARM64, call=box.launched(command), fails=True)


def test_rules_lists_built_in_and_own_rules(box: Sandbox) -> None:
    configure(box, VENDOR_RULE)
    listing = box.succeed([box.program, "rules"])
    assert all(name in listing for name in ["quiet-vendor-code", *fired(box, FOR_ARM64)])


def test_explain_shows_rules_reasons_and_both_commands(box: Sandbox) -> None:
    path = configure(box, VENDOR_RULE)
    box.write("third_party/old.c", WARNS)
    command = "gcc -Werror -c third_party/old.c"
    with box.watch(clean=False) as changes:
        told = explain(box, command)
        text = box.succeed([box.program, "explain", *command.split()])
    assert not changes and not box.counts()

    (rule,) = told["rules"]
    assert rule["name"] == "quiet-vendor-code" and str(path) in rule["origin"]
    assert rule["why"] == "Vendored code does not build cleanly with new compilers"
    assert told["before"][1:] == ["-Werror", "-c", "third_party/old.c"]
    assert told["after"][1:] == ["-c", "third_party/old.c"]
    assert [argv[1:] for argv in told["commands"]] == [told["after"][1:]]
    assert "linux" in str(told["target"]) and "gcc" in str(told["compiler"])
    for part in (rule["name"], rule["why"], command, "gcc -c third_party/old.c"):
        assert part in text


def test_the_compiler_is_probed_once(box: Sandbox) -> None:
    calls = box.root / "calls"
    box.script("cc", f'echo "$*" >>{calls}\nexec clang --target=aarch64-linux-gnu "$@"')
    explain(box, "./cc -march=haswell -c a.c")
    first = calls.read_text()
    assert "a.c" not in first
    assert fired(box, "./cc -mavx2 -O2 -c b.c")
    assert calls.read_text() == first


@pytest.mark.parametrize("line", MALFORMED)
def test_a_malformed_rule_is_reported_and_ignored(box: Sandbox, line: str) -> None:
    path = configure(box, f"[rule good]\nadd = -DV=1\n\n[rule bad]\nadd = -fbad\n{line}\n")
    location = f"ccshim: {path}:6: "
    for arguments in (["rules"], ["explain", "gcc", "-c", "a.c"]):
        result = box.ccshim(*arguments)
        assert result.exit == 1 and result.stderr.startswith(location), result.stderr

    box.write("a.c", USES_V)
    for _ in range(2):
        result = box.run(box.launched("gcc -c a.c"))
        assert result.exit == 0, result.stderr
        assert [text.startswith(location) for text in own_lines(result)] == [True]


@pytest.mark.parametrize(
    "text", ["[rule idle]\ncompiler = gcc\n", "[rule]\nadd = -g\n", "[rule r]\ndrop =\n"]
)
def test_an_incomplete_rule_is_reported(box: Sandbox, text: str) -> None:
    path = configure(box, text)
    result = box.ccshim("rules")
    assert result.exit == 1
    assert re.match(rf"ccshim: {re.escape(str(path))}:[12]: ", result.stderr), result.stderr


def test_replacements_that_multiply_are_given_up(box: Sandbox) -> None:
    configure(box, "[rule runaway]\n" + "replace = -D* => -D*1 -D*2\n" * 60)
    box.write("a.c", USES_V)
    result = box.run(box.launched("gcc -DV=1 -c a.c"))
    assert result.exit == 0 and "rule runaway: its replacements multiply" in result.stderr
    assert box.stats()["mended"] == 0


def test_a_long_list_of_flags_is_read_whole(box: Sandbox) -> None:
    flags = [f"-fno-such-flag-{number}" for number in range(40)]
    configure(box, f"[rule many]\ndrop = {' '.join(flags)}\n")
    mend(box, f"gcc {flags[0]} {flags[-1]} -c a.c")
