"""How time and disk use grow with the store, the step and the command."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path
from statistics import median

from .contenders import Bench, Ccshim, Contender, in_turn
from .hit import OUTPUTS, RUNS_PER_ROUND, Sample, confirm_hits, milliseconds, samples, warm_up
from .process import BenchError, run, settle, timed
from .report import Report

ENTRIES = 500_000
ARCHIVED = 100_000
MOST_SLOWDOWN = 1.2
MOST_DISK = 1.2
CHURN_MEGABYTES = (4, 16, 64)
# Four times the work may take this many times as long; by the square it would take sixteen.
MOST_FOR_FOURFOLD = 5.0
HEADERS, FOLDERS, ARGUMENTS = 5000, 500, 100_000
FEW_HEADERS, FEW_FOLDERS = 100, 10
# As the number of headers, then of folders. Each pair is a step and one four times its size.
GROWTH = {
    "headers": ((HEADERS // 4, FEW_FOLDERS), (HEADERS, FEW_FOLDERS)),
    "include folders": ((FEW_HEADERS, FOLDERS // 4), (FEW_HEADERS, FOLDERS)),
    "both": ((HEADERS // 4, FOLDERS // 4), (HEADERS, FOLDERS)),
}
WORDS = {
    "macros": "-DM{}=1",
    "include folders": "-I/nowhere{}/include",
    "objects": "{}.o",
    "linker options": "-Wl,--defsym,s{}=1",
    "flags that a rule drops": "-Wdropped{}",
}


def fill_store(bench: Bench, cache: Ccshim, max_size: int, *arguments: str | int) -> str:
    program = bench.scratch / "fill-store"
    run(["make", "-s", program], Path(__file__).parents[2])
    folder = cache.env["CCSHIM_DIR"]
    return run([program, folder, str(max_size), *map(str, arguments)], bench.scratch)


def large_store(bench: Bench, report: Report) -> None:
    """time of a hit among 500,000 other entries"""
    empty, full = bench.ccshim(), bench.ccshim()
    caches: list[Contender] = [empty, full]
    fill_store(bench, full, 10 << 30, "many", ENTRIES)
    os.sync()
    rows = []
    for sample in samples(bench):
        expected = warm_up(sample, caches)
        times: dict[Contender, list[float]] = {cache: [] for cache in caches}
        for number in range(10 * bench.rounds):
            for cache in in_turn(caches, number):
                times[cache] += milliseconds(cache, sample, RUNS_PER_ROUND // 4, replace=False)
                confirm_hits(cache, RUNS_PER_ROUND // 4, sample, expected)
        alone, crowded = (median(times[cache]) for cache in caches)
        ratio = crowded / alone
        rows.append((f"`{sample.name}`", f"{alone:.2f}", f"{crowded:.2f}", f"{ratio:.2f}"))
        report.target(
            f"A hit on `{sample.name}` among {ENTRIES:,} entries takes at most {MOST_SLOWDOWN} "
            "times one in an empty store",
            f"{ratio:.2f}",
            ratio <= MOST_SLOWDOWN,
        )
    verdict = full.ask("verify").strip()
    report.heading("A large store")
    report.paragraph(
        f"The other entries are small and made up, each with a blob of its own, and take "
        f"{full.stats()['size_bytes'] / 1e6:.0f} MB. `verify` then says: {verdict}"
    )
    report.table(["Source", "Empty store, ms", f"{ENTRIES:,} entries, ms", "Ratio"], rows)


def time_command(cache: Ccshim, *arguments: str | Path) -> tuple[float, float, str]:
    """Seconds, the peak of memory in MB, and what it printed."""
    report = cache.home / "time"
    said = run(
        ["time", "-f", "%e %M", "-o", report, *cache.launcher, *arguments], cache.home, cache.env
    )
    seconds, kibibytes = report.read_text().split()
    return float(seconds), int(kibibytes) * 1024 / 1e6, said


def archives(bench: Bench, report: Report) -> None:
    """time and memory of export and import, up to 100,000 entries"""
    figures, rows = [], []
    for count in (ARCHIVED // 4, ARCHIVED):
        source, target = bench.ccshim(), bench.ccshim()
        fill_store(bench, source, 10 << 30, "many", count)
        path = source.home / "entries.ccshim"
        *exporting, _ = time_command(source, "export", path)
        *importing, said = time_command(target, "import", path)
        if f"Imported {count:,} entries." not in said:
            raise BenchError(f"{count} entries: {said}")
        figures.append((*exporting, *importing))
        sizes = (path.stat().st_size / 1e6, *figures[-1])
        rows.append((f"{count:,}", *(f"{number:.1f}" for number in sizes)))
    names = ["Export, s", "Export, MB", "Import, s", "Import, MB"]
    for name, fewer, more in zip(names, *figures, strict=True):
        ratio = more / max(fewer, 0.01)
        report.target(
            f"{name}: four times the entries take at most {MOST_FOR_FOURFOLD:g} times that",
            f"{ratio:.1f}",
            ratio <= MOST_FOR_FOURFOLD,
        )
    report.heading("Large archives")
    report.paragraph("The entries are small and made up, each with a blob of its own.")
    report.table(["Entries", "Archive, MB", *names], rows)


def project(bench: Bench, headers: int, folders: int) -> Sample:
    """Built out of tree with absolute paths, as CMake does. The headers are spread evenly."""
    top = bench.folder()
    for name in ("build", *(f"inc{number}" for number in range(folders))):
        (top / name).mkdir()
    for number in range(headers):
        (top / f"inc{number * folders // headers}/h{number}.h").write_text(f"int v{number};\n")
    (top / "build/a.c").write_text("".join(f"#include <h{n}.h>\n" for n in range(headers)))
    (top / "build/folders").write_text("".join(f"-I{top}/inc{n}\n" for n in range(folders)))
    command = ["gcc", "@folders", "-MD", "-c", "a.c", "-o", OUTPUTS[0]]
    return Sample(f"{headers} headers", top / "build", command)


def time_step(bench: Bench, sample: Sample) -> tuple[float, ...]:
    """Milliseconds for the bare compiler, a miss and a hit."""
    bare = 1000 * timed(sample.command, sample.folder, {})
    expected = sample.outputs()
    cache = bench.ccshim()
    miss = 1000 * timed([*cache.launcher, *sample.command], sample.folder, cache.env)
    if cache.take_counts().misses != 1:
        raise BenchError(f"{sample.name}: {cache.ask('why')}")
    runs = 20 * bench.rounds
    hit = median(milliseconds(cache, sample, runs, replace=False))
    confirm_hits(cache, runs, sample, expected)
    return bare, miss, hit


def growth(bench: Bench, report: Report) -> None:
    """time of a hit and a miss, up to 5,000 headers and 500 include folders"""
    projects = {size: project(bench, *size) for pair in GROWTH.values() for size in pair}
    settle()
    times = {size: time_step(bench, sample) for size, sample in projects.items()}
    for what, (small, large) in GROWTH.items():
        bare, miss, hit = (b / a for a, b in zip(times[small], times[large], strict=True))
        # Each header is sought in each folder, so the compiler's own time grows by the square.
        most_for_miss = MOST_FOR_FOURFOLD / 4 * max(bare, 16 if what == "both" else 4)
        report.target(
            f"With four times the {what.replace('both', 'headers and folders')}, a hit takes at "
            f"most {MOST_FOR_FOURFOLD:g} times as long and a miss {most_for_miss:.0f}",
            f"{hit:.1f} and {miss:.1f}",
            hit <= MOST_FOR_FOURFOLD and miss <= most_for_miss,
        )
    report.heading("Many headers and include folders")
    report.paragraph("One bare compile, one miss, and the median of the hits.")
    report.table(
        ["Headers", "Folders", "Bare, ms", "Miss, ms", "Hit, ms"],
        [
            (*size, f"{bare:.0f}", f"{miss:.0f}", f"{hit:.1f}")
            for size, (bare, miss, hit) in times.items()
        ],
    )


def time_words(bench: Bench, word: str, count: int) -> float:
    """Milliseconds for a hit. The compiler is `true`, since only ccshim's own time counts."""
    cache = bench.ccshim()
    (cache.home / "a.c").write_text("")
    (cache.home / "words").write_text("\n".join(map(word.format, range(count))))
    (cache.home / ".ccshim.conf").write_text("[rule r]\ndrop = -Wdropped*\n")
    sample = Sample(word, cache.home, shlex.split("true -c a.c @words"))
    run([*cache.launcher, *sample.command], sample.folder, cache.env)
    runs = 3 * bench.rounds
    times = milliseconds(cache, sample, runs, replace=True)
    if cache.take_counts().hits != runs:
        raise BenchError(f"{count} words such as {word}: {cache.ask('why')}")
    return median(times)


def arguments(bench: Bench, report: Report) -> None:
    """time of a hit, up to 100,000 arguments"""
    rows = []
    for kind, word in WORDS.items():
        fewer, more = (time_words(bench, word, count) for count in (ARGUMENTS // 4, ARGUMENTS))
        rows.append((kind.capitalize(), f"{fewer:.0f}", f"{more:.0f}"))
        report.target(
            f"With four times the {kind} in a command, a hit takes at most "
            f"{MOST_FOR_FOURFOLD:g} times as long",
            f"{more / fewer:.1f}",
            more / fewer <= MOST_FOR_FOURFOLD,
        )
    report.heading("Many arguments")
    report.paragraph("Medians of hits, with `true` for a compiler.")
    report.table(["Arguments", f"{ARGUMENTS // 4:,}, ms", f"{ARGUMENTS:,}, ms"], rows)


def churn(bench: Bench, report: Report) -> None:
    """disk use while entries of all sizes come and go"""
    rows = []
    for megabytes in CHURN_MEGABYTES:
        cache, limit = bench.ccshim(), megabytes << 20
        output = fill_store(bench, cache, limit, "churn", 400 + 100 * megabytes, 1)
        peak, stored = (int(number) / limit for number in output.split())
        cache.ask("verify")
        kept = cache.stats()["size_bytes"] / limit
        rows.append((f"{megabytes}M", f"{stored:.0f}", f"{peak:.2f}", f"{kept:.2f}"))
        report.target(
            f"Under churn, a cache of {megabytes}M takes at most {MOST_DISK} times that on disk",
            f"{peak:.2f}",
            peak <= MOST_DISK,
        )
    report.heading("Disk use under churn")
    report.paragraph(
        "As multiples of `max_size`. Made-up entries of up to 32 KiB go in, then ones of up to a "
        "32nd of the limit, with a hit on an earlier one after each. It is measured each time."
    )
    report.table(["`max_size`", "Written", "Most on disk", "In use at the end"], rows)


SECTIONS: dict[str, Callable[[Bench, Report], None]] = {
    "store": large_store,
    "archives": archives,
    "growth": growth,
    "arguments": arguments,
    "churn": churn,
}
