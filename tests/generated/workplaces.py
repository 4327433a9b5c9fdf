"""The places where a team builds one project, and the changes that happen to them."""

import random
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path

from generated.files import Entry, Files, Snapshot
from support.machine import build_fixture
from support.workspace import OLD_TIME

# They differ in length and depth, and some are a prefix of another.
CHECKOUTS = ["one", "one-b", "two", "o", "far/down/three", "a-checkout-" + "with-a-long-name-" * 4]
BUILD_FOLDERS = ["{top}/build", "{top}/out/debug", "{top}-build", "{base}/builds/{number}"]
ENVIRONMENTS = ["{base}/envs/{number}", "{base}/environment-{number}", "{top}/.venv"]
LISTED = ["{base}/sdk{number}", "{base}/vendor/kits/{number}"]
LISTED_SETTING = "CCSHIM_RELOCATE_FOLDERS"
VALUES = {
    "MODE": ["1", "2", "33"],
    "LC_ALL": ["C", "C.UTF-8"],
    "LD_RUN_PATH": ["{top}/lib", "{environment}/lib"],
    "CPATH": ["{top}/override", "{listed}/override"],
    "SOURCE_DATE_EPOCH": ["1", "1000000000"],
}

# It includes no system header, which would only make each compile slower.
PROGRAM = """\
/* A comment. */
#include "v.h"
#include <config.h>
#include <dep.h>
#include <sdk.h>
#if __has_include(<extra.h>)
#include <extra.h>
#else
#define EXTRA 0
#endif
#ifndef MODE
#define MODE 0
#endif
#ifndef IMPORTED
#define IMPORTED 0
#endif
#ifdef __cplusplus
extern "C"
#endif
int printf(const char *, ...);
const char *library(void);
#ifdef NAMED
const char *file = __FILE__;
#endif
#ifdef WHERE
long long where = WHERE;
#endif
int main(void) {
#ifdef WARN
    int unused;
#endif
    printf("%d %d %d %d %d %d %d\\n", V, CONFIG, DEP, SDK, EXTRA, MODE, IMPORTED);
#ifdef DATA
    printf("%s %d\\n", DATA, (int)sizeof DATA);
#endif
#ifdef LIBRARY
    printf("%s\\n", library());
#endif
    return 0;
}
"""
MODULE = """\
/* A comment. */
module;
#include "v.h"
#include <dep.h>
export module m;
export inline int imported() { return V + DEP; }
export [[deprecated]] inline int old() { return V; }
"""
IMPORTER = (
    "import m;\n#ifdef WARN\n#define IMPORTED old()\n#else\n#define IMPORTED imported()\n#endif\n"
)
# Each header, in which folder of a place it lies, and the macro that it defines.
HEADERS = [
    ("top", "inc/v.h", "V"),
    ("build", "config.h", "CONFIG"),
    ("environment", "include/dep.h", "DEP"),
    ("listed", "include/sdk.h", "SDK"),
]
MOVABLE = {"build": BUILD_FOLDERS, "environment": ENVIRONMENTS, "listed": LISTED}


def header(macro: str, value: int) -> str:
    return (
        f"/* A comment. */\n#ifndef {macro}\n#define {macro} {value}\n"
        f"#ifdef WARN\n#warning {macro} is old\nstatic int unused_{macro};\n#endif\n"
        f"#ifdef NAMED\nconst char *const file_{macro} = __FILE__;\n#endif\n#endif\n"
    )


def library(value: int) -> bytes:
    return build_fixture("library", "-shared", "-fPIC", "-s", f"-DVALUE={value}")


@dataclass(frozen=True)
class Place:
    top: Path
    build: Path
    environment: Path  # An active virtual or conda environment.
    listed: Path  # A folder that the user lists for `relocate`.
    variables: dict[str, str] = field(default_factory=dict)

    def fill(self, text: str) -> str:
        for name in ("top", *MOVABLE):
            text = text.replace(f"{{{name}}}", str(getattr(self, name)))
        return text


class Workplaces:
    def __init__(self, base: Path, rng: random.Random) -> None:
        # `relocate` looks at the folders beside a build folder, so none may outlive its state.
        self.base, self.rng, self.files = base, rng, Files(keeps_empty_folders=False)
        self.tools = base / "tools"
        self.activation = rng.choice(["VIRTUAL_ENV", "CONDA_PREFIX"])
        self.changes: list[str] = []
        self._number = self._clock = 0
        # Files of one content have one mtime, as from an archive, or each its own.
        self._tick = rng.choice([0, 1, 1])
        # A team often lays its folders out alike.
        alike = {role: [rng.choice(forms)] for role, forms in MOVABLE.items()}
        self._forms = rng.choice([*[alike] * 4, MOVABLE])
        self.all = [self._place(base / name) for name in rng.sample(CHECKOUTS, 4)]
        self._start: tuple[list[Place], Snapshot] = (list(self.all), self.files.snapshot())

    def write(self, path: Path, content: str | bytes) -> None:
        self._clock += self._tick
        data = content.encode() if isinstance(content, str) else content
        self.files.put(path, Entry(data, mtime=OLD_TIME + self._clock))

    def _folder(self, role: str, top: Path) -> Path:
        self._number += self.rng.choice([1, 7, 95])
        return Path(self.rng.choice(self._forms[role]).format(
            top=top, base=self.base, number=self._number
        ))  # fmt: skip

    def _place(self, top: Path) -> Place:
        place = Place(top, **{role: self._folder(role, top) for role in MOVABLE})
        self.write(top / ".git/HEAD", "ref: refs/heads/main\n")
        self.write(top / "src/a.c", PROGRAM)
        self.write(top / "src/m.cppm", MODULE)
        self.write(top / "src/use.cc", IMPORTER + PROGRAM)
        self.write(top / "inc/pch.h", '#include "v.h"\n#include <dep.h>\n')
        self.write(top / "override/extra.h", header("EXTRA", 7))
        self.write(top / "lib/libdep.so", library(1))
        self.write(place.build / "CMakeCache.txt", f"\nCMAKE_HOME_DIRECTORY:INTERNAL={top}\n")
        self.write(place.build / "obj/.keep", "")
        self.write(place.build / "cmake_pch.h.c", "/* generated by CMake */\n")
        self.write(
            place.build / "cmake_pch.h",
            f'/* generated by CMake */\n\n#pragma GCC system_header\n#include "{top}/inc/pch.h"\n',
        )
        marker = "pyvenv.cfg" if self.activation == "VIRTUAL_ENV" else "conda-meta/history"
        self.write(place.environment / marker, "")
        self.write(place.environment / "lib/libdep.so", library(1))
        self.write(place.listed / "override/extra.h", header("EXTRA", 8))
        for role, name, macro in HEADERS:
            self.write(getattr(place, role) / name, header(macro, 1))
        return place

    def reset(self) -> None:
        self.all = list(self._start[0])
        self.files.restore(self._start[1])
        self.changes.clear()

    def env(self, place: Place) -> dict[str, str]:
        variables = {name: place.fill(value) for name, value in place.variables.items()}
        folders = {self.activation: str(place.environment), LISTED_SETTING: str(place.listed)}
        return variables | folders

    def state(self, place: Place, with_mtimes: bool) -> Hashable:
        """The files that a build in this place can read."""
        folders = (self.tools, place.top, place.build, place.environment, place.listed)
        prefixes = tuple(f"{folder}/" for folder in folders)
        return frozenset(
            (name, entry.content, with_mtimes and entry.mtime)
            for name, entry in self.files.entries.items()
            if name.startswith(prefixes)
        )

    def change(self, variables: list[str]) -> None:
        """Changes one place, two, or all alike. `variables` are those that are worth setting."""
        rng = self.rng
        users = rng.sample(range(len(self.all)), rng.choice([1, 2, 3, len(self.all)]))
        kinds = ["value", "comment", "touch", "shadow", "library", "tool", "move", "move"]
        kind = rng.choice(kinds + ["variable"] * (7 if "MODE" in variables else 2))
        role, name, macro = rng.choice(HEADERS)
        variable, moved = rng.choice(variables), rng.choice(list(MOVABLE))
        value, number = rng.choice(VALUES[variable]), rng.randint(2, 9)
        if kind == "tool":
            for path, entry in self.files.snapshot().items():
                if b"-DEXTRA_FLAG=1" in entry.content and not entry.content.startswith(b"\x7fELF"):
                    self.write(Path(path), entry.content.replace(b"-DEXTRA_FLAG=1", b"-DNAMED"))
        for user in users:
            place = self.all[user]
            path = getattr(place, role) / name
            entry = self.files.entries[str(path)]
            if kind == "value":
                self.write(path, header(macro, number))
            elif kind == "comment":
                self.write(path, entry.content.replace(b"A comment", b"A longer comment"))
            elif kind == "touch":
                self.files.put(path, entry._replace(mtime=entry.mtime + 100_000))
            elif kind == "shadow":
                self.write(path.with_name("extra.h"), header("EXTRA", number))
            elif kind == "library":
                for folder in (place.top, place.environment):
                    self.write(folder / "lib/libdep.so", library(2))
            elif kind == "move":
                self.all[user] = self._move(place, moved)
            elif kind == "variable":
                kept = {k: v for k, v in place.variables.items() if k != variable}
                added = {} if place.variables.get(variable) == value else {variable: value}
                self.all[user] = replace(place, variables=kept | added)
        subject = {"variable": f"{variable}={value}", "move": moved}.get(kind, name)
        self.changes.append(f"{kind} {subject} in {', '.join(self.all[u].top.name for u in users)}")

    def _move(self, place: Place, role: str) -> Place:
        old, new = getattr(place, role), self._folder(role, place.top)
        new = new.with_name(f"{new.name}-{self._number}") if new == old else new
        for name, entry in self.files.snapshot().items():
            if name.startswith(f"{old}/"):
                self.files.put(name, None)
                self.files.put(f"{new}{name.removeprefix(str(old))}", entry)
        return replace(place, **{role: new})
