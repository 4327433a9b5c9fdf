"""What caching nvcc stage by stage saves after each kind of change, on CUTLASS kernels."""

import os
import re
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .contenders import Bench, Contender
from .paired import Job, cpu_seconds
from .process import BenchError, run, settle, timed
from .report import Report

SOURCE = """\
// Multiplies square matrices in three layouts.
#include <cutlass/gemm/device/gemm.h>

using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;

template <typename A, typename B> bool multiply(int n, const float *a, const float *b, float *c) {
    cutlass::gemm::device::Gemm<float, A, float, B, float, Rows> gemm;
    return gemm({{n, n, n}, {a, n}, {b, n}, {c, n}, {c, n}, {1, 0}}) == cutlass::Status::kSuccess;
}

bool multiply_all(int n, const float *a, const float *b, float *c) {
    return n <= 4096 && multiply<Rows, Rows>(n, a, b, c) && multiply<Rows, Columns>(n, a, b, c) &&
           multiply<Columns, Rows>(n, a, b, c);
}
"""
COMMENT_EDIT = "Multiplies square matrices", "Finds the product of two matrices"
HOST_EDIT = "n <= 4096", "n <= 8192"
TWO_GPUS, THREE_GPUS = (75, 80), (75, 80, 86)
MOST_WALL_RATIO = 0.7
# nvcc puts hashes of the source's path into the names of internal symbols.
MODULE_ID = re.compile(rb"[0-9a-f]{8}_7_gemm_cu_[0-9a-f]{8}")


@dataclass(frozen=True)
class Row:
    change: str
    most: float
    seconds: dict[str, float]
    has_same_device_code: bool

    def ratio(self, name: str) -> float:
        return self.seconds[name] / self.seconds["bare"]


class Checkout:
    """One source, compiled in a build folder by absolute path, as CMake does."""

    def __init__(self, bench: Bench) -> None:
        root = bench.folder()
        self.source, self.build = root / "gemm.cu", root / "build"
        self.build.mkdir()
        self.source.write_text(SOURCE)
        run(["git", "init", "-q"], root)
        settle()

    def edit(self, old: str, new: str) -> None:
        self.source.write_text(self.source.read_text().replace(old, new))
        settle()

    def command(self, who: Contender, gpus: Sequence[int]) -> list[str]:
        flags = ["-std=c++17", "-O2", "--expt-relaxed-constexpr", "--no-compress"]
        flags += [f"-I{os.environ['CUTLASS_DIR']}/include"]
        for number in gpus:
            flags += ["-gencode", f"arch=compute_{number},code=sm_{number}"]
        return [*who.launcher, "nvcc", *flags, "-c", str(self.source), "-o", f"{who.name}.o"]

    def race(self, all_of: Sequence[Contender], gpus: Sequence[int], core: int) -> dict[str, float]:
        jobs = [Job(self.command(who, gpus), self.build, who.env) for who in all_of]
        return dict(zip((who.name for who in all_of), cpu_seconds([jobs], core), strict=True))

    def device_code(self, name: str, masks_ids: bool) -> bytes:
        run(["objcopy", "-Obinary", "-j.nv_fatbin", f"{name}.o", "fatbin"], self.build)
        code = (self.build / "fatbin").read_bytes()
        if b"\x7fELF" not in code:
            raise BenchError(f"{name}.o holds no device code")
        return MODULE_ID.sub(b"", code) if masks_ids else code

    def has_same_device_code(self, masks_ids: bool = False) -> bool:
        return self.device_code("ccshim", masks_ids) == self.device_code("bare", masks_ids)

    def measure(
        self,
        change: str,
        most: float,
        all_of: Sequence[Contender],
        core: int,
        gpus: Sequence[int] = TWO_GPUS,
    ) -> Row:
        for stale in self.build.glob("*.o"):
            stale.unlink()
        seconds = self.race(all_of, gpus, core)
        relocates = any("CCSHIM_RELOCATE" in who.env for who in all_of)
        return Row(change, most, seconds, self.has_same_device_code(masks_ids=relocates))


def edits(bench: Bench, core: int) -> list[Row]:
    checkout, contenders = Checkout(bench), bench.contenders()
    rows = [checkout.measure("A cold compile", 1.03, contenders, core)]
    checkout.edit(*COMMENT_EDIT)
    rows.append(checkout.measure("An edit to a comment", 0.15, contenders, core))
    checkout.edit(*HOST_EDIT)
    return [*rows, checkout.measure("An edit to host code only", 0.85, contenders, core)]


def checkouts_and_architectures(bench: Bench, core: int) -> list[Row]:
    first, second = Checkout(bench), Checkout(bench)
    bare, ccache, relocating = contenders = bench.contenders()
    ccache.env |= {"CCACHE_BASEDIR": str(bench.scratch), "CCACHE_NOHASHDIR": "1"}
    relocating.env["CCSHIM_RELOCATE"] = "on"
    rows = [
        first.measure("A cold compile, with `relocate = on`", 1.03, contenders, core),
        second.measure("A second checkout, with `relocate = on`", 0.02, contenders, core),
    ]
    plain = bench.ccshim()
    first.race([plain], TWO_GPUS, core)
    change = "A third architecture added to two"
    return [*rows, first.measure(change, 0.55, [bare, ccache, plain], core, THREE_GPUS)]


def wall_time(bench: Bench, cores: Sequence[int]) -> Row:
    checkout = Checkout(bench)
    pinned = ["taskset", "-c", ",".join(map(str, cores))]
    seconds = {
        who.name: timed([*pinned, *checkout.command(who, TWO_GPUS)], checkout.build, who.env)
        for who in (Contender(), bench.ccshim())
    }
    change = "A cold compile on two idle cores"
    return Row(change, MOST_WALL_RATIO, seconds, checkout.has_same_device_code())


def changes(bench: Bench, report: Report) -> None:
    """CUTLASS kernels after an edit, with a new architecture and in a second checkout"""
    cores = sorted(os.sched_getaffinity(0))[:2]
    if not shutil.which("nvcc"):
        raise BenchError("nvcc is not on PATH")
    if not Path(os.environ.get("CUTLASS_DIR", ""), "include/cutlass/cutlass.h").is_file():
        raise BenchError("needs CUTLASS: install micromamba, or set CUTLASS_DIR to its folder")
    if len(cores) < 2:
        raise BenchError("needs two cores")
    with ThreadPoolExecutor() as pool:
        lanes = [pool.submit(edits, bench, cores[0])]
        lanes.append(pool.submit(checkouts_and_architectures, bench, cores[1]))
    rows = [row for lane in lanes for row in lane.result()]
    wall = wall_time(bench, cores)

    for row in (*rows, wall):
        kind, ratio = "wall" if row is wall else "CPU", row.ratio("ccshim")
        wanted = f"{row.change}: at most {row.most:g} of bare nvcc's {kind} time"
        report.target(wanted, f"{ratio:.3f}", ratio <= row.most)
    same = [row.has_same_device_code for row in (*rows, wall)]
    report.target("The device code equals bare nvcc's", f"{sum(same)} of {len(same)}", all(same))
    release = run(["nvcc", "--version"], bench.scratch).partition("release ")[2].partition(",")[0]
    report.heading("nvcc, stage by stage")
    report.paragraph(
        f"nvcc {release} with `-O2` on three CUTLASS matrix products, for {len(TWO_GPUS)} "
        "architectures. The compiles of a row start together on one core, once, and each is "
        "charged the CPU time of all its processes. A cold compile has an empty cache, so it "
        "includes hashing the toolkit. Where ccshim has `relocate`, ccache has `base_dir` and no "
        "`hash_dir`. The device code is the `.nv_fatbin` section. Under `relocate` it is compared "
        "without the module id, which nvcc makes from the source's path."
    )
    report.table(
        ["Change", "Bare, CPU s", "ccache / bare", "ccshim / bare", "Device code"],
        [
            (
                row.change,
                f"{row.seconds['bare']:.1f}",
                *(f"{row.ratio(name):.3f}" for name in ("ccache", "ccshim")),
                "same" if row.has_same_device_code else "**differs**",
            )
            for row in rows
        ],
    )
    report.paragraph(
        f"{wall.change} takes {wall.seconds['ccshim']:.1f} s of wall time, against "
        f"{wall.seconds['bare']:.1f} s bare: {wall.ratio('ccshim'):.2f}."
    )


SECTIONS = {"stages": changes}
