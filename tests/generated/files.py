"""The input files of a history, kept so that any earlier state can be brought back."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    content: bytes = b""
    link: str = ""  # The target, if this is a symbolic link.
    mtime: int = 0  # Zero for the time of writing.


Snapshot = dict[str, Entry]


class Files:
    def __init__(self, keeps_empty_folders: bool = True) -> None:
        self.keeps_empty_folders = keeps_empty_folders
        self.entries: Snapshot = {}

    def get(self, path: str | Path) -> Entry | None:
        return self.entries.get(os.path.normpath(path))

    def put(self, path: str | Path, entry: Entry | None) -> None:
        """A file is rewritten in place, and None removes it."""
        name = os.path.normpath(path)
        old = self.entries.pop(name, None)
        if old and (not entry or entry.link or old.link):
            os.unlink(name)
        if not entry:
            if not self.keeps_empty_folders:
                with contextlib.suppress(OSError):
                    os.removedirs(os.path.dirname(name))
            return
        self.entries[name] = entry
        if not old:
            os.makedirs(os.path.dirname(name), exist_ok=True)
        if entry.link:
            os.symlink(entry.link, name)
            return
        mode = 0o755 if entry.content.startswith((b"#!", b"\x7fELF")) else 0o644
        # ext4 writes a file to the disk at once if it was truncated to nothing.
        with open(os.open(name, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
            file.write(entry.content)
            file.truncate()
        if entry.mtime:
            os.utime(name, (entry.mtime, entry.mtime))

    def snapshot(self) -> Snapshot:
        return dict(self.entries)

    def restore(self, snapshot: Snapshot) -> None:
        for name in sorted({name for name, _ in self.entries.items() ^ snapshot.items()}):
            self.put(name, snapshot.get(name))
