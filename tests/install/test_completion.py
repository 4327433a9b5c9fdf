"""What real bash and zsh offer for a line, with the installed completions."""

from pathlib import Path

import pytest

from install.making import commands, settings
from support.machine import tool
from support.sandbox import Sandbox

pytestmark = pytest.mark.slow

# For each shell, what makes Tab add a line of offers to $OFFERS.
SETUP = {
    "bash": r"""
        source "$PREFIX/share/bash-completion/completions/ccshim"
        record() { _ccshim; echo "${COMPREPLY[*]}" >>"$OFFERS"; COMPREPLY=(x); }
        complete -F record ccshim
    """,
    "zsh": r"""
        fpath=("$PREFIX/share/zsh/site-functions" $fpath)
        autoload -U compinit && compinit -u -D
        bindkey -e
        compadd() {
            local -a found
            if (( ! ${@[(I)-[ODA]]} )); then
                builtin compadd -O found "$@"
                print -rn -- "$found " >>$OFFERS
            fi
            builtin compadd "$@"
        }
        _message() { print -rn -- "(hint) " >>$OFFERS }
        finish() { print >>$OFFERS; compstate[insert]=; compstate[list]= }
        record() { comppostfuncs=(finish); zle complete-word }
        zle -N record && bindkey '^I' record
    """,
}
# Types each line into an interactive shell, then Tab, and wipes it with ^A^K.
DRIVER = r"""
    zmodload zsh/zpty
    zpty shell $1 $2
    zpty -w shell 'source $SETUP; echo REA""DY'
    zpty -r shell output '*READY*'
    for line in $@[3,-1]; do
        zpty -w shell "$line"$'\t\x01\x0b''echo DO""NE'
        zpty -r shell output '*DONE*'
    done
"""


def offers(box: Sandbox, shell: str, *lines: str, first: str = "") -> list[set[str]]:
    log = box.write(box.root / "offers", "")
    env = {"PREFIX": str(box.program.parent.parent), "OFFERS": str(log), "TERM": "dumb"}
    env["SETUP"] = str(box.write(box.root / "setup", first + SETUP[shell]))
    quiet = "--norc" if shell == "bash" else "-f"
    box.succeed([tool("zsh"), "-fc", DRIVER, "zsh", tool(shell), quiet, *lines], env=env)
    found = [set(line.split()) for line in log.read_text().splitlines()]
    assert len(found) == len(lines)
    return found


@pytest.mark.parametrize("shell", SETUP)
def test_every_command_and_option(installed: Sandbox, shell: str) -> None:
    known = commands(installed)
    lines = [f"ccshim {name} {start}" for name in known for start in ("", "--")]
    first, *rest = offers(installed, shell, "ccshim ", *lines)
    assert {*known, "gcc", "clang++"} <= first
    for (name, words), plain, dashed in zip(known.items(), rest[::2], rest[1::2], strict=True):
        assert words <= plain | dashed, name
        assert {word for word in dashed if word.startswith("--")} <= words, name


@pytest.mark.parametrize("shell", SETUP)
def test_prefixes_and_compilers(installed: Sandbox, shell: str) -> None:
    lines = ["ccshim ver", "ccshim agent fl", "ccshim doctor clan", "ccshim explain --json clan"]
    verify, flush, *compilers = offers(installed, shell, *lines)
    assert (verify, flush) == ({"verify"}, {"flush"})
    assert all({"clang", "clang++"} <= found and "clang-tidy" not in found for found in compilers)


@pytest.mark.parametrize("shell", SETUP)
def test_json_is_offered_only_for_the_agents_status(installed: Sandbox, shell: str) -> None:
    found = offers(installed, shell, "ccshim agent status --", "ccshim agent flush --")
    assert ["--json" in words for words in found] == [True, False]


def test_bash_hands_a_wrapped_command_to_bash_completion(installed: Sandbox) -> None:
    library = Path("/usr/share/bash-completion/bash_completion")
    if not library.exists():
        pytest.skip("needs bash-completion")
    lines = ["ccshim gcc -Wal", "ccshim explain gcc -Wal", "ccshim explain --json gcc -Wal"]
    found = offers(installed, "bash", *lines, first=f"source {library}")
    assert all("-Wall" in flags for flags in found)


def test_zsh_completes_files_and_the_wrapped_command(installed: Sandbox) -> None:
    installed.write("source.c", "")
    lines = ["ccshim why sou", "ccshim gcc -c sou", "ccshim gcc -Wal", "ccshim explain gcc -Wal"]
    why, source, *flags = offers(installed, "zsh", *lines)
    assert "source.c" in why and "source.c" in source
    assert all("-Wall" in found for found in flags)


def test_zsh_completes_every_setting(installed: Sandbox) -> None:
    installed.mkdir("folder")
    known = settings()
    found = offers(installed, "zsh", *(f"CCSHIM_{name.upper()}=" for name in known))
    for (name, choices), offered in zip(known.items(), found, strict=True):
        assert offered == choices if choices else offered, name
