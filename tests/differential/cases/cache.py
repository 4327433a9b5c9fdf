"""Sharing and damaging the cache."""

import contextlib
from collections.abc import Callable


from differential.harness import Hit, Play, case
from differential.patterns import build_each
from support.sources import BRANCHES, PLAIN, USES_V, WARNS


@case(Hit.ALWAYS)
def concurrent_same_compile(p: Play) -> None:
    """Several callers ask for the same result at once."""
    p.write("a.c", WARNS)
    for _ in range(2):
        p.build_together([f"gcc -Wall -MD -c a.c -o {n}.o" for n in range(4)])


def build_across_damage(p: Play, damage: Callable[[bytes], bytes]) -> None:
    build_each(p, BRANCHES, "gcc -c a.c")
    p.wait(0.1)
    for path in p.cache_files():
        with contextlib.suppress(OSError), path.open("r+b") as file:
            data = damage(file.read(1 << 24))
            file.seek(0)
            file.write(data)
            file.truncate()
    p.build("gcc -c a.c")


@case(Hit.ALWAYS)
def cache_truncated(p: Play) -> None:
    """Every cache file loses its second half."""
    build_across_damage(p, lambda data: data[: len(data) // 2])


@case(Hit.ALWAYS)
def cache_deleted(p: Play) -> None:
    """Every cache file is deleted between compiles."""
    build_each(p, PLAIN, "gcc -c a.c")
    for path in list(p.cache_files()):
        path.unlink(missing_ok=True)
    p.build("gcc -c a.c")


@case(Hit.ALWAYS)
def concurrent_different_compiles(p: Play) -> None:
    """Several callers create the cache and store different results at once."""
    p.write("a.c", USES_V)
    for _ in range(2):
        p.build_together([f"gcc -DV={n} -c a.c -o {n}.o" for n in range(8)])
