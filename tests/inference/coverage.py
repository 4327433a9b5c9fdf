"""Compares what two caches depend on, after the same calls have filled one with each observer.

Each path that the seccomp observer saw in a compile must be covered by the inferred facts, or be in
EXCUSED.
"""

import functools
import os
import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from support.machine import CCSHIM, TESTS, is_sanitized, tool

# From cache/trace/fact.h.
STAT, READ, READLINK, CAN_READ, CAN_RUN, RUN, TIME, OUTLINE = 1, 2, 4, 16, 64, 128, 256, 512
ABSENT, FILE, DIRECTORY = 0, 1, 2

LAYERS = [f"cache/{name}" for name in ("util", "config", "store", "trace")] + [
    f"wrapper/{name}" for name in ("print", "args", "process", "compiler", "mentions", "step")
]

TOOLKITS = "clang looks for CUDA and ROCm, and uses them only for those languages"
TOOLKIT_PARTS = ("bin", "include", "include/cuda.h", "lib", "lib64", "nvvm/libdevice")

# Why a path cannot matter: the pattern of such paths, and all that may have been asked of them.
EXCUSED = {
    "the locale and the terminal affect only messages, and are recorded if there are any": (
        r"/(lib|share)/locale(/|$)|/gconv/|terminfo(/|$)",
        ~0,
    ),
    "clang looks for a file by the name that it gives standard input": (r"^<stdin>$", STAT),
    TOOLKITS: (
        r"cuda|rocm|/\.hipVersion$|/hip/version$|/share/hip$|/ptxas$|/opt$|^/usr/local$",
        ~0,
    ),
}
EXCUSED_IN_COMPILES = {
    "drivers look for the linker's folders and libraries even when they do not link": (
        r"^(?!.*include)(.*/lib(32|64|x32)?(/|$)(?!.*\.(h|cfg|specs)$)|/usr/[^/]*-linux-gnu(/|$))",
        STAT,
    ),
    "gcc looks for the linker's helpers when it only lists dependencies": (
        r"/(collect2|lto-wrapper|liblto_plugin\.so)$",
        STAT | CAN_READ | CAN_RUN,
    ),
}
EXCUSED_IN_LINKS = {
    "gcc looks for helpers that it runs only for LTO, or on other systems": (
        r"(^|[/-])(g?nm|g?strip|gcc|lto-wrapper)$",
        STAT | CAN_RUN,
    ),
    "mold's threads look for libraries that only schedule them": (
        r"/lib(tcm|irml|iomp5|tbbbind\w*|tbbmalloc)\.so|/(glibc-hwcaps|tls|haswell|avx512_1|x86_64)(/|$)",
        STAT | READ,
    ),
    "the loader looks at its own folders when it has not found those libraries": (
        r"^(/usr)?/lib(/\w+-linux-gnu)?$",
        STAT,
    ),
    "conda's linker looks for its settings in the folder that it was built in": (
        r"/feedstock_root/build_artifacts/.*/etc/ld\.so\.conf$",
        READ,
    ),
}
RESOLVED = "a link resolves its inputs only to tell which are one file, which is checked too"
LISTED = "gold lists a folder only to look for libraries in it"
OWN_OUTPUT = "a link looks at what it is about to write"
UNRESOLVED = "gcc resolves the path of a header before it finds that there is none"


@dataclass(frozen=True)
class Fact:
    asks: int
    kind: int


@dataclass
class Result:
    facts: dict[str, Fact] = field(default_factory=dict)
    searches: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)


@dataclass
class Comparison:
    calls: int = 0
    links: int = 0
    covered: int = 0
    excused: Counter[str] = field(default_factory=Counter)
    gaps: list[str] = field(default_factory=list)


@functools.cache
def lister() -> tuple[Path, object]:
    """The program, and what keeps its folder in being."""
    top, folder = TESTS.parent, tempfile.TemporaryDirectory()
    wanted = [p.relative_to(top) for layer in LAYERS for p in (top / layer).glob("*.c")]
    objects = [CCSHIM.parent.parent / "obj" / p.with_suffix(".o") for p in wanted]
    flags = ["-fsanitize=address,undefined"] if is_sanitized() else ["-Wl,--gc-sections,-S"]
    libraries = ["-llmdb", "-lzstd", "-linih", "-ljansson", "-lcrypto", "-lpthread"]
    program = Path(folder.name, "list_facts")
    source = TESTS / "fixtures/list_facts.c"
    command = [tool("gcc"), "-D_GNU_SOURCE", f"-I{top}", source, "-o", program]
    subprocess.run([*command, *flags, *objects, *libraries], check=True)
    return program, folder


def tidy(path: str) -> str:
    """Without the parts that change nothing, and with ".." worked out in the machine's folders."""
    names = [name for name in path.split("/") if name not in ("", ".")]
    path = "/" * path.startswith("/") + "/".join(names) or "."
    if ".." in names and path.startswith("/") and not path.startswith(tempfile.gettempdir() + "/"):
        climbed, _, rest = path.rpartition("/..")
        return os.path.realpath(climbed + "/..").rstrip("/") + rest or "/"
    return path


def results(cache: Path) -> dict[tuple[str, int], Result]:
    """By the name of each call, and how many of that name came before it."""
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    text = subprocess.run([lister()[0], cache], env=env, capture_output=True, check=True).stdout
    found: dict[tuple[str, int], Result] = {}
    seen: Counter[str] = Counter()
    result = Result()
    for kind, *fields in (line.split("\t") for line in os.fsdecode(text).split("\n")):
        if kind == "call":
            result = found[fields[0], seen[fields[0]]] = Result()
            seen[fields[0]] += 1
        elif kind == "fact":
            earlier = result.facts.get(tidy(fields[2]), Fact(0, 0))
            result.facts[tidy(fields[2])] = Fact(int(fields[0]) | earlier.asks, int(fields[1]))
        elif kind in ("search", "write"):
            (result.searches if kind == "search" else result.writes).add(tidy(fields[0]))
    return found


def below(folder: str, facts: dict[str, Fact]) -> list[Fact]:
    start = "" if folder == "." else folder.rstrip("/") + "/"
    return [fact for path, fact in facts.items() if path.startswith(start)]


def is_covered(path: str, seen: Fact, inferred: dict[str, Fact]) -> bool:
    same = inferred.get(path)
    if seen.kind == ABSENT:
        above = [inferred.get(str(folder)) for folder in Path(path).parents]
        is_listed = bool(above and above[0] and above[0].asks & READ)
        if is_listed or any(fact and fact.kind != DIRECTORY for fact in (same, *above)):
            return True
    if not same:
        # Compilers look at a folder only on their way to what is in it.
        return seen.kind != FILE and seen.asks == STAT and bool(below(path, inferred))
    if path.endswith(".h") and seen.kind == same.kind == DIRECTORY:
        return True  # It is opened as a header would be, but never listed.
    is_looser = bool(same.asks & ~seen.asks & OUTLINE and seen.asks & READ)
    return not is_looser and not seen.asks & ~same.asks & (READ | READLINK | TIME)


def is_above_cwd(path: str, seen: Fact, call: str) -> bool:
    """The name of a call starts with its working directory, which exists and has no link in it."""
    is_only_seen = seen.kind == DIRECTORY and not seen.asks & ~(STAT | READLINK)
    return is_only_seen and call.startswith(path.rstrip("/") + "/")


def is_dead_end(path: str, inferred: Result) -> bool:
    """Of a search of PATH, which the result depends on by what it finds."""
    folder, _, name = path.rpartition("/")
    return name in inferred.searches and folder in os.environ["PATH"].split(":")


def listed_excuse(path: str, fact: Fact, more: dict[str, tuple[str, int]]) -> str | None:
    for reason, (pattern, asks) in (EXCUSED | more).items():
        if re.search(pattern, path) and not fact.asks & ~asks:
            return reason
    return None


def is_around_ptxas(path: str, fact: Fact, seen: dict[str, Fact]) -> bool:
    """clang resolves the ptxas on PATH, and tries the folder above it as a CUDA toolkit."""
    found = [Path(name) for name in seen if name.endswith("/ptxas") and seen[name].kind != ABSENT]
    parts = {ptxas.parent.parent / part for ptxas in found for part in TOOLKIT_PARTS}
    above = {folder for ptxas in found for folder in ptxas.parents}
    return Path(path) in parts | above and not fact.asks & ~(STAT | READLINK)


def excuse_in_link(path: str, fact: Fact, seen: Result, other: Result) -> str | None:
    rest = Fact(fact.asks & ~READLINK, fact.kind)
    if not rest.asks or is_covered(path, rest, other.facts):
        return RESOLVED
    is_gold = any(name.endswith("ld.gold") for name in seen.facts)
    if is_gold and fact.kind == DIRECTORY and path in other.facts:
        return LISTED
    if fact.kind == ABSENT and any(f"{name}/".startswith(f"{path}/") for name in other.writes):
        return OWN_OUTPUT
    return listed_excuse(path, fact, EXCUSED_IN_LINKS)


def excuse(path: str, fact: Fact, seen: dict[str, Fact]) -> str | None:
    if reason := listed_excuse(path, fact, EXCUSED_IN_COMPILES):
        return reason
    leads_nowhere = not any(
        other.asks & READLINK and other.kind == FILE for other in below(path, seen)
    )
    is_step = fact.asks & READLINK and not fact.asks & READ and fact.kind != FILE
    return UNRESOLVED if is_step and leads_nowhere else None


def is_link(result: Result) -> bool:
    programs = (path for path, fact in result.facts.items() if fact.asks & RUN and fact.asks & READ)
    return any(re.search(r"[/-](collect2|l?ld(64)?(\.\w+)?|mold)(-\d+)?$", p) for p in programs)


def compare(observed: Path, inferred: Path, total: Comparison) -> None:
    others = results(inferred)
    for call, seen in results(observed).items():
        other = others.get(call)
        if not seen.facts or not other or not other.facts:
            continue
        links = is_link(seen)
        total.calls += 1
        total.links += links
        searches = seen.searches - other.searches - {"ptxas", ".."}
        if links:
            searches = {n for n in searches if not listed_excuse(n, Fact(0, 0), EXCUSED_IN_LINKS)}
        gaps = [f"the search for {name}" for name in searches]
        cwd = call[0].partition(": ")[0] + "/"
        gaps += [f"the output {path}" for path in seen.writes ^ other.writes]
        for path, fact in seen.facts.items():
            # GNU ld spells $ORIGIN in full.
            names = {path, path.removeprefix(cwd) if links else path}
            is_known = any(is_covered(name, fact, other.facts) for name in names)
            is_known |= links and fact.kind == ABSENT and is_dead_end(path, other)
            if is_known or is_above_cwd(path, fact, call[0]):
                total.covered += 1
            elif reason := (
                excuse_in_link(path, fact, seen, other) if links else excuse(path, fact, seen.facts)
            ):
                total.excused[reason] += 1
            elif is_around_ptxas(path, fact, seen.facts):
                total.excused[TOOLKITS] += 1
            else:
                gaps.append(f"{path} {fact}, inferred as {other.facts.get(path)}")
        total.gaps += [f"{call[0]}: {gap}" for gap in gaps]
