"""What the tests of this folder share."""

from pathlib import Path

from support.machine import tool
from support.sandbox import Sandbox

TESTS_FOR = "#if {}\nint found = 1;\n#else\nint found = 0;\n#endif\n"


def runs_of(box: Sandbox, command: str) -> list[str]:
    """The programs that a call starts."""
    log = box.root / "execs"
    trace = [tool("strace"), "-fqq", "-e", "trace=execve", "-e", "status=successful", "-o", log]
    box.compile(command, via=trace)
    return [Path(line.split('"')[1]).name for line in log.read_text().splitlines() if '"' in line]
