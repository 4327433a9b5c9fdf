"""The rule cases in cases/*.toml, checked through `ccshim explain --json`.

Each table is one case. A key at the top of a file is the default for its cases.

    compiler    the start of the command, which no rule is expected to change
    given       the other arguments
    after       what they become; without it, the command must stay as it is, to the letter
    runs        the compiler that runs instead
    fallbacks   the arguments of each fallback, in order
    probe       whether the command is taken for a build system's probe
    settings    the text of a settings file
    files       names and contents of files to write first
    cwd         the working directory

`after` is compared by what reaches the linker, so `-Wl,a,b` equals `-Xlinker a -Wl,b`.
"""

import shlex
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from support.rules import configure, explain
from support.sandbox import Sandbox


@dataclass(frozen=True)
class Case:
    compiler: str
    given: str
    after: str | None = None
    runs: str | None = None
    fallbacks: list[str] | None = None
    probe: bool = False
    settings: str = ""
    files: list[list[str]] = field(default_factory=list)
    cwd: str = "."


def load_cases() -> dict[str, Case]:
    cases = {}
    for path in sorted(Path(__file__).with_name("cases").glob("*.toml")):
        content = tomllib.loads(path.read_text())
        tables = {name: value for name, value in content.items() if isinstance(value, dict)}
        defaults = {key: value for key, value in content.items() if key not in tables}
        for name, table in tables.items():
            cases[f"{path.stem}/{name}"] = Case(**defaults | table)
    return cases


CASES = load_cases()


def one_linker_word_each(arguments: list[str]) -> list[str]:
    words = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "-Xlinker":
            words.append(f"-Wl,{next(remaining)}")
        elif argument.startswith("-Wl,"):
            words += [f"-Wl,{word}" for word in argument.split(",")[1:]]
        else:
            words.append(argument)
    return words


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_case(box: Sandbox, case: Case) -> None:
    def expected(arguments: str) -> list[str]:
        return one_linker_word_each(shlex.split(f"{case.compiler} {arguments}")[1:])

    configure(box, case.settings)
    box.env["CCSHIM_FALLBACK"] = ""
    box.mkdir(case.cwd)
    for name, content in case.files:
        box.write(name, content)
    told = explain(box, f"{case.compiler} {case.given}", cwd=case.cwd)

    assert bool(told["probe"]) == case.probe
    assert Path(told["after"][0]).name == (case.runs or case.compiler.split()[0])
    if case.after is None:
        assert told["after"][1:] == told["before"][1:]
    else:
        assert one_linker_word_each(told["after"][1:]) == expected(case.after)
    if case.after is not None or case.runs:
        assert told["rules"]
    if case.fallbacks is not None:
        fallbacks = [one_linker_word_each(argv[1:]) for argv in told["fallbacks"]]
        assert fallbacks == [expected(arguments) for arguments in case.fallbacks]
