"""Two or three checkouts of a random project, and the edits that are made to them."""

import random
from pathlib import Path

from generated.files import Entry, Files

# Some are a prefix of another, and some lie at another depth.
CHECKOUTS = ["one", "one-b", "two", "o", "far/down/three", "one/nested", "with space"]
FOLDERS = [
    "app/src",
    "app/inc",
    "app/inc/sub",
    "vendor",
    "vendor/sub",
    "sdk/include",
    "sdk/usr/include",
    "../shared",
]
HEADERS = ["h0.h", "h1.h", "h2.h"]
# Each link, and where it may lead. {other} is the first checkout.
LINKS = {
    "app/lnk": ["../vendor", "inc", "{other}/vendor", "../../shared"],
    "sdk/include/sub": ["../../vendor/sub", "{other}/app/inc/sub", "/usr/include/linux"],
    "../shared/sub": ["{other}/app/inc/sub", "{other}/vendor/sub", "/usr/include/linux"],
    "vendor/h3.h": ["../app/inc/h0.h", "{other}/vendor/h1.h", "sub/h2.h"],
}
OPERANDS = [
    *(f"<{name}>" for name in HEADERS),
    *(f'"{name}"' for name in HEADERS),
    "<sub/h0.h>",
    "<sub/limits.h>",
    "<h3.h>",
    "<../include/h1.h>",
    "<../../shared/h2.h>",
    '"../inc/h0.h"',
    '"../vendor/h1.h"',
    '"{other}/app/inc/h1.h"',
    "<{name}/vendor/h0.h>",
]
COMPUTED = [
    "#ifdef CFG\n#include CFG\n#endif",
    "#ifdef CFG\n#if __has_include(CFG)\nint has_cfg;\n#endif\n#endif",
    "#define S(x) #x\n#define STR(x) S(x)\n#define ID(x) x\n"
    "#if defined TOP && defined NAME\n#include STR(ID(TOP)/NAME/app/inc/cfg.h)\n#endif",
]
USES_OF_PATHS = [
    "const char *file = __FILE__;",
    "int length = sizeof __FILE__;",
    "int builtin(void) { return __builtin_strlen(__builtin_FILE()); }",
    "#ifdef DATA\nint data = sizeof DATA;\n#endif",
    '#line 7 "{other}/made.y"\nconst char *made = __FILE__;',
    '#ifdef DATA\n__asm__(".incbin \\"" DATA "/cfg.h\\"");\n#endif',
]
HASHED_TYPE = """\
constexpr unsigned hash(const char *s) { return *s ? *s + 33 * hash(s + 1) : 0; }
template <class T> constexpr unsigned id() { return hash(__PRETTY_FUNCTION__); }
static auto lambda = [] {};
extern const unsigned type = id<decltype(lambda)>();"""
SOURCES = ["a.c", "b.c", "c.c", "d.cc", "e.S"]


def guarded(operand: str) -> str:
    return f"#if __has_include({operand})\n#include {operand}\n#endif"


class Project:
    def __init__(self, base: Path, rng: random.Random) -> None:
        self.base, self.rng, self.files = base, rng, Files()
        self.checkouts = [base / name for name in rng.sample(CHECKOUTS, rng.choice([2, 3]))]
        self.edits: list[str] = []
        for checkout in self.checkouts:
            for folder in (*FOLDERS, "app/build", "sdk/bin"):
                (checkout / folder).mkdir(parents=True, exist_ok=True)
            Path(f"{checkout}-build").mkdir()
            self.alias(checkout).symlink_to(checkout)
        for folder in FOLDERS:
            for name in HEADERS:
                if rng.random() < 0.6:
                    self._write(self.checkouts, f"{folder}/{name}", self._header())
        self._write(self.checkouts, "app/inc/cfg.h", self._header())
        for name in SOURCES:
            self._write(self.checkouts, f"app/src/{name}", self._source(name))
        for name in LINKS:
            self._link(self.checkouts, name)

    def alias(self, checkout: Path) -> Path:
        """A link to the checkout, with a path that is shorter or longer than its own."""
        index = self.checkouts.index(checkout)
        return self.base / (f"l{index}" if index % 2 else f"a-long-link-to-{index}")

    def _fill(self, text: str) -> str:
        first = self.checkouts[0]
        name = str(first.relative_to(self.base))
        return text.replace("{other}", str(first)).replace("{name}", name)

    def _header(self) -> str:
        rng = self.rng
        name = f"v{rng.getrandbits(24)}"
        lines = ["/* A comment. */", f"#ifndef {name.upper()}", f"#define {name.upper()}"]
        lines += ["#pragma GCC system_header"] * (rng.random() < 0.08)
        lines += [guarded(self._fill(rng.choice(OPERANDS)))] * (rng.random() < 0.15)
        lines += ["#ifdef __ASSEMBLER__", f".long {rng.getrandbits(16)}", "#else", f"int {name};"]
        lines += [f"const char *{name}_file = __FILE__;"] * (rng.random() < 0.04)
        return "\n".join([*lines, "#endif", "#endif", ""])

    def _source(self, name: str) -> str:
        rng = self.rng
        lines = [guarded(rng.choice([f"<{name}>", f"<{name}>", f'"{name}"'])) for name in HEADERS]
        lines += [guarded(rng.choice(OPERANDS))] * (rng.random() < 0.4)
        lines += [rng.choice([*COMPUTED, *COMPUTED[:1] * 2])] * (rng.random() < 0.5)
        if not name.endswith(".S"):
            lines += ["int f(int x) { return x + 1; }"]
            lines += [rng.choice(USES_OF_PATHS)] * (rng.random() < 0.2)
        lines += [HASHED_TYPE] * (name.endswith(".cc") and rng.random() < 0.5)
        return self._fill("\n".join(["/* A comment. */", *lines, ""]))

    def _write(self, checkouts: list[Path], name: str, text: str) -> None:
        for checkout in checkouts:
            self.files.put(checkout / name, Entry(text.encode()))

    def _link(self, checkouts: list[Path], name: str) -> None:
        target = self._fill(self.rng.choice(LINKS[name]))
        for checkout in checkouts:
            self.files.put(checkout / name, Entry(link=target))

    def pull(self) -> None:
        """Make the checkouts alike again."""
        for folder in FOLDERS[:-1]:
            for name in (f"{folder}/{header}" for header in [*HEADERS, "cfg.h"]):
                entry = self.files.get(self.checkouts[0] / name)
                for path in (checkout / name for checkout in self.checkouts[1:]):
                    if self.files.get(path) != entry:
                        self.files.put(path, entry)
        for name in LINKS:
            self._link(self.checkouts, name)
        self.edits.append("pull")

    def edit(self) -> None:
        """Change one checkout, or all of them alike."""
        rng = self.rng
        where = self.checkouts if rng.random() < 0.3 else [rng.choice(self.checkouts)]
        kind = rng.choice(["write", "remove", "link", "touch", "comment", "folder", "folder"])
        name = rng.choice([f"{rng.choice(FOLDERS)}/{rng.choice(HEADERS)}"] * 4 + ["app/inc/cfg.h"])
        if kind == "link":
            name = rng.choice(list(LINKS))
            self._link(where, name)
        elif kind == "write":
            self._write(where, name, self._header())
        elif kind == "folder":
            name = rng.choice([*FOLDERS, "app/inc", "vendor", "sdk/include"])
            for header in HEADERS:
                self._write(where, f"{name}/{header}", self._header())
        for path in (checkout / name for checkout in where):
            entry = self.files.get(path)
            if entry and kind == "remove":
                self.files.put(path, None)
            elif entry and kind == "touch":
                self.files.put(path, entry)
            elif entry and kind == "comment":
                longer = entry.content.replace(b"A comment", b"A longer comment")
                self.files.put(path, Entry(longer))
        self.edits.append(f"{kind} {name} in {', '.join(c.name for c in where)}")
