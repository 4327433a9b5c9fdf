"""The machines of a team, each with its own home, checkout, cache and agent.

one, two = team.machine(server), team.machine(server)
one.share(COMMAND)
two.expect("remote hit", COMMAND)
"""

import contextlib
import json
import os
import re
import shutil
import signal
from pathlib import Path
from typing import Any, Protocol

from remote.proxy import Proxy
from support.machine import CCSHIM, build_fixture, with_mounts
from support.processes import wait_until
from support.sandbox import Argv, Result, Sandbox
from support.servers import Server
from support.sources import INCLUDES_V
from support.stores import Nginx, SharedFolder
from support.workspace import Effects

COMMAND = "$CC -c a.c"
SOURCE = "#include <stdio.h>\n" + INCLUDES_V
# A setting for the tests that wait for a deadline to pass.
IMPATIENT = {"CCSHIM_REMOTE_TIMEOUT": "500ms"}
# On a busy machine a call may have had to wait, and said so.
WAIT_NOTICE = re.compile(r"(?m)^ccshim: \S+ is waiting for .*\n")


class Remote(Protocol):
    def settings(self) -> dict[str, str]: ...


def describe(call: dict[str, Any]) -> str:
    """How a logged call went: "hit", "miss", "bypass", "remote hit" or "remote run"."""
    if not call["remote"]:
        return call["outcome"]
    return "remote hit" if call["outcome"] == "hit" else "remote run"


def alive(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


class Machine(Sandbox):
    """It starts with a.c and v.h, which COMMAND compiles. Leaving it stops its agent."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.env["CCSHIM_AGENT_IDLE"] = "2m"
        self.may_wait = False
        self.start_log()
        self.write("a.c", SOURCE)
        self.define("v.h", 1)

    def __exit__(self, *details: object) -> None:
        try:
            self.ccshim("agent", "stop")
        finally:
            super().__exit__(*details)

    def install_programs(self) -> None:
        """Use copies of the programs, by which this machine's agents can be told from others."""
        (self.root / "bin").mkdir()
        shutil.copy(CCSHIM.with_name("ccshim-agent"), self.root / "bin")
        self.program = Path(shutil.copy(CCSHIM, self.root / "bin"))

    def mount(self, script: str) -> None:
        """Run all later commands in a mount namespace that `script` sets up."""
        self.prefix = [*with_mounts(script), *self.prefix]

    def substitute(self, path: str | Path, content: bytes) -> str:
        """A script for `mount` that puts other content, under another inode, at a path."""
        copy = self.write(self.root / "substitutes" / Path(path).name, content, 0o755)
        return f"mount --bind {copy} {path}"

    # Compiling

    def effects(self, argv: Argv, clean: bool = True, **options: Any) -> Effects:
        effects = super().effects(argv, clean, **options)
        if self.may_wait:
            effects["stderr"] = WAIT_NOTICE.sub("", effects["stderr"])
        return effects

    def how(self, command: str, **options: Any) -> str:
        """Require a call to do just what the bare compiler does, and say how it went."""
        self.same_as_bare(command, **options)
        return describe(self.log()[-1])

    def expect(self, outcome: str, command: str = COMMAND, **options: Any) -> None:
        actual = self.how(command, **options)
        call = self.log()[-1]
        assert actual == outcome, f"`{command}`: {actual}: {call['why']} {call['remote_error']}"

    def share(self, command: str = COMMAND, **options: Any) -> None:
        """Require a miss, and wait until the server has its result."""
        self.expect("miss", command, **options)
        assert not self.log()[-1]["remote_error"]
        flushed = self.flush(**options)
        assert flushed.exit == 0, flushed

    def sources(self, count: int) -> list[str]:
        """Write some different sources, and return the commands that compile them."""
        for number in range(count):
            self.write(f"s{number}.c", f"{SOURCE}int number = {number};\n")
        return [f"$CC -c s{number}.c" for number in range(count)]

    def compile_at_once(self, commands: list[str]) -> None:
        processes = [self.start(self.launched(command)) for command in commands]
        for result in [self.finish(process, timeout=300) for process in processes]:
            said = WAIT_NOTICE.sub("", result.stderr)
            assert (result.exit, result.stdout, said) == (0, "", "")

    def outcomes(self) -> list[str]:
        return [describe(call) for call in self.log()]

    # The agent and the remote

    def flush(self, **options: Any) -> Result:
        return self.ccshim("agent", "flush", **options)

    def start_agent(self) -> int:
        self.succeed([self.program, "agent", "start"])
        return self.agent()["pid"]

    def agent(self, **options: Any) -> dict[str, Any]:
        result = self.ccshim("agent", "status", "--json", **options)
        status = json.loads(result.stdout)
        assert result.exit == (0 if status["running"] else 1)
        return status

    def agents(self) -> list[int]:
        """The live processes that run the agent of `install_programs`."""
        found = []
        for link in (Path("/proc", n, "exe") for n in os.listdir("/proc") if n.isdigit()):
            with contextlib.suppress(OSError):
                if os.readlink(link).startswith(f"{self.root}/bin/ccshim-agent"):
                    found.append(int(link.parent.name))
        return found

    def kill_agent(self) -> None:
        pid = self.agent()["pid"]
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not alive(pid), "the agent is dead")

    def agent_peak_bytes(self) -> int:
        status = Path(f"/proc/{self.agent()['pid']}/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    def doctor(self) -> Result:
        """Without a CUDA toolkit on PATH, since trying nvcc out takes longer than the rest."""
        folders = self.env["PATH"].split(os.pathsep)
        kept = [f for f in folders if Path(f, "gcc").exists() or not Path(f, "nvcc").exists()]
        return self.ccshim("doctor", env={"PATH": os.pathsep.join(kept)})

    def places_with(self, *secrets: str, folders: tuple[Path, ...] = ()) -> list[str]:
        """The commands that show one of the secrets, and the files that hold one."""
        commands = ["config", "stats", "stats --json", "why", "explain gcc -c a.c"]
        commands += ["agent flush", "agent status", "agent status --json"]
        commands.append(f"report {self.tmp}/r.html")
        shown = {command: str(self.ccshim(*command.split())).encode() for command in commands}
        assert b"remote_header" in shown["config"]
        shown["doctor"] = str(self.doctor()).encode()
        shown["arguments"] = Path(f"/proc/{self.agent()['pid']}/cmdline").read_bytes()
        files = [Path(self.env["CCSHIM_LOG"])]
        for folder in (self.cache, self.tmp, *folders):
            files += [path for path in folder.rglob("*") if path.is_file()]
        shown |= {str(path): str(path).encode() + path.read_bytes() for path in files}
        return [place for place, data in shown.items() if any(s.encode() in data for s in secrets)]

    def problem(self) -> str:
        """Require `doctor` to find fault and offer a fix; returns that part of what it says."""
        result = self.doctor()
        assert result.exit == 1, result
        assert re.search("PROBLEM.*Fix:", result.stdout, re.DOTALL), result.stdout
        return result.stdout[result.stdout.index("PROBLEM") :]


class Team(contextlib.ExitStack):
    """Makes servers, proxies and machines, and ends them in reverse order."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root = root
        self._count = 0

    def _folder(self, name: str) -> Path:
        """Names differ in length too, as those of real checkouts do."""
        self._count += 1
        return self.root / (name + "-x" * self._count)

    def server(self, kind: str = "buildbox", **options: Any) -> Server:
        return self.enter_context(Server(kind, self._folder("server"), **options))

    def nginx(self, **options: Any) -> Nginx:
        return self.enter_context(Nginx(self._folder("nginx"), **options))

    def shared_folder(self) -> SharedFolder:
        """It does not exist yet."""
        return SharedFolder(self._folder("shared cache"))

    def confined(self, mode: str) -> tuple[str, ...]:
        """A server's `via` for a mode of fixtures/confine.c, or for none."""
        if not mode:
            return ()
        program = self.root / "confine"
        program.write_bytes(build_fixture("confine"))
        program.chmod(0o755)
        return (str(program), mode)

    def proxy(self, server: Server | None = None, **options: Any) -> Proxy:
        return self.enter_context(Proxy(server or self.server(), **options))

    def machine(self, remote: Remote | None, /, **settings: str) -> Machine:
        """A setting is named as in a file, or as its variable is."""
        machine = self.enter_context(Machine(self._folder("machine")))
        machine.env |= remote.settings() if remote else {}
        for name, value in settings.items():
            machine.env["CCSHIM_" + name.upper().removeprefix("CCSHIM_")] = value
        return machine
