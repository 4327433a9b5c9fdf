"""The time that a hit takes when the compiler is nvcc."""

import shutil
from statistics import median

from .contenders import Bench, Contender, in_turn
from .hit import OUTPUTS, RUNS_PER_ROUND, WARM_UP_RUNS, Sample, milliseconds
from .process import BenchError, run, settle
from .report import Report

SOURCE = """\
#include <cstdio>
#include <vector>

__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += a * x[i];
}

void launch(const std::vector<float> &factors, int n, const float *x, float *y) {
    for (float a : factors)
        saxpy<<<(n + 255) / 256, 256>>>(n, a, x, y);
    std::puts(cudaGetErrorString(cudaDeviceSynchronize()));
}
"""
ARCHITECTURES = (75, 80)
LEAST_SPEEDUP = 4.0


def saxpy(bench: Bench) -> Sample:
    folder = bench.folder()
    (folder / "saxpy.cu").write_text(SOURCE)
    settle()
    command = ["nvcc", "-O2", "-MD", "-MF", OUTPUTS[1], "-c", "saxpy.cu", "-o", OUTPUTS[0]]
    for number in ARCHITECTURES:
        command += ["-gencode", f"arch=compute_{number},code=sm_{number}"]
    return Sample("saxpy.cu", folder, command)


def object_of(sample: Sample) -> bytes:
    """The dependency file is not compared: on a hit, ccache respells its first line."""
    return (sample.folder / OUTPUTS[0]).read_bytes()


def time_hits(cache: Contender, sample: Sample, runs: int, expected: bytes) -> list[float]:
    times = milliseconds(cache, sample, runs, replace=False)
    counts = cache.take_counts()
    if counts.direct_hits != runs:
        raise BenchError(f"{cache.name}: {runs} runs on {sample.name} gave {counts!r}")
    if object_of(sample) != expected:
        raise BenchError(f"{cache.name}: the object for {sample.name} is not that of its miss")
    return times


def warm_up(cache: Contender, sample: Sample) -> bytes:
    """Fills a cache, and returns the object of its miss: no two runs of nvcc give the same."""
    milliseconds(cache, sample, 1, replace=False)
    expected = object_of(sample)
    cache.take_counts()
    time_hits(cache, sample, WARM_UP_RUNS, expected)
    return expected


def latency(bench: Bench, report: Report) -> None:
    """time of a hit, for a CUDA file"""
    if not shutil.which("nvcc"):
        raise BenchError("nvcc is not on PATH")
    sample = saxpy(bench)
    release = run(["nvcc", "--version"], sample.folder).partition("release ")[2].partition(",")[0]
    bare, *caches = bench.contenders()
    expected = {cache.name: warm_up(cache, sample) for cache in caches}
    compiles = []
    hits: dict[str, list[float]] = {cache.name: [] for cache in caches}
    for number in range(bench.rounds):
        compiles += milliseconds(bare, sample, 1, replace=False)
        for cache in in_turn(caches, number):
            hits[cache.name] += time_hits(cache, sample, RUNS_PER_ROUND, expected[cache.name])
    ccache, ccshim = (median(hits[cache.name]) for cache in caches)
    speedup = ccache / ccshim
    report.target(
        f"An nvcc hit is at least {LEAST_SPEEDUP:g} times as fast as ccache's",
        f"{speedup:.2f}",
        speedup >= LEAST_SPEEDUP,
    )
    report.heading("Time of an nvcc hit")
    report.paragraph(
        f"nvcc {release} with `-O2 -MD` and {len(ARCHITECTURES)} architectures. Medians of "
        f"{bench.rounds} interleaved rounds, each of one bare compile and {RUNS_PER_ROUND} hits. "
        "Both caches' counters show that every run was a direct hit."
    )
    figures = f"{median(compiles):.0f}", f"{ccache:.2f}", f"{ccshim:.2f}", f"{speedup:.1f}"
    report.table(
        ["Source", "Bare, ms", "ccache, ms", "ccshim, ms", "Speed-up"],
        [(f"`{sample.name}`", *figures)],
    )
