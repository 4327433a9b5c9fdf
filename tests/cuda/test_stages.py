"""On a miss, each stage of nvcc is a step of its own: cached, governed and retried by itself."""

import contextlib
import os
import shlex
import signal
import time
from pathlib import Path

import pytest

from cuda.sources import KERNEL, TWO_GPUS, fat_binary, stages
from support.drivers import TIMEOUT_SECONDS
from support.machine import tool
from support.processes import pids_named, programs_in_session, wait_until
from support.sandbox import Result, Sandbox

pytestmark = pytest.mark.usefixtures("toolkit", "seccomp")

HOST = "int host() {{ return {}; }}\n"
THIRD_GPU = "-gencode arch=compute_90,code=sm_90"
# With no external symbol, nvcc gives the file a random module id.
INTERNAL = "static __global__ void kernel() {}\nstatic int value = (kernel<<<1, 1>>>(), 0);\n"


def same_device_code(box: Sandbox, command: str) -> None:
    box.prepare(f"{command} -o bare.o", timeout=TIMEOUT_SECONDS)
    assert fat_binary(box, "k.o") == fat_binary(box, "bare.o")


def test_an_edit_to_host_code_keeps_the_machine_code(box: Sandbox) -> None:
    box.write("k.cu", KERNEL + HOST.format(1))
    assert stages(box, "nvcc -c k.cu") == (0, 4)
    box.write("k.cu", KERNEL + HOST.format(2))
    assert stages(box, "nvcc -c k.cu") == (1, 3)
    assert "1 of its 4 stages hit" in box.why()
    same_device_code(box, "nvcc -c k.cu")
    box.write("k.cu", KERNEL + HOST.format(2) + "// A comment.\n")
    box.compile("nvcc -c k.cu")
    assert box.counts() == {"miss": 2, "hit": 1}
    assert not list(box.tmp.iterdir())


@pytest.mark.long
def test_a_new_architecture_compiles_only_that(box: Sandbox, each_toolkit: Path) -> None:
    assert stages(box, f"nvcc {TWO_GPUS} -c k.cu") == (0, 6)
    assert stages(box, f"nvcc {TWO_GPUS} {THIRD_GPU} -c k.cu") == (5, 3)
    same_device_code(box, f"nvcc {TWO_GPUS} {THIRD_GPU} -c k.cu")


@pytest.mark.long
@pytest.mark.parametrize("host", ["g++", "clang++"])
def test_every_stage_hits_under_another_tmpdir(box: Sandbox, host: str) -> None:
    """The edit is to a macro that nothing uses."""
    box.write("k.cu", '#include "v.h"\n' + KERNEL)
    box.define("v.h", 1)
    command = f"nvcc -ccbin {tool(host)} -g -c k.cu"
    assert stages(box, command) == (0, 4)
    first = box.read("k.o")
    box.define("v.h", 2)
    box.mkdir("other tmp")
    assert stages(box, command, env={"TMPDIR": f"{box.work}/other tmp/"}) == (4, 0)
    assert box.read("k.o") == first


@pytest.mark.long
def test_a_file_that_only_a_stage_reads(box: Sandbox) -> None:
    """The whole call depends on it too, whether or not that stage hit."""
    box.write("k.cu", '#include "v.h"\n' + KERNEL + 'asm(".incbin \\"data.txt\\"");\n')
    box.write("data.txt", "first data")
    for value in (1, 2):
        box.define("v.h", value)
        stages(box, "nvcc -c k.cu")
    box.write("data.txt", "other data")
    assert stages(box, "nvcc -c k.cu") == (3, 1)
    assert b"other data" in box.read("k.o")


@pytest.mark.long
def test_a_new_assembler_on_the_path(box: Sandbox) -> None:
    box.env |= box.path_with("bin")
    box.mkdir("bin")
    stages(box, "nvcc -c k.cu")
    box.script("bin/as", f'echo used >>{box.root}/calls\nexec {tool("as")} "$@"')
    box.compile("nvcc -c k.cu")
    assert (box.root / "calls").read_text() == "used\n"


@pytest.mark.long
def test_a_line_table_has_the_date_of_the_source(box: Sandbox) -> None:
    stages(box, "nvcc -lineinfo -c k.cu")
    os.utime(box.work / "k.cu", (1_500_000_000, 1_500_000_000))
    assert stages(box, "nvcc -lineinfo -c k.cu") == (2, 2)
    same_device_code(box, "nvcc -lineinfo -c k.cu")


@pytest.mark.long
@pytest.mark.parametrize("output", ["-G -o {}/k.o", "-odir {}", "--output-file={}/k.o"])
def test_one_file_compiled_twice_links_together(box: Sandbox, output: str) -> None:
    box.write("k.cu", INTERNAL)
    for folder in "ab":
        box.mkdir(folder)
        stages(box, f"nvcc -dc {output.format(folder)} k.cu")
    box.prepare("nvcc -dlink a/k.o b/k.o -o both.o", timeout=TIMEOUT_SECONDS)


@pytest.mark.long
def test_variants_that_are_moved_away_link_together(box: Sandbox) -> None:
    box.write("k.cu", INTERNAL)
    for number in "12":
        stages(box, f"nvcc -dc -DN={number} k.cu")
        (box.work / "k.o").rename(box.work / f"{number}.o")
    box.prepare("nvcc -dlink 1.o 2.o -o both.o", timeout=TIMEOUT_SECONDS)


@pytest.mark.long
def test_a_source_after_the_flag_for_debugging(box: Sandbox) -> None:
    assert stages(box, "nvcc -ptx -G k.cu") == (0, 1)


@pytest.mark.long
def test_a_random_module_id_is_kept(box: Sandbox) -> None:
    box.write("k.cu", "#define UNUSED 1\n" + INTERNAL)
    stages(box, "nvcc -c k.cu")
    box.write("k.cu", "#define UNUSED 22\n" + INTERNAL)
    assert stages(box, "nvcc -c k.cu") == (4, 0)


@pytest.mark.long
@pytest.mark.parametrize(
    "name", ["ccshim_tmpxft_0.cudafe1.cpp", "tmpxft_00000000_00000000-1_k.cpp"]
)
def test_a_string_like_a_temporary_name(box: Sandbox, name: str) -> None:
    box.write("k.cu", f'{KERNEL}const char *name = "{name}";\n')
    box.compile("nvcc -c k.cu")
    assert name in box.prepare("readelf -p .rodata k.o")


@pytest.mark.parametrize(
    "source",
    [
        "__global__ void k() {\n#ifdef __CUDA_ARCH__\nmissing();\n#endif\n}\n",
        pytest.param("__global__ void k() { missing(); }\n", marks=pytest.mark.long),
        pytest.param(
            "__global__ void k(char *p) { __shared__ char a[1 << 20]; a[*p] = 1; *p = a[p[1]]; }\n",
            marks=pytest.mark.long,
        ),
    ],
    ids=["cicc", "cudafe++", "ptxas"],
)
def test_an_error_in_a_stage_is_nvccs(box: Sandbox, source: str) -> None:
    box.write("k.cu", source)
    box.same_as_bare(f"nvcc {TWO_GPUS} -c k.cu", fails=True, timeout=TIMEOUT_SECONDS)


@pytest.mark.long
@pytest.mark.parametrize("columns", [0, 100])
def test_warnings_keep_their_order(box: Sandbox, columns: int) -> None:
    box.write(
        "k.cu",
        "__global__ void k() {\n#if __CUDA_ARCH__ == 750\nint a;\n#else\nint b;\n#endif\n}\n"
        "bool host(int a, unsigned b) { return a < b; }\n",
    )
    argv = box.split(f"nvcc {TWO_GPUS} -Xcompiler -Wextra -c k.cu")
    expected = box.run(argv, columns=columns, timeout=TIMEOUT_SECONDS)
    assert "sign-compare" in expected.stderr
    assert box.ccshim(*argv, columns=columns, timeout=TIMEOUT_SECONDS) == expected


def run_killing(box: Sandbox, program: str, number: int, times: int) -> tuple[Result, int]:
    """Compile k.cu, and end the first runs of a program. Returns how many were ended."""
    box.write("k.cu", "#include <map>\n#include <string>\n" + KERNEL)
    process = box.start(box.launched("nvcc -c k.cu"))
    ended: set[int] = set()
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        # cicc outlives the first signal that was sent to it, as it expects a fault to repeat.
        for pid in pids_named(process.pid, program, cpu_seconds=0.1):
            if pid in ended or len(ended) < times:
                ended.add(pid)
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        time.sleep(0.02)
    return box.finish(process, timeout=TIMEOUT_SECONDS), len(ended)


@pytest.mark.parametrize(
    ("number", "verb"),
    [
        (signal.SIGKILL, "was killed"),
        pytest.param(signal.SIGSEGV, "crashed", marks=pytest.mark.long),
    ],
)
def test_only_the_stage_that_died_runs_again(box: Sandbox, number: int, verb: str) -> None:
    del box.env["CCSHIM_FALLBACK"]
    result, ended = run_killing(box, "cicc", number, 1)
    assert (result.exit, ended) == (0, 1), result
    assert f"ccshim: cicc {verb}" in result.stderr
    assert (box.stats()["stage_misses"], box.stats()["fallbacks"]) == (4, 1)
    assert fat_binary(box, "k.o")
    assert not list(box.tmp.iterdir())


@pytest.mark.long
def test_no_other_host_compiler_is_tried_for_a_crash_in_cicc(box: Sandbox) -> None:
    box.env["CCSHIM_FALLBACK"] = tool("clang++")
    result, ended = run_killing(box, "cicc", signal.SIGSEGV, 9)
    assert (result.exit != 0, ended) == (True, 2), result
    assert "another host compiler would not help" in result.stderr


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_call_leaves_no_stage(box: Sandbox, number: int) -> None:
    process = box.start(box.launched(f"nvcc {TWO_GPUS} -c k.cu"))
    wait_until(lambda: pids_named(process.pid, "cicc"), "cicc runs", TIMEOUT_SECONDS)
    process.send_signal(number)
    assert box.finish(process).exit != 0
    wait_until(lambda: not programs_in_session(process.pid), "all has ended")
    assert not list(box.tmp.glob("ccshim-*"))
    assert not (box.work / "k.o").exists()


@pytest.mark.long
def test_a_stopped_call_goes_on(box: Sandbox) -> None:
    process = box.start(box.launched("nvcc -c k.cu"))
    wait_until(lambda: pids_named(process.pid, "cicc"), "cicc runs", TIMEOUT_SECONDS)
    os.killpg(process.pid, signal.SIGSTOP)
    time.sleep(0.3)
    os.killpg(process.pid, signal.SIGCONT)
    assert box.finish(process, timeout=TIMEOUT_SECONDS) == Result(0, "", "")
    assert box.stats()["stage_misses"] == 4


@pytest.mark.long
@pytest.mark.parametrize(("memory", "most"), [("300M", 1), ("20G", 2)])
def test_threads_stay_within_the_budget(box: Sandbox, memory: str, most: int) -> None:
    box.write("k.cu", "#include <map>\n#include <regex>\n" + KERNEL)
    process = box.start(
        box.launched(f"nvcc --threads 2 {TWO_GPUS} -c k.cu"), env={"CCSHIM_MEMORY": memory}
    )
    counts = set()
    while process.poll() is None:
        counts.add(len(pids_named(process.pid, "cicc")))
        time.sleep(0.02)
    assert (box.finish(process).exit, max(counts)) == (0, most)


@pytest.mark.long
def test_a_host_script_is_never_run_twice_at_once(box: Sandbox) -> None:
    busy = box.root / "busy"
    box.script("host/g++", f'mkdir {busy} || exit\n{shlex.quote(tool("g++"))} "$@" && rmdir {busy}')
    box.compile(f"nvcc -ccbin host/g++ {TWO_GPUS} -c k.cu", timeout=TIMEOUT_SECONDS)
    assert box.stats()["stage_misses"] == 5


@pytest.mark.long
def test_a_link_that_a_killed_call_left(box: Sandbox) -> None:
    process = box.start(box.launched("nvcc -c k.cu"))
    wait_until(lambda: pids_named(process.pid, "cicc"), "cicc runs", TIMEOUT_SECONDS)
    os.killpg(process.pid, signal.SIGKILL)
    box.finish(process)
    assert list(box.tmp.glob("ccshim-*/link"))
    stages(box, "nvcc -c k.cu")
    assert not list(box.tmp.glob("ccshim-*/link"))


@pytest.mark.long
def test_verify(box: Sandbox) -> None:
    stages(box, "nvcc -c k.cu")
    box.compile("nvcc -c k.cu", env={"CCSHIM_CACHE": "verify"}, timeout=TIMEOUT_SECONDS)
    stats = box.stats()
    assert (stats["verified"], stats["mismatches"], stats["stage_hits"]) == (1, 0, 4)
    assert box.why().endswith("verified")
