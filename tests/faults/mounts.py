"""A private mount namespace that lasts for a whole test."""

import subprocess
import time
from pathlib import Path

import pytest

from support.machine import require_root, tool, unshare
from support.processes import wait_until
from support.sandbox import Sandbox


class Mounts:
    """Once it exists, all of the sandbox's commands run in the namespace."""

    def __init__(self, box: Sandbox) -> None:
        require_root()
        holder = box.start(
            [*unshare("--mount", "--propagation=private"), tool("cat")], stdin=subprocess.PIPE
        )
        name = Path(f"/proc/{holder.pid}/comm")
        wait_until(lambda: name.read_text() == "cat\n", "the namespace exists")
        self.box = box
        self.work = Path(f"/proc/{holder.pid}/root{box.work}")
        self.mounted: list[str] = []
        box.prefix = [tool("nsenter"), f"--target={holder.pid}", "--mount", "env", f"-C{box.work}"]

    def mount(self, folder: str, command: str) -> None:
        """Run a command that mounts something on the folder, which is its last argument."""
        self.box.mkdir(folder)
        result = self.box.run(self.box.split(f"{command} {folder}"))
        if result.exit:
            pytest.skip(f"cannot {command}: {result.stderr}")
        self.mounted.append(folder)

    def overlay(self, folder: str, lower: str, upper: str = "upper") -> None:
        self.box.mkdir(f"{upper}/files", f"{upper}/work")
        options = f"lowerdir={lower},upperdir={upper}/files,workdir={upper}/work"
        self.mount(folder, f"mount -t overlay overlay -o {options}")

    def unmount_all(self) -> None:
        while self.mounted:
            self.box.prepare(f"umount --lazy {self.mounted.pop()}")


def settle() -> None:
    """Wait until a file that was just written is older than the kernel's tick."""
    time.sleep(0.03)
