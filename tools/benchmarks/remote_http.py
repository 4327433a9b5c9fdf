"""The remote cache over HTTP: the time of a hit, beside ccache on the same nginx."""

import shutil
from collections import defaultdict
from statistics import median

from . import projects
from .contenders import Bench, Ccache
from .process import BenchError, settle
from .remote_cache import DELAY_MS, VARIANTS, Variants
from .remote_setup import Relay, machine, nginx
from .report import Report


def remote_ccache(bench: Bench, port: int) -> Ccache:
    """With an empty local cache, and otherwise default settings."""
    ccache = bench.ccache()
    ccache.env["CCACHE_REMOTE_STORAGE"] = f"http://127.0.0.1:{port}/ccache"
    return ccache


def time_hits(bench: Bench, variants: Variants) -> dict[tuple[str, str], float]:
    """Median milliseconds for each route to the server and each cache."""
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    with nginx(bench) as port, Relay(port, DELAY_MS) as far:
        with machine(bench, port, remote=f"http://127.0.0.1:{port}/ccshim") as first:
            expected = variants.compile_all(first)
            first.ask("agent", "flush")
        variants.compile_all(remote_ccache(bench, port))
        for _ in range(bench.rounds):
            for route, door in (("loopback", port), (f"{DELAY_MS} ms away", far.port)):
                ccache = remote_ccache(bench, door)
                times[route, "ccache"] += variants.milliseconds(ccache, expected)
                if ccache.take_counts().direct_hits != VARIANTS + 1:
                    raise BenchError(f"not every run of ccache on {variants.name} was a direct hit")
                with machine(bench, door, remote=f"http://127.0.0.1:{door}/ccshim") as ccshim:
                    times[route, "ccshim"] += variants.milliseconds(ccshim, expected)
                    if ccshim.stats()["remote_hits"] != VARIANTS + 1:
                        raise BenchError(f"not every run was a remote hit: {ccshim.ask('why')}")
    return {key: median(values) for key, values in times.items()}


def http_hit(bench: Bench, report: Report) -> None:
    """time of a remote hit over HTTP, beside ccache"""
    gtest = projects.googletest() / "googletest"
    sample = gtest / "samples/sample1_unittest.cc"
    sources = {
        "-O2": Variants(bench, projects.gun_c(), ["gcc", "-O2"]),
        "-O0": Variants(bench, sample, ["g++", "-I."]),
        "-g": Variants(bench, gtest / "src/gtest-port.cc", ["g++", "-I.", "-g"]),
    }
    for variants in sources.values():
        shutil.copytree(gtest / "include", variants.folder, dirs_exist_ok=True)
        shutil.copytree(gtest / "src", variants.folder / "src")
    settle()
    rows = []
    for flag, variants in sources.items():
        times = time_hits(bench, variants)
        for route in dict.fromkeys(route for route, _ in times):
            theirs, ours = times[route, "ccache"], times[route, "ccshim"]
            name = f"`{variants.name}` at `{flag}`"
            rows.append((name, route, f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.2f}"))
            wanted = f"An HTTP hit on {name}, {route}, is faster than ccache's"
            report.target(wanted, f"{theirs / ours:.2f}", ours < theirs)
    report.heading("Time of a remote hit over HTTP")
    report.paragraph(
        f"From one nginx. Medians of {bench.rounds * VARIANTS} hits, each on an entry new to the "
        "machine, after one that starts ccshim's agent. ccache's are direct hits. A TCP relay adds "
        "the delay to each request, but not to opening a connection, which ccache does each time."
    )
    report.table(["Source", "Server", "ccache, ms", "ccshim, ms", "Speed-up"], rows)


SECTIONS = {"http": http_hit}
