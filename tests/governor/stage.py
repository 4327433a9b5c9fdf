"""Steps of known size that start and end on cue, with a /dev/shm that no other build shares."""

import contextlib
import json
import os
import signal
import struct
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.machine import with_mounts
from support.processes import wait_until
from support.sandbox import Process, Sandbox

MIB = 1 << 20
# The budget holds one heavy step and two light ones, even with a sanitizer's overhead.
BUDGET, HEAVY, LIGHT, HUGE = 350, 200, 4, 380
# Many times the interval at which a waiting step looks for room.
WATCH_SECONDS = 0.2
# See reservations.h.
CLAIM, FLAGS, IN_USE, ALONE = struct.Struct("20Q"), 3, 5, 2
PAUSED, UNREPEATABLE, PRESSED = 16, 32, 128


def family_of(pid: int) -> list[int]:
    with contextlib.suppress(OSError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [pid, *(member for child in children for member in family_of(int(child)))]
    return []


def has_arrived(process: Process) -> bool:
    assert process.poll() is None, "the call did not wait"
    for pid in family_of(process.pid):
        with contextlib.suppress(OSError):
            if any(fd.readlink().name == "steps-v2" for fd in Path(f"/proc/{pid}/fd").iterdir()):
                return True
    return False


def is_stopped(pid: int) -> bool:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] in "Tt"


@dataclass
class Step:
    stage: "Stage"
    name: str
    process: Process

    def has_started(self) -> bool:
        return self.stage.cue(self.name, "started").exists()

    def runs(self, seconds: float = 20) -> "Step":
        wait_until(self.has_started, f"{self.name} has started", seconds)
        return self

    def waits(self, seconds: float = WATCH_SECONDS) -> "Step":
        wait_until(lambda: has_arrived(self.process), f"{self.name} has asked for room")
        time.sleep(seconds)
        assert not self.has_started(), f"{self.name} did not wait"
        return self

    def is_measured(self, mebibytes: int) -> "Step":
        def claims_it() -> bool:
            return any(claim[IN_USE] >= mebibytes * MIB for claim in self.stage.claims())

        self.runs()
        wait_until(claims_it, f"{self.name} is seen to take {mebibytes} MiB")
        return self

    def signal_compiler(self, number: int) -> None:
        os.kill(family_of(self.process.pid)[-1], number)

    def grows(self) -> None:
        self.stage.cue(self.name, "grow").touch()

    def is_paused(self) -> "Step":
        """Its compiler is stopped, and uses no processor."""
        family = family_of(self.process.pid)
        [compiler] = [pid for pid in family if Path(f"/proc/{pid}/comm").read_text() == "hog\n"]

        def stands_still() -> bool:
            before = Path(f"/proc/{compiler}/schedstat").read_text()
            time.sleep(0.05)
            return (
                is_stopped(compiler) and Path(f"/proc/{compiler}/schedstat").read_text() == before
            )

        wait_until(lambda: self.stage.has_claim(PAUSED) and stands_still(), "it is paused")
        return self

    def is_killed(self) -> "Step":
        """Kill its compiler, and wait until its retry has asked for room."""
        self.stage.cue(self.name, "started").unlink()
        self.signal_compiler(signal.SIGKILL)
        wait_until(lambda: any(c[FLAGS] & ALONE for c in self.stage.claims()), "it is retried")
        return self

    def finish(self) -> None:
        self.runs()
        self.stage.cue(self.name, "go").touch()
        result = self.stage.box.finish(self.process)
        assert result.exit == 0, result.stderr


class Stage:
    def __init__(self, box: Sandbox) -> None:
        self.box = box
        self.shm = box.root / "shm"
        self.cues = box.root / "cues"
        self.shm.mkdir()
        self.shm.chmod(0o1777)
        self.cues.mkdir()
        self.compiler = box.install("hog")
        self.mount()
        box.env |= {"CCSHIM_MEMORY": f"{BUDGET}M", "CCSHIM_CACHE": "off"}
        box.start_log()

    def mount(self, *commands: str) -> None:
        """Run all later commands after these mounts."""
        self.box.prefix = with_mounts("; ".join([f"mount --bind {self.shm} /dev/shm", *commands]))

    def cue(self, name: str, suffix: str) -> Path:
        return self.cues / f"{Path(name).name}.{suffix}"

    def write(self, name: str, mebibytes: int, takers: int = 1, sharers: int = 0) -> None:
        self.box.write(f"{name}.c", f"{mebibytes} {takers} {sharers}\n")

    def argv(self, name: str, flags: str = "-c") -> list[str]:
        return self.box.launched(f"{self.compiler} {flags} {name}.c -o {name}.o")

    def learn(self, env: dict[str, str] | None = None, **sizes: int) -> None:
        """Write these sources, and compile each once."""
        for name, mebibytes in sizes.items():
            self.write(name, mebibytes)
            self.box.succeed(self.argv(name), env=env)

    def start(
        self, name: str, flags: str = "-c", env: dict[str, str] | None = None, **options: Any
    ) -> Step:
        for suffix in ("started", "go", "grow"):
            self.cue(name, suffix).unlink(missing_ok=True)
        env = {"STAGE": str(self.cues), **(env or {})}
        return Step(self, name, self.box.start(self.argv(name, flags), env=env, **options))

    def latest(self) -> dict[str, Any]:
        return dict(json.loads(self.box.read(self.box.env["CCSHIM_LOG"]).splitlines()[-1]))

    def private_folder(self) -> Path:
        return self.shm / f"ccshim-{os.geteuid()}"

    def claims(self) -> list[tuple[int, ...]]:
        return list(CLAIM.iter_unpack((self.private_folder() / "steps-v2").read_bytes()))

    def has_claim(self, flag: int) -> bool:
        return any(claim[FLAGS] & flag for claim in self.claims())
