"""`ccshim doctor` passes a healthy machine, and names each fault with a fix."""

import fcntl
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from support.machine import NOBODY, require_root, tool, with_mounts
from support.rules import configure
from support.sandbox import Sandbox
from support.sources import PLAIN
from support.toolchains import conda_file

LINE = re.compile(r"(ok|note|PROBLEM) +([\w-]+) +(.*)\n(?: +Fix: (.+)\n)?")


@dataclass
class Finding:
    grade: str
    topic: str
    text: str
    fix: str


@pytest.fixture(autouse=True)
def few_compilers(box: Sandbox) -> None:
    """One is enough for most tests, and this machine's nvcc would be slow to try."""
    box.env["PATH"] = "/usr/bin:/bin"
    box.write(box.home / ".config/ccshim/ccshim.conf", "cxx = cc\n")


def doctor(box: Sandbox, *operands: str, **options: Any) -> list[Finding]:
    result = box.ccshim("doctor", *operands, **options)
    findings = [Finding(*groups) for groups in LINE.findall(result.stdout)]
    assert all(bool(f.fix) for f in findings if f.grade == "PROBLEM"), result.stdout
    assert result.exit == any(f.grade == "PROBLEM" for f in findings), result
    is_well = result.exit == 0 and "some hits will be lost" not in result.stdout
    assert result.stdout.endswith("All is well.\n") == is_well
    assert not os.listdir(box.tmp)
    return findings


def about(findings: list[Finding], topic: str, grade: str) -> list[Finding]:
    return [f for f in findings if (f.topic, f.grade) == (topic, grade)]


def problem(box: Sandbox, topic: str, *operands: str, **options: Any) -> Finding:
    """Require just one problem, of this topic."""
    problems = [f for f in doctor(box, *operands, **options) if f.grade == "PROBLEM"]
    assert [f.topic for f in problems] == [topic], problems
    return problems[0]


def healthy(box: Sandbox, *operands: str, **options: Any) -> list[Finding]:
    findings = doctor(box, *operands, **options)
    assert not [f for f in findings if f.grade == "PROBLEM"]
    return findings


def fill(box: Sandbox) -> Path:
    box.bulky("a", 20_000)
    box.compile("gcc -c a.c")
    return box.cache / "v1/data.mdb"


def contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.usefixtures("seccomp")
def test_healthy_machine(box: Sandbox) -> None:
    box.remove(str(box.home / ".config/ccshim/ccshim.conf"))
    findings = healthy(box, "clang")
    topics = {"settings", "rules", "compiler", "links", "observer", "cache", "memory"}
    assert topics <= {f.topic for f in findings if f.grade == "ok"}
    compilers = about(findings, "compiler", "ok")
    assert [Path(f.text.split()[0]).name for f in compilers] == ["cc", "c++", "clang"]
    assert box.prepare("clang -dumpversion") in compilers[2].text
    assert not os.listdir(box.work) and not box.cache.exists()


def test_cache_counters_and_log_are_left_alone(box: Sandbox) -> None:
    box.start_log()
    fill(box)
    before = contents(box.cache), box.log()
    assert "entries checked: 1" in about(healthy(box), "cache", "ok")[-1].text
    assert (contents(box.cache), box.log()) == before


@pytest.mark.parametrize(
    ("text", "topic", "named"),
    [
        ("max_size = lots", "settings", "rules.conf:1"),
        ("\nmax_sise = 1G", "settings", "rules.conf:2"),
        ("[rule odd]\nstep = dance\ndrop = -O2\nwhy = x", "settings", "dance"),
        ("disable_rules = darwin-* no-such-rule", "rules", "no-such-rule"),
        ("log = absent/calls.jsonl", "settings", "absent/calls.jsonl"),
        ("max_size = 10", "cache", "10 bytes"),
        ("cc = no-such-cc", "compiler", "no-such-cc"),
        ("cxx = /no/such/c++", "compiler", "/no/such/c++"),
        ("nvcc = no-such-nvcc", "compiler", "no-such-nvcc"),
        ("computecpp = no-such-sycl", "compiler", "no-such-sycl"),
        ("fallback = clang no-such-fallback", "compiler", "no-such-fallback"),
    ],
)
def test_fault_in_a_settings_file(box: Sandbox, text: str, topic: str, named: str) -> None:
    del box.env["CCSHIM_FALLBACK"]
    box.env["CCSHIM_CONFIG"] = str(box.write(box.root / "rules.conf", text))
    assert named in problem(box, topic).text


def test_choices_that_may_be_slips_are_notes(box: Sandbox) -> None:
    box.env |= {"CCSHIM_MAXSIZE": "1G", "CCSHIM_CACHE": "off", "CCSHIM_MEND": "off"}
    notes = " ".join(f.text for f in healthy(box) if f.grade == "note")
    assert all(word in notes for word in ("CCSHIM_MAXSIZE", "cache = off", "mend = off"))


@pytest.mark.usefixtures("seccomp")
def test_sharing_of_a_known_compiler(box: Sandbox) -> None:
    findings = healthy(box)
    assert about(findings, "sharing", "ok")[0].text.endswith("CI_JOB_ID, and in a second checkout")
    note = about(findings, "sharing", "note")[0]
    assert "with -g, where its object differs" in note.text and "relocate = on" in note.fix
    findings = healthy(box, env={"CCSHIM_RELOCATE": "on"})
    assert not about(findings, "sharing", "note")
    assert about(findings, "sharing", "ok")[0].text.endswith("in a second checkout with -g")


@pytest.mark.usefixtures("seccomp")
def test_needless_misses_are_problems_and_their_fixes_work(box: Sandbox) -> None:
    box.script("site-cc", 'echo "$CI_JOB_ID" >/dev/null\nexec gcc "$@"')
    box.env["CC"] = "ccshim ./site-cc -O1"
    variable, folder = about(doctor(box), "sharing", "PROBLEM")
    assert "site-cc -O1 misses with a new CI_JOB_ID" in variable.text
    assert "ignore_env" in variable.fix
    assert "second checkout" in folder.text and "the script" in folder.text
    assert "relocate = on" in folder.fix
    healthy(box, env={"CCSHIM_IGNORE_ENV": "CI_JOB_ID", "CCSHIM_RELOCATE": "on"})
    assert not box.cache.exists()


@pytest.mark.usefixtures("seccomp")
def test_all_is_not_well_if_an_optional_compiler_loses_hits(box: Sandbox) -> None:
    box.remove(str(box.home / ".config/ccshim/ccshim.conf"))
    box.script("bin/c++", 'env >/dev/null\nexec g++ "$@"')
    result = box.ccshim("doctor", env=box.path_with("bin"))
    assert result.exit == 0 and "All is well" not in result.stdout


def test_stray_marker_of_nesting(box: Sandbox) -> None:
    assert "CCSHIM_INSIDE" in problem(box, "settings", env={"CCSHIM_INSIDE": "1"}).fix


def test_project_file_of_another_user(box: Sandbox) -> None:
    require_root()
    os.chown(box.write(".ccshim.conf", "max_size = 1G\n"), NOBODY, NOBODY)
    assert "another user" in about(healthy(box), "settings", "note")[0].text


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("echo 'cc1: error: no libmpfr' >&2; exit 1", "no libmpfr"),
        ("exit 0", "no object"),
        ("kill -SEGV $$", "cannot compile"),
        ("printf '\\033[2Jerror\\n' >&2; exit 1", "\\x1b[2J"),
    ],
)
def test_compiler_that_does_not_work(box: Sandbox, script: str, named: str) -> None:
    box.script("broken-cc", script)
    assert named in problem(box, "compiler", "./broken-cc").text


def test_a_comment_that_was_taken_for_part_of_a_path(box: Sandbox) -> None:
    box.write(".ccshim.conf", "log = calls.jsonl  # for CI\n")
    assert ".ccshim.conf:1: what follows" in about(healthy(box), "settings", "note")[0].text


def test_another_gnu_program_is_not_taken_for_gcc(box: Sandbox) -> None:
    assert "(gcc" not in problem(box, "compiler", "ls").text


@pytest.mark.long
def test_compiler_that_hangs(box: Sandbox) -> None:
    box.script("stuck-cc", "exec sleep 300")
    assert "did not finish" in problem(box, "compiler", "./stuck-cc").text


def test_rule_that_breaks_every_compile(box: Sandbox) -> None:
    configure(box, "[rule bad]\nsource = *.c\nadd = -fno-such-flag\nwhy = A slip\n")
    found = problem(box, "compiler")
    assert "-fno-such-flag" in found.text and "explain" in found.fix


@pytest.mark.usefixtures("seccomp")
def test_another_cache_in_front_of_the_compiler(box: Sandbox) -> None:
    box.symlink("masquerade/cc", conda_file("ccache", "bin/ccache"))
    found = problem(box, "compiler", env=box.path_with("masquerade"))
    assert "another compiler cache" in found.text and "PATH" in found.fix


def test_optional_compiler_is_a_problem_only_when_asked_for(box: Sandbox) -> None:
    box.script("cuda/nvcc", "exit 3")
    env = box.path_with("cuda")
    assert "cuda/nvcc" in about(healthy(box, env=env), "compiler", "note")[0].text
    assert "cuda/nvcc" in problem(box, "compiler", "ccshim-nvcc", env=env).text


@pytest.mark.slow
@pytest.mark.usefixtures("seccomp")
def test_real_nvcc_and_dpcpp(box: Sandbox) -> None:
    box.env["CCSHIM_NVCC"] = tool("nvcc")
    box.env["CCSHIM_COMPUTECPP"] = str(conda_file("dpcpp_linux-64", "bin/icpx"))
    findings = healthy(box)
    assert len(about(findings, "compiler", "ok")) == 3
    notes = [note for note in about(findings, "sharing", "note") if "icpx misses" in note.text]
    assert notes and not any("relocate" in note.fix for note in notes)
    (note,) = (note for note in about(findings, "sharing", "note") if "nvcc misses" in note.text)
    assert "relocate = on" in note.fix and "stages" not in note.fix


def test_links_and_their_place_on_path(box: Sandbox) -> None:
    for name in ("cc", "gcc", "absent-gcc"):
        box.symlink(f"links/{name}", box.program)
    findings = healthy(box, env=box.path_with("links"))
    assert about(findings, "links", "ok")[0].text.startswith(f"cc gcc in {box.work}/links")
    assert about(findings, "links", "note")[0].text.startswith("absent-gcc in")

    found = problem(box, "links", env={"PATH": f"/usr/bin:{box.work}/links"})
    assert found.fix == f"put {box.work}/links before /usr/bin on PATH"

    box.symlink("links/g++", box.root / "gone/ccshim")
    assert problem(box, "links", env=box.path_with("links")).text.startswith("g++ in")


@pytest.mark.usefixtures("seccomp")
@pytest.mark.parametrize("mode", ["listener", "no-seccomp", "no-continue", "no-peeking"])
def test_only_ptrace_is_available(box: Sandbox, mode: str) -> None:
    text = about(healthy(box, via=[box.install("confine"), mode]), "observer", "note")[0].text
    assert ("another program holds" if mode == "listener" else "allows no seccomp listener") in text
    assert "observed with ptrace" in text


@pytest.mark.usefixtures("seccomp")
def test_no_observer_is_available(box: Sandbox) -> None:
    via = [box.install("confine"), "no-observing"]
    assert "neither seccomp nor ptrace" in about(healthy(box, via=via), "observer", "note")[0].text
    forced = doctor(box, via=via, env={"CCSHIM_OBSERVER": "seccomp"})
    assert "observer = auto" in about(forced, "observer", "PROBLEM")[0].fix


@pytest.mark.usefixtures("seccomp")
def test_lesser_observers_are_notes(box: Sandbox) -> None:
    findings = healthy(box, via=[box.install("confine"), "no-ptrace"])
    assert "ptrace does not" in about(findings, "observer", "note")[0].text
    findings = healthy(box, env={"CCSHIM_OBSERVER": "compiler"})
    assert "observer = auto" in about(findings, "observer", "note")[0].fix


def test_no_cache_folder(box: Sandbox) -> None:
    del box.env["HOME"], box.env["CCSHIM_DIR"]
    assert "CCSHIM_DIR" in problem(box, "cache").fix


@pytest.mark.parametrize("obstacle", ["", "v1", "v1/data.mdb/file"])
def test_wrong_kind_of_file_in_the_way(box: Sandbox, obstacle: str) -> None:
    box.write(box.cache / obstacle, PLAIN)
    assert f"{box.cache / obstacle.removesuffix('/file')}: not a" in problem(box, "cache").text


@pytest.mark.parametrize("name", ["v1", "v1/data.mdb"])
def test_unwritable_cache(box: Sandbox, name: str) -> None:
    fill(box)
    box.drop_privileges()
    (box.cache / name).chmod(0o555)
    assert f"{name}: Permission denied" in problem(box, "cache").text
    healthy(box, env={"CCSHIM_CACHE": "read-only"})


def test_full_and_small_disks(box: Sandbox) -> None:
    box.cache.mkdir()
    full, small = (
        with_mounts(f"mount -t tmpfs -o size={s} none {box.cache}") for s in ("4k", "1g")
    )
    assert "full" in problem(box, "cache", via=full).text
    assert "max_size" in about(healthy(box, via=small), "cache", "note")[0].fix


def test_network_file_system(box: Sandbox) -> None:
    """strace makes the cache's folder, and no other, answer as NFS does."""
    fill(box)
    inject = "inject=statfs:poke_exit=@arg2=6969000000000000"
    via = [tool("strace"), "-o", box.root / "trace", "-P", box.cache / "v1", "-e", inject]
    assert "network file system" in problem(box, "cache", via=via).text


def test_stuck_lock(box: Sandbox) -> None:
    with fill(box).with_name("lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert lock.name in problem(box, "cache").fix


def test_newer_formats(box: Sandbox) -> None:
    database = fill(box)
    box.mkdir(str(box.cache / "v2"))
    assert "v2" in " ".join(f.text for f in about(healthy(box), "cache", "note"))
    data = bytearray(database.read_bytes())
    for page in (0, os.sysconf("SC_PAGE_SIZE")):
        data[page + 20] += 1  # LMDB's own version, which follows the header and the magic number.
    database.write_bytes(data)
    assert "upgrade" in problem(box, "cache").fix


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_damage_is_reported_and_its_fix_works(box: Sandbox, damage: str) -> None:
    database = fill(box)
    data = bytearray(database.read_bytes())
    if damage == "cut":
        del data[len(data) // 2 :]
    else:
        data[data.index(box.read("a.bin")[5000:5020])] ^= 1
    database.write_bytes(data)
    found = problem(box, "cache")
    assert "damaged" in found.text and "`ccshim verify`" in found.fix
    assert database.read_bytes() == data
    box.ccshim("verify")
    healthy(box)


def test_memory_budget(box: Sandbox) -> None:
    findings = healthy(box, env={"CCSHIM_MEMORY": "3G"})
    assert about(findings, "memory", "ok")[0].text.startswith("3.0 GiB")
    box.cache.mkdir()
    frozen = with_mounts(f"for f in /dev/shm {box.cache}; do mount -t tmpfs -o ro none $f; done")
    assert "writable" in about(doctor(box, via=frozen), "memory", "PROBLEM")[0].fix


@pytest.mark.parametrize(
    ("cc", "fix"), [("gcc -m32", "name only the program"), ("ccshim gcc", "without ccshim")]
)
def test_compiler_setting_written_like_cc(box: Sandbox, cc: str, fix: str) -> None:
    result = box.ccshim("doctor", env={"CCSHIM_CC": cc, "CCSHIM_CXX": "absent"})
    assert result.exit == 1 and fix in result.stdout


def test_working_directory_that_is_gone(box: Sandbox) -> None:
    via = ["sh", "-c", 'mkdir gone && cd gone && rmdir ../gone && exec "$@"', "sh"]
    assert "run it in a folder that exists" in box.ccshim("doctor", via=via).stdout


@pytest.mark.usefixtures("observer")
def test_self_test_passes(box: Sandbox) -> None:
    (finding,) = (f for f in healthy(box) if f.topic == "self-test")
    assert finding.grade == "ok", finding


@pytest.mark.usefixtures("seccomp")
def test_self_test_notices_a_wrong_result(box: Sandbox) -> None:
    """The fault is injected by a compiler that links differently under ccshim."""
    strip = 'case "${CCSHIM_INSIDE:+inside} $*" in inside*/main) set -- "$@" -s ;; esac'
    box.script("odd-cc", f'{strip}\nexec gcc "$@"')
    findings = about(doctor(box, "./odd-cc"), "self-test", "PROBLEM")
    assert ["with a link" in f.text for f in findings] == [True]
