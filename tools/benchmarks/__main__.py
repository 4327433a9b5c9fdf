"""Measures ccshim beside ccache and the bare compiler, and prints the results as Markdown."""

import argparse
import importlib
import pkgutil
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import changes, checkout, hit, libiberty, nvcc, rules
from .contenders import Bench
from .process import BenchError
from .report import Report, describe_machine

SECTIONS: dict[str, Callable[[Bench, Report], None]] = {
    "hit": hit.latency,
    "memory": hit.memory,
    "nvcc": nvcc.latency,
    "rules": rules.overhead,
    "cold": libiberty.cold_make,
    "changes": changes.everyday_changes,
    "warm": libiberty.warm_configure_and_make,
    "checkout": checkout.second_checkout,
}
# Any other module lists its own.
for found in pkgutil.iter_modules([str(Path(__file__).parent)]):
    if found.name != "__main__":
        module = importlib.import_module(f".{found.name}", __package__)
        SECTIONS.update(getattr(module, "SECTIONS", {}))


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:9} {section.__doc__}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description=f"{__doc__}\nExits 1 if a target is missed or a section cannot be measured.",
        epilog=f"sections:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="default: all")
    parser.add_argument("--rounds", type=int, default=5, help="interleaved rounds (default: 5)")
    parser.add_argument("--ccshim", default="ccshim", help="default: out/bin/ccshim")
    parser.add_argument("--ccache", default="ccache", help="default: 4.14 from conda-forge")
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"no section {name}; choose from {', '.join(SECTIONS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for tool in ("ccshim", "ccache"):
        found = shutil.which(getattr(arguments, tool))
        if not found:
            parser.error(f"cannot find {getattr(arguments, tool)}; name it with --{tool}")
        setattr(arguments, tool, Path(found).absolute())
    return arguments


def main() -> int:
    arguments = parse_arguments()
    report = Report()
    with tempfile.TemporaryDirectory(prefix="ccshim-bench-") as scratch:
        bench = Bench(Path(scratch).resolve(), arguments.ccshim, arguments.ccache, arguments.rounds)
        describe_machine(bench, report)
        for name in arguments.sections or SECTIONS:
            try:
                SECTIONS[name](bench, report)
            except (BenchError, OSError) as error:
                print(f"tools/bench: section {name}: {error}", file=sys.stderr)
                report.target(f"Section `{name}` can be measured", "no", met=False)
    return 0 if report.finish() else 1


if __name__ == "__main__":
    sys.exit(main())
