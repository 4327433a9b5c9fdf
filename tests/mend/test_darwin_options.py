"""The rest of the GNU linkers' options on Darwin, from their own lists; and -no_uuid."""

import re

import pytest

from mend.darwin import Darwin
from mend.option_lists import LONG
from support.machine import tool
from support.rules import fired, mend, rejected
from support.sandbox import Sandbox

LOCAL = "static int hidden(int x) { return x; }\nint shown(int x) { return hidden(x); }\n"


@pytest.mark.parametrize("flag", ["--strip-all", "--discard-all"])
def test_local_symbols_are_stripped(box: Sandbox, darwin: Darwin, flag: str) -> None:
    darwin.object("local", LOCAL)
    mend(box, f"{darwin.ld} -shared local.o -Wl,{flag} -o a.dylib")
    assert darwin.defined("a.dylib") & {"_hidden", "_shown"} == {"_shown"}


@pytest.mark.parametrize("flag", ["-z,undefs", "--unresolved-symbols,ignore-all"])
def test_symbols_are_left_to_the_loader(box: Sandbox, darwin: Darwin, flag: str) -> None:
    darwin.object("plugin", "int host(void);\nint f(void) { return host(); }\n")
    mend(box, f"{darwin.ld} -shared plugin.o -Wl,{flag} -o a.dylib")
    assert box.run(box.launched(f"{darwin.ld} -shared plugin.o -Wl,{flag},-z,defs")).exit


def test_a_required_symbol_is_loaded(box: Sandbox, darwin: Darwin) -> None:
    darwin.archive("libone.a", "one")
    mend(box, f"{darwin.ld} main.o libone.a -Wl,--require-defined=one -o app")
    assert "_one" in darwin.defined("app")
    assert box.run(box.launched(f"{darwin.ld} main.o -Wl,--require-defined=one")).exit


def test_warnings_are_fatal(box: Sandbox, darwin: Darwin) -> None:
    link = f"{darwin.ld} main.o -o app -Wl,--fatal-warnings"
    mend(box, f"{link},-z,now")
    warns = "-Wl,-L/no/such/folder"
    assert box.run(box.launched(f"{link} {warns}")).exit
    assert not box.run(box.launched(f"{link},--no-fatal-warnings {warns}")).exit


def test_a_library_of_that_name_is_linked(box: Sandbox, mac: Darwin) -> None:
    link = f"{mac.ld} main.o -L. -latomic -o app"
    mend(box, link)
    mac.dylib("atomic")
    box.compile(link)
    assert mac.libraries("app") == ["libatomic.dylib"]


def test_a_framework_that_is_there_is_linked(box: Sandbox, mac: Darwin) -> None:
    mac.dylib("AGL")
    box.mkdir("old/AGL.framework")
    box.prepare("cp libAGL.dylib old/AGL.framework/AGL")
    assert fired(box, f"{mac.ld} main.o -framework AGL")
    assert not fired(box, f"{mac.ld} main.o -F old -framework AGL")


def test_only_what_this_linker_rejects_is_dropped(box: Sandbox, darwin: Darwin) -> None:
    result = box.run(box.launched(f"{darwin.ld} main.o -Wl,--icf=all,--gdb-index -o app"))
    assert result.exit == 0 and "--gdb-index" in result.stderr
    assert ("--icf=all" in result.stderr) == (darwin.linker == "ld64")


@pytest.mark.parametrize("flag", ["-z,nodelete", "--defsym=a=main", "-z,stack-size=9", "-z,ibt"])
def test_options_with_a_meaning_stay(box: Sandbox, mac: Darwin, flag: str) -> None:
    assert not fired(box, f"{mac.ld} main.o -Wl,{flag}")


def test_a_program_gets_a_uuid_and_always_the_same(box: Sandbox, darwin: Darwin) -> None:
    box.prepare(f"{darwin.ld} main.o -o app")
    expected = box.read("app")
    mend(box, f"{darwin.ld} main.o -Wl,-no_uuid -o app")
    assert box.read("app") == expected
    assert "LC_UUID" in box.prepare("llvm-objdump --macho --private-headers app")
    assert not fired(box, f"{darwin.ld} -r main.o -Wl,-no_uuid -o all.o")
    assert not fired(box, f"{darwin.ld} main.o -Wl,-no_uuid -o conftest")


def gnu_options(box: Sandbox) -> list[str]:
    """Those that need no value."""
    text = "".join(box.succeed([tool(name), "--help"]) for name in ("ld", "ld.gold", "ld.lld-16"))
    names = re.findall(r"(?m)(?:^  |, )(--[A-Za-z][\w-]+|-z [\w-]+)(?=$|  |,|\[)", text)
    return sorted({"-Wl," + name.replace(" ", ",") for name in names})


@pytest.mark.parametrize("stride", [41, pytest.param(1, marks=LONG)])
def test_the_lists_of_the_gnu_linkers(box: Sandbox, darwin: Darwin, stride: int) -> None:
    mended = 0
    for flag in gnu_options(box)[::stride]:
        link = f"{darwin.ld} main.o {flag}"
        if fired(box, f"{link} -o app"):
            rejected(box, f"{link} -o app")
            box.compile(f"{link} -o app")
            assert not fired(box, f"{link} -o conftest")
            mended += 1
    assert mended >= (70 if stride == 1 else 1)
