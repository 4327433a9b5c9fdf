"""Prints the hits of the long histories by kind, summed over all of pytest's workers."""

from collections import Counter

from _pytest.terminal import TerminalReporter


def pytest_terminal_summary(terminalreporter: TerminalReporter) -> None:
    totals: dict[str, Counter[str]] = {}
    for outcome in ("passed", "failed"):
        for report in terminalreporter.getreports(outcome):
            for title, counts in dict(report.user_properties).get("tally", {}).items():
                totals.setdefault(title, Counter()).update(counts)
    for title, counts in totals.items():
        terminalreporter.write_sep("-", title)
        for name in sorted(name for name in counts if not name.endswith("/first")):
            first = counts.get(f"{name}/first")
            note = f" ({first} on the first call in a checkout)" if first else ""
            terminalreporter.write_line(f"{counts[name]:8} {name}{note}")
