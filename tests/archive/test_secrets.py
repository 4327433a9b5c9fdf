"""An archive has no command and no value of a macro or a variable, and its entries hit as ever."""

import re
import shutil

import pytest

from archive.archives import carry, export, split, take_in
from remote.team import Machine
from support.sources import WARNS

USES_TOKEN = "int size = sizeof TOKEN;\n"


def reimport(machine: Machine) -> bytes:
    """Leave only imported entries in the cache, and return all that the archive held."""
    path, _ = export(machine)
    shutil.rmtree(machine.cache)
    take_in(machine, path)
    return b"".join(payload for _, payload in split(path.read_bytes()))


@pytest.mark.parametrize(
    ("command", "variable"),
    [
        ("gcc '-DTOKEN=\"SECRET\"' -c uses.c", None),
        ("gcc '-DTOKEN(x)=SECRET' -c a.c", None),
        ("gcc -Wp,-DTOKEN=SECRET -c a.c", None),
        ("gcc -fprofile-exclude-files=SECRET -c a.c", None),
        ("gcc -shared -Wl,--undefined-version,--exclude-libs=SECRET a.c -o a.so", None),
        ("./cc.sh -DTOKEN=SECRET -c a.c", None),
        ("./cc.sh -c a.c", "TOKEN"),
        ("gcc -c a.c", "PASSWORD"),
        ("gcc -c a.c", "LD_RUN_PATH"),
        ("gcc -Wall -c warns.c", "GCC_COLORS"),
    ],
)
def test_a_secret_stays_behind_and_still_counts(
    one: Machine, command: str, variable: str | None
) -> None:
    def how(secret: str) -> str:
        env = {variable: secret} if variable else {}
        return one.how(command.replace("SECRET", secret), env=env, fails=None)

    one.script("cc.sh", 'test -n "$TOKEN"; exec gcc "$@"')
    one.write("uses.c", USES_TOKEN)
    one.write("warns.c", WARNS)
    one.env["CCSHIM_KEY_ENV"] = "PASSWORD"
    one.env["CCSHIM_REMOTE_HEADER"] = "x-api-key=opensesame"
    assert how("hunter2") == "miss"
    assert not re.search(rb"hunter2|opensesame", reimport(one))
    # The second archive is one of imported entries.
    assert b"hunter2" not in reimport(one)
    assert [how("hunter2"), how("hunter33")] == ["hit", "miss"]


def test_no_variable_has_a_hash_of_its_own(one: Machine) -> None:
    one.script("cc.sh", 'env >/dev/null; exec gcc "$@"')
    one.env |= {"PIN": "1234", "TOKEN": "hunter2"}
    one.expect("miss", "./cc.sh -c a.c")
    assert re.search(rb"vPIN=[0-9a-f]{32}", one.read(one.cache / "v1/data.mdb"))
    assert not re.search(rb"PIN|TOKEN", reimport(one))
    one.expect("hit", "./cc.sh -c a.c")
    one.expect("miss", "./cc.sh -c a.c", env={"PIN": "1235"})
    assert "a variable is not as for the imported result, which counts, since" in one.why()


@pytest.mark.parametrize(
    ("theirs", "ours", "outcome"),
    [
        ("-DBUILD=41 -DTOKEN=1", "-DBUILD=42 -DTOKEN=1", "hit"),
        ("-DBUILD=41 -DTOKEN=1", "-DTOKEN=1", "hit"),
        ("-DTOKEN=1", "-DTOKEN=1L", "miss"),
        ("-DBUILD=1 -DTOKEN=BUILD", "-DBUILD=1L -DTOKEN=BUILD", "miss"),
        # What a seal shows is not taken for the value.
        ("-DTOKEN=1", "-DTOKEN=...", "miss"),
        # A definition that may draw a warning counts though it is unused.
        ("-DBUILD=__VA_ARGS__ -DTOKEN=1", "-DBUILD=42 -DTOKEN=1", "miss"),
    ],
)
def test_a_changed_macro(one: Machine, two: Machine, theirs: str, ours: str, outcome: str) -> None:
    for machine in (one, two):
        machine.write("uses.c", USES_TOKEN)
    one.expect("miss", f"gcc {theirs} -c uses.c")
    carry(one, two)
    two.expect(outcome, f"gcc {ours} -c uses.c", fails=None)
    # A hit stores the entry again, with this machine's command.
    assert not re.search(rb"=4[12]\0", reimport(two))


def test_why_after_an_import(one: Machine, two: Machine) -> None:
    for machine in (one, two):
        machine.write("uses.c", USES_TOKEN)
    one.compile_at_once(["gcc -DSAME=1 -DTOKEN=1 -c uses.c", "gcc -c a.c", *one.sources(1)])
    carry(one, two)
    two.expect("miss", "gcc -DSAME=1 -DTOKEN=1L -c uses.c")
    assert "the flag -DTOKEN=... became -DTOKEN=1L" in two.why() and "SAME" not in two.why()
    two.expect("hit", "gcc -c a.c")
    two.expect("miss", "gcc -O2 -c a.c")
    assert "a flag or a variable is not as for the imported result" in two.why()
    two.expect("hit", *two.sources(1))
    two.write("s0.c", "int other;\n")
    two.expect("miss", "gcc -c s0.c")
    assert "s0.c changed" in two.why()
