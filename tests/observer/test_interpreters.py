"""Wrappers in Python, Perl and shell are cached, unless chance or the time reaches their result."""

import shutil

import pytest

from support.machine import tool
from support.sandbox import Sandbox
from support.sources import PLAIN
from support.wrappers import CALL, PYTHON, UNRELATED, perl, python, shell

pytestmark = pytest.mark.usefixtures("seccomp")
long = pytest.mark.long

DRIVER = '''
"""Runs the host's compiler, or one for the device. Takes no time at random."""
from argparse import ArgumentParser
import logging, os, re, shlex, subprocess, sys, tempfile

DROPPED = {"-fno-such-flag", "-mno-such-flag"}

def main():
    parser = ArgumentParser(allow_abbrev=False)
    parser.add_argument("--log", action="store_true")
    options, rest = parser.parse_known_args()
    flags = [flag for flag in rest if flag not in DROPPED and not re.match("--cuda", flag)]
    logging.debug("running with %s", sorted(set(flags)))
    env = os.environ.copy()
    env["LC_ALL"] = "C"
    with tempfile.NamedTemporaryFile("w", suffix=".rsp") as file:
        file.write(" ".join(map(shlex.quote, flags)))
        file.flush()
        return subprocess.call([os.environ.get("HOST_CC", "gcc"), f"@{file.name}"], env=env)

if __name__ == "__main__":
    sys.exit(main())
'''
PERL_DRIVER = r"""
use strict; use warnings;
use Cwd 'abs_path'; use File::Basename; use File::Temp 'tempfile'; use Getopt::Long;
# Takes no time.
my %dropped = ("-fno-such-flag" => 1);
my @flags = grep { !$dropped{$_} } @ARGV;
printf STDERR "%s at compile time\n", join ",", sort keys %dropped if $ENV{'CC_VERBOSE'};
my ($handle, $name) = tempfile(UNLINK => 1);
print $handle "@flags -I", dirname(abs_path($0));
close $handle;
exit(system($ENV{HOST_CC} // "gcc", "\@$name") >> 8);
"""
SHELL_DRIVER = r"""
folder=$(mktemp -d) || exit
trap 'rm -rf "$folder"' EXIT
printf '%s\n' "$@" | sed 's/-fno-such-flag//' | awk 'NF { print $1 }' > "$folder/flags"
find include -type d | sort | sed 's/^/-I/' >> "$folder/flags"
gcc "@$folder/flags"
"""


def hits_whatever_changes(box: Sandbox, command: str) -> None:
    """The object stays, in the folder of the script."""
    box.write("a.c", PLAIN)
    box.compile(command)
    assert box.counts() == {"miss": 1}, box.why()
    (box.work / "a.o").rename(box.work / "first.o")
    box.backdate("cc")
    box.compile(command, env=UNRELATED)
    assert box.counts() == {"miss": 1, "hit": 1}, box.why()
    assert (box.work / "a.o").read_bytes() == (box.work / "first.o").read_bytes()


@pytest.mark.parametrize(
    ("interpreter", "text"),
    [(PYTHON, DRIVER), ("perl", PERL_DRIVER), ("sh", SHELL_DRIVER)],
    ids=["python", "perl", "sh"],
)
def test_driver_hits(box: Sandbox, interpreter: str, text: str) -> None:
    box.mkdir("include/more")
    box.write("cc", f"#!{tool(interpreter)}\n{text}", 0o755)
    hits_whatever_changes(box, "./cc -fno-such-flag -c a.c")


@long
def test_driver_in_a_virtual_environment_hits(box: Sandbox) -> None:
    box.prepare(f"{PYTHON} -m venv --without-pip venv")
    box.env |= box.path_with("venv/bin")
    box.write("cc", f"#!{tool('env')} python3\n{DRIVER}", 0o755)
    hits_whatever_changes(box, "./cc -c a.c")


def test_module_counts_by_its_source(box: Sandbox) -> None:
    python(box, "from helper import v")
    box.write("bin/helper.py", 'import os\nv = "one" + os.getenv("MY_LEVEL", "")\n')
    for _ in range(2):
        box.compile(CALL)
    assert (box.work / "bin/__pycache__").is_dir()
    assert box.counts() == {"miss": 1, "hit": 1}, box.why()
    for level in "12":
        box.compile(CALL, env={"MY_LEVEL": level})
        assert f'"one{level}"' in box.read("a.s").decode()
    shutil.rmtree(box.work / "bin/__pycache__")
    assert box.compile(CALL, env={"MY_LEVEL": "2"}) == ""
    assert box.counts() == {"miss": 3, "hit": 2}, box.why()
    box.write("bin/helper.py", 'v = "two"\n')
    box.compile(CALL)
    assert '"two"' in box.read("a.s").decode()


@long
def test_new_module_that_shadows_the_librarys_counts(box: Sandbox) -> None:
    python(box, 'import shlex\nv = shlex.quote("one")')
    box.warm(CALL)
    box.write("bin/shlex.py", 'def quote(text): return "two"\n')
    box.compile(CALL)
    assert '"two"' in box.read("a.s").decode()


@long
def test_home_with_modules_of_its_own_counts(box: Sandbox) -> None:
    python(box, 'v = getattr(sys, "mark", "one")')
    box.warm(CALL)
    home = {"HOME": f"{box.work}/other"}
    folder = box.prepare(f"{PYTHON} -m site --user-site", env=home)
    box.write(f"{folder}/usercustomize.py", 'import sys\nsys.mark = "two"\n')
    box.compile(CALL, env=home)
    assert '"two"' in box.read("a.s").decode()


@long
@pytest.mark.parametrize(
    ("write", "code"),
    [(python, 'v = os.listdir("inc")'), (python, 'v = os.path.getmtime("inc/m.py")')],
)
def test_what_a_script_itself_looks_at_counts(box: Sandbox, write, code: str) -> None:
    write(box, code)
    box.write("inc/m.py", "")
    box.warm(CALL)
    box.write("inc/v.h", "")
    (box.work / "inc/m.py").touch()
    assert box.outcome(CALL) == "miss"


UNSTEADY = [
    (python, 'v = "".join({"a", "b", "c"})'),
    (perl, "%h = (a => 1, b => 2); $v = join '', keys %h;"),
    (shell, 'v=$(mktemp); rm "$v"'),
    (python, "import random\nv = random.random()"),
    (python, "from random import choice\nv = choice('ab')"),
    (python, "v = os.urandom(4).hex()"),
    (python, 'v = open("/dev/urandom", "rb").read(4).hex()'),
    (python, "import uuid\nv = uuid.uuid4()"),
    (python, "import time\nv = time.time()"),
    (python, "from datetime import date\nv = date.today()"),
    (python, 'v = f"{os.getpid()}"'),
    (python, 'import subprocess\nv = subprocess.Popen("true").pid'),
    (python, 'v = hash("a")'),
    (python, "v = id(sys)"),
    (python, "flags = set(sys.argv)\nv = [flag for flag in flags]"),
    (python, "v = sorted(set(sys.argv), key=len)"),
    (python, "v = list(dict(a=1, b=2).keys() - [])"),
    (python, 'v = getattr(os, "get" + "pid")()'),
    (python, 'v = __import__("ti" + "me").time()'),
    (python, "import threading\nv = threading.get_native_id()"),
    (python, 'import logging\nlogging.basicConfig(format="%(asctime)s")\nv = logging.error("")'),
    (python, "import tempfile\nwith tempfile.NamedTemporaryFile() as f: v = f.name[-7:]"),
    (python, "import tempfile\nv = tempfile.mktemp()"),
    (python, "import tempfile\nv = len(tempfile.mkdtemp())"),
    (python, 'import os as system\nv = getattr(system, "get" + "pid")()'),
    (perl, '$v = open F, "-|", "true";'),
    (perl, "$v = rand;"),
    (perl, "$v = time;"),
    (perl, "$v = $^T;"),
    (perl, '$v = -M "a.c";'),
    (perl, "$v = $$;"),
    (perl, "%h = (a => 1, b => 2); $v = join '', %h;"),
    (perl, "$r = {a => 1, b => 2}; $v = join '', values %$r;"),
    (perl, 'open F, "</dev/urandom"; read F, $v, 1; $v = ord $v;'),
    (perl, "use File::Temp 'tempfile'; ($f, $v) = tempfile(); unlink $v;"),
    (shell, 'f=$(mktemp); v=${f##*.}; rm "$f"'),
    (shell, "v=$(awk 'BEGIN { srand(); print rand() }')"),
    (shell, "v=$(cd bin; find cc -mmin -5)"),
    (shell, f"v=$({PYTHON} -c 'import os; print(os.getpid())')"),
    (shell, f"v=$(echo 'import os; print(os.getpid())' | {PYTHON})"),
    (shell, "v=$(perl -e 'print rand')"),
]


@pytest.mark.parametrize(
    ("write", "code"),
    [pytest.param(*case, marks=() if i < 3 else long) for i, case in enumerate(UNSTEADY)],
)
def test_chance_or_time_in_the_result_is_not_cached(box: Sandbox, write, code: str) -> None:
    write(box, code)
    box.compile(CALL)
    assert box.counts() == {"bypass": 1}
    assert box.bypass_reasons() in (["reads_chance"], ["reads_clock"], ["special_file"])


@long
def test_perl_that_draws_no_random_number_this_time_hits(box: Sandbox) -> None:
    perl(box, '$v = $ENV{MY_LEVEL} ? rand : "none";')
    box.warm(CALL)
    box.compile(CALL, env={"MY_LEVEL": "1"})
    assert box.bypass_reasons() == ["reads_chance"]


@long
def test_order_of_a_set_is_cached_under_a_fixed_seed(box: Sandbox) -> None:
    python(box, 'import tempfile\nv = "".join(set("abcdefgh"))')
    for seed in "12":
        box.warm(CALL, env={"PYTHONHASHSEED": seed})
