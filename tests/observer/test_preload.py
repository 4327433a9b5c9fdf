"""The library that answers and logs a compiler's lookups, and the tuning that comes with it."""

import os
import random
import re
import struct
import time

import pytest

from support.machine import LINUX_SANDBOX, shell, tool
from support.processes import wait_until
from support.sandbox import Sandbox
from support.sources import PLAIN

pytestmark = pytest.mark.usefixtures("seccomp")

LOOK_UP = "bin/as -c list"
# So many absent names get a folder listed. The file that exists has the monitor read the log.
SEARCH = [*(f"inc/h{n}.h" for n in range(320)), "list", *(f"inc/g{n}.h" for n in range(4))]


@pytest.fixture
def known(box: Sandbox) -> Sandbox:
    """Has a program that passes for the assembler, and reports what it finds."""
    box.write("bin/as", box.read(box.install("lookups")), 0o755)
    box.mkdir("inc", "out")
    return box


def listed(box: Sandbox, *lines: str) -> None:
    """Writes the list, and lets the folders grow old enough to be listed."""
    box.write("list", "".join(f"{line}\n" for line in lines))
    time.sleep(0.03)


def variables(box: Sandbox, **options) -> dict[str, str]:
    listed(box, "$LD_PRELOAD", "$GLIBC_TUNABLES")
    box.env["CCSHIM_CACHE"] = "refresh"
    return dict(line.split("=", 1) for line in box.compile(LOOK_UP, **options).splitlines())


def test_known_program_gets_the_library(known: Sandbox) -> None:
    assert re.fullmatch(r"/proc/self/fd/\d+", variables(known)["LD_PRELOAD"])


def test_descriptors_in_use_are_left_alone(known: Sandbox) -> None:
    via = shell('exec 200</dev/null 201</dev/null; exec "$@"')
    assert variables(known, via=via)["LD_PRELOAD"] not in ("unset", "/proc/self/fd/200")


@pytest.mark.parametrize("limit", ["-v 4000000", "-f 1000", "-n 64"])
def test_limits_turn_the_library_off(known: Sandbox, limit: str) -> None:
    assert variables(known, via=shell(f'ulimit {limit}; exec "$@"'))["LD_PRELOAD"] == "unset"


def test_tune_off_leaves_the_environment_alone(known: Sandbox) -> None:
    assert set(variables(known, env={"CCSHIM_TUNE": "off"}).values()) == {"unset"}


def test_memory_is_tuned_only_with_room_to_spare(known: Sandbox) -> None:
    assert variables(known, env={"CCSHIM_MEMORY": "32M"})["GLIBC_TUNABLES"] == "unset"
    # Other tests share the budget, and one of their steps may be waiting.
    wait_until(lambda: "hugetlb=1" in variables(known)["GLIBC_TUNABLES"], "a tuned step", 120)


@pytest.mark.parametrize("own", ["glibc.malloc.top_pad=1", "glibc.pthread.rseq=0"])
def test_own_tunables_come_last(known: Sandbox, own: str) -> None:
    seen = variables(known, env={"GLIBC_TUNABLES": own})["GLIBC_TUNABLES"]
    assert seen == own if "malloc" in own else seen.endswith(own)


def test_own_preload_is_all_that_is_loaded(known: Sandbox) -> None:
    known.write("own.c", PLAIN)
    known.prepare("gcc -shared -fPIC own.c -o own.so")
    own = str(known.work / "own.so")
    assert variables(known, env={"LD_PRELOAD": own}) == {
        "LD_PRELOAD": own,
        "GLIBC_TUNABLES": "unset",
    }


def test_script_sees_no_tuning(box: Sandbox, observer: str) -> None:
    box.write("a.c", PLAIN)
    box.wrap_tool("as", 'echo "[$LD_PRELOAD$GLIBC_TUNABLES]" >&2')
    box.same_as_bare("gcc -Btools/ -c a.c")


def test_tuning_is_not_in_the_key(box: Sandbox, cc: str) -> None:
    box.write("a.cc", "#include <map>\nstd::map<int, int> m{{1, 2}};\n")
    assert box.outcome("$CXX -g -O1 -c a.cc") == "miss"
    assert box.outcome("$CXX -g -O1 -c a.cc", env={"CCSHIM_TUNE": "off"}) == "hit"


@pytest.mark.parametrize("compiler", ["musl-gcc", "gcc -static", "gcc -fsanitize=address"])
def test_program_that_cannot_load_it(known: Sandbox, compiler: str, request) -> None:
    source = request.config.rootpath / "fixtures/lookups.c"
    known.prepare(f"{compiler} {source} -o bin/as", "bin/as")
    listed(known, *SEARCH)
    known.env["ASAN_OPTIONS"] = "detect_leaks=0"
    known.same_as_bare(LOOK_UP)
    known.write("inc/g3.h", "")
    known.same_as_bare(LOOK_UP)


def test_library_needs_no_particular_glibc(box: Sandbox) -> None:
    program = box.read(box.program)
    starts = [m.start() for m in re.finditer(rb"\x7fELF\x02\x01\x01\0{9}\x03\0", program)]
    start = next(at for at in starts if at)
    sections, size, count = struct.unpack_from("<Q10xHH", program, start + 40)
    box.write("library.so", program[start : start + sections + size * count])
    dynamic = box.prepare("readelf -dW --dyn-syms library.so")
    assert "NEEDED" not in dynamic
    assert "VERNEED" not in dynamic
    needed = set(re.findall(r"GLOBAL +DEFAULT +UND (\w+)", dynamic)) - {"__getauxval"}
    assert needed == {"__errno_location", "__realpath_chk", "malloc", "syscall"}


@pytest.mark.parametrize("seed", range(4))
def test_answers_are_the_c_librarys(known: Sandbox, seed: int) -> None:
    known.mkdir("inc/d/e", "inc/closed")
    known.write("inc/d/f.h", "")
    known.write("inc/Ä.h" if seed % 2 else "inc/F.h", "")
    links = {"up": "..", "abs": known.work / "inc/d", "file": "d/f.h", "gone": "x", "loop": "loop"}
    for name, target in links.items():
        known.symlink(f"inc/{name}", target)
    names = ["d", "e", "f.h", "F.h", "Ä.h", "inc", ".", "..", "", "x", "y.h", "closed", *links]
    chooser = random.Random(seed)
    paths = [
        "/".join(
            [chooser.choice(["inc", "inc/d", f"{known.work}/inc"]), *chooser.choices(names, k=k)]
        )
        for k in (1, 2, 3)
        for _ in range(150)
    ]
    paths = [path for path in paths if path.count("..") + path.count("up") < 2]
    listed(known, *SEARCH, *paths, "", "/", "inc/" + "n" * 256, "inc/x/" + "n/" * 2100)
    known.drop_privileges()
    (known.work / "inc/closed").chmod(0o600)
    known.same_as_bare(LOOK_UP)
    (known.work / "inc/closed").chmod(0o700)


def test_every_absent_header_is_a_fact(box: Sandbox, cc: str) -> None:
    headers = [f"{folder}h{n}.h" for folder in ("", "sub/") for n in range(200)]
    for number, name in enumerate(headers):
        box.write(f"last/{name}", f"int v{number};\n")
    box.write("a.c", "".join(f"#include <{name}>\n" for name in headers))
    box.mkdir("first", "second/sub")
    time.sleep(0.03)
    command = "$CC -Ifirst -isystem second -isystem last -c a.c"
    box.warm(command)
    box.write("first/unrelated.h", "")
    box.write("second/sub/unrelated.h", "")
    assert box.outcome(command) == "hit"
    for name in ("first/h199.h", "second/sub/h170.h", "first/sub/h180.h"):
        box.write(name, f"int {re.sub('[/.]', '_', name)};\n")
        time.sleep(0.03)
        assert box.outcome(command) == "miss"


def test_own_file_in_a_listed_folder_is_found(known: Sandbox) -> None:
    listed(known, *SEARCH, "inc/made.h", "+./inc/made.h", "inc/made.h", "inc/g9.h")
    known.same_as_bare(LOOK_UP)
    known.write("inc/g2.h", "")
    assert known.outcome(LOOK_UP) != "hit"


def test_file_that_another_process_adds_meanwhile_is_found(known: Sandbox) -> None:
    listed(known, *SEARCH, "+out/started", "?out/go", "inc/late.h")
    # The folder of those two must not be listed, or the program would wait for ever.
    known.write("out/Ä", "")
    process = known.start(known.launched(LOOK_UP))
    wait_until(lambda: known.exists("out/started"), "the program's first lookups")
    known.write("inc/late.h", "")
    known.write("out/go", "")
    assert "inc/late.h: stat=1006" in known.finish(process).stdout


def test_lookups_do_not_stop_the_compiler(box: Sandbox) -> None:
    box.mkdir(*(f"inc{n}" for n in range(40)))
    for number in range(50):
        box.write(f"last/h{number}.h", "")
    box.write("a.c", "".join(f"#include <h{n}.h>\n" for n in range(50)))
    time.sleep(0.03)
    folders = " ".join(f"-Iinc{n}" for n in range(40))
    trace = [tool("strace"), "-f", "-o", str(box.root / "calls"), "-e", "trace=ioctl"]
    box.compile(f"gcc {folders} -Ilast -c a.c", via=trace)
    assert box.counts() == {"miss": 1}
    assert 50 < box.read(box.root / "calls").count(b"SECCOMP_IOCTL_NOTIF_SEND") < 40 * 50 / 4


def test_text_of_two_runs_is_never_joined(known: Sandbox) -> None:
    """The second run's first line would be longer."""
    listed(known, "inc/late.h", *SEARCH, "inc/late.h", *["out"] * 300, "?out/go")
    known.write("out/Ä", "")
    process = known.start(known.launched(LOOK_UP))
    first = os.read(process.stdout.fileno(), 1).decode()
    known.write("inc/late.h", "")
    known.write("out/go", "")
    lines = (first + known.finish(process).stdout).splitlines()
    assert len(lines) == len(SEARCH) + 302
    assert len(set(lines[-300:])) == 1
    assert known.counts() == {"bypass": 1}


def test_link_that_leads_to_no_header_does_not_tie_a_result(box: Sandbox) -> None:
    for checkout, outcome in (("one", "miss"), ("two", "hit"), ("three", "miss")):
        box.write(f"{checkout}/a.c", "#include <errno.h>\nint n = EDOM;\n")
        box.write(
            f"{checkout}/real/{'errno' if checkout == 'three' else 'x'}.h", "#define EDOM 7\n"
        )
        box.symlink(f"{checkout}/link", "real")
        assert box.outcome("gcc -isystem link -c a.c", cwd=checkout) == outcome


def test_output_that_gcc_resolves_is_no_input(box: Sandbox) -> None:
    box.write("a.c", PLAIN)
    box.compile("gcc -S a.c")
    assert box.outcome("gcc -S a.c") == "hit"


def test_library_is_loaded_in_bazels_sandbox(known: Sandbox) -> None:
    via = [tool(LINUX_SANDBOX), "-W", known.work, "-w", known.root, "-w", "/dev/shm", "--"]
    assert variables(known, via=via)["LD_PRELOAD"] != "unset"
