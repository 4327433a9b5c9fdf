"""The real code that is built, from Debian's packages."""

from pathlib import Path

from .contenders import Bench
from .process import BenchError, run, settle


def packaged(path: str, package: str) -> Path:
    if not Path(path).exists():
        raise BenchError(f"{path} is missing; install Debian's {package}")
    return Path(path)


def gun_c() -> Path:
    return packaged("/usr/share/doc/zlib1g-dev/examples/gun.c", "zlib1g-dev")


def googletest() -> Path:
    return packaged("/usr/src/googletest", "googletest")


def libiberty_configure(bench: Bench) -> Path:
    source = bench.scratch / "binutils"
    if not source.exists():
        run([Path(__file__).parents[1] / "lib/unpack-libiberty", source], bench.scratch)
        settle()
    return source / "libiberty/configure"
