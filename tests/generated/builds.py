"""Random builds of several steps, as a build system would run them in each place."""

import os
import random
from dataclasses import replace
from pathlib import Path

from generated.calls import Build, Call
from generated.judge import Setup
from generated.toolchains import choose_toolchain
from generated.workplaces import Place, Workplaces

KINDS = {
    "compile": 8,
    "link": 3,
    "split DWARF": 2,
    "precompiled header": 2,
    "LTO": 1.5,
    "coverage": 2,
    "sanitizer": 1,
    "assembly": 1,
    "module": 3,
}
# Few tables know these. Some write a file, and some put the command line into the object.
UNKNOWN_FLAGS = {
    "gcc": ["-fno-ipa-icf-variables", "-fstack-usage", "-frecord-gcc-switches", "-fcallgraph-info"],
    "clang": ["-fno-unique-section-names", "-fstack-usage", "-frecord-command-line"],
}
RPATHS = ["{top}/lib", "{environment}/lib", "$ORIGIN/{lib}", ""]


class Recipe:
    """One random choice of toolchain, steps and flags. Words name folders as "{top}" does."""

    def __init__(self, places: Workplaces, setup: Setup, seed: int) -> None:
        self.places, self.setup = places, setup
        self.rng = rng = random.Random(seed)
        self.compiler = rng.choice(setup.compilers)
        self.family = "clang" if "clang" in Path(self.compiler).name else "gcc"
        self.toolchain = choose_toolchain(rng, self.compiler, str(places.tools))
        kinds = {k: weight for k, weight in KINDS.items() if k != "module" or self.family != "gcc"}
        self.kind = rng.choices(list(kinds), list(kinds.values()))[0]
        self.features = [self.kind, *self.toolchain.features]
        self.features += [f"conda's {self.family}"] * ("/conda/" in self.compiler)
        self.records_mtimes = self.kind in ("precompiled header", "module")
        self.variables = ["LC_ALL", "CPATH", "SOURCE_DATE_EPOCH"]
        self.variables += ["MODE"] * 6 * self.toolchain.may_read_mode
        self.is_relative = rng.random() < 0.2
        self.out = rng.choice(["obj", "obj", "{build}/obj"])
        self.links = self.kind in ("link", "LTO") or self.toolchain.names_data
        self.steps = self._steps()
        for user, place in enumerate(places.all):
            for path, content in self.toolchain.files.items():
                filled = place.fill(content) if isinstance(content, str) else content
                # A file that all places share can name only one of them.
                if not user or "{" in path:
                    places.write(Path(place.fill(path)), filled)
            if self.toolchain.needs_mode:
                places.all[user] = replace(place, variables={"MODE": "1"})

    def _sometimes(self, chance: float, feature: str, *words: str) -> list[str]:
        if self.rng.random() >= chance:
            return []
        self.features += [feature] * bool(feature)
        return list(words)

    def _flags(self) -> list[str]:
        rng, sometimes = self.rng, self._sometimes
        flags = ["-I{top}/inc", "-I{build}", rng.choice(["-I", "-isystem"])]
        flags += ["{environment}/include", "-I{listed}/include"]
        flags += sometimes(0.35, "warning", "-Wall", "-DWARN")
        flags += sometimes(0.03, "error", "-Werror", "-DWARN")
        flags += sometimes(0.1, "", "-fdiagnostics-color=always")
        flags += sometimes(0.4, "-g", "-g")
        flags += sometimes(0.2, "__FILE__", "-DNAMED")
        flags += sometimes(0.1, "", "-ffile-prefix-map={top}=/src")
        flags += sometimes(0.05, "wrapped messages", "-fmessage-length=90")
        flags += sometimes(0.08, "compressed sections", "-gz")
        flags += sometimes(0.1, "", "-gdwarf-4")
        flags += sometimes(0.25, "unknown flag", rng.choice(UNKNOWN_FLAGS[self.family]))
        folder = rng.choice(["{top}", "{top}", "{build}", "{environment}", "{listed}"])
        if not self.toolchain.names_data:
            flags += sometimes(0.1, "path in a -D", f'-DDATA="{folder}/data"')
        self.links |= "path in a -D" in self.features
        return flags

    def _compile(self, flags: list[str], source: str, output: str) -> list[str]:
        listing = ["-MD", "-MT", output, "-MF", f"{output}.d"] * self.lists_headers
        return [*flags, *listing, "-o", output, "-c", source]

    def _steps(self) -> list[list[str]]:
        rng, flags, both = self.rng, self._flags(), []
        self.lists_headers = rng.random() < 0.7
        steps, objects, source = [], [f"{self.out}/a.o"], "{top}/src/a.c"
        # Without a seed gcc's results are random, and their bytes cannot be checked.
        seeded = ["-frandom-seed=1"] * (self.family == "gcc" and rng.random() < 0.8)
        if self.kind == "split DWARF":
            flags += ["-g", "-gsplit-dwarf"]
        elif self.kind == "LTO":
            forms = ["-flto", "-flto=auto"] if self.family == "gcc" else ["-flto", "-flto=thin"]
            both = [rng.choice(forms), "-O1", *seeded]
            self.links = self.family == "gcc" or "/conda/" not in self.compiler
        elif self.kind == "coverage":
            both = ["--coverage", *seeded]
            flags += ["-fprofile-abs-path"] * (self.family == "gcc" and rng.random() < 0.3)
            # Only the default clang has its runtime installed.
            self.links = self.family == "gcc" or self.compiler == "clang"
        elif self.kind == "sanitizer":
            both = ["-fsanitize=undefined"]
            self.links = self.family == "gcc" or self.compiler == "clang"
        elif self.kind == "assembly":
            steps.append([*flags, "-S", source, "-o", f"{self.out}/a.s"])
            return [*steps, [f"{self.out}/a.s", "-o", f"{self.out}/app"]]
        elif self.kind == "precompiled header":
            steps, flags = self._precompiled_header(flags)
        elif self.kind == "module":
            steps, flags = self._module(flags)
            source = "{top}/src/use.cc"
            objects.append(f"{self.out}/m.o")
        self.links |= (
            self.kind not in ("compile", "LTO", "coverage", "sanitizer") and rng.random() < 0.25
        )
        libraries = self._libraries() if self.links else []
        flags += ["-DLIBRARY"] * ("-ldep" in libraries)
        if self.kind == "link" and rng.random() < 0.2:
            return [[*flags, source, *libraries, "-o", f"{self.out}/app"]]
        steps.append(self._compile([*flags, *both], source, objects[0]))
        if self.links:
            steps.append([*both, *objects, *libraries, "-o", f"{self.out}/app"])
        return steps

    def _precompiled_header(self, flags: list[str]) -> tuple[list[list[str]], list[str]]:
        """The step that makes it and the flags that use it, as CMake writes them."""
        name, flags = "{build}/cmake_pch.h", [*flags, "-Winvalid-pch"]
        if self.family == "gcc":
            made = [*flags, "-x", "c-header", "-include", name]
            return [self._compile(made, f"{name}.c", f"{name}.gch")], [*flags, "-include", name]
        flags += self._sometimes(0.7, "", "-Xclang", "-fno-pch-timestamp")
        forced = ["-Xclang", "-include", "-Xclang", name]
        made = [*flags, "-Xclang", "-emit-pch", *forced, "-x", "c-header"]
        used = [*flags, "-Xclang", "-include-pch", "-Xclang", f"{name}.pch", *forced]
        return [self._compile(made, f"{name}.c", f"{name}.pch")], used

    def _module(self, flags: list[str]) -> tuple[list[list[str]], list[str]]:
        flags, out = [*flags, "-std=c++20"], self.out
        flags += self._sometimes(0.5, "", "-Xclang", "-fno-pch-timestamp")
        uses = [f"-fmodule-file=m={out}/m.pcm", f"-fprebuilt-module-path={out}"]
        if self.compiler != "clang":
            made = [*flags, f"-fmodule-output={out}/m.pcm"]
            steps = [self._compile(made, "{top}/src/m.cppm", f"{out}/m.o")]
        else:
            steps = [[*flags, "--precompile", "{top}/src/m.cppm", "-o", f"{out}/m.pcm"]]
            steps.append(["-std=c++20", "-c", f"{out}/m.pcm", "-o", f"{out}/m.o"])
        return steps, [*flags, self.rng.choice(uses)]

    def _libraries(self) -> list[str]:
        rng = self.rng
        self.features += ["link"] * (self.kind != "link")
        words = self._sometimes(0.1, "", f"-Wl,-Map={self.out}/app.map")
        if self.kind != "LTO":
            linker = rng.choice(self.setup.linkers)
            words += self._sometimes(0.4, "mold" if "mold" in linker else "", linker)
        if self.kind == "module" or rng.random() < 0.4:
            return words
        rpath = rng.choice(RPATHS)
        self.features.append("rpath" if rpath else "library without an rpath")
        self.variables += ["LD_RUN_PATH"] * (1 if rpath else 5)
        folder = rpath if rpath.startswith("{") else "{top}/lib"
        return [*words, f"-L{folder}", "-ldep", *[f"-Wl,-rpath,{rpath}"] * bool(rpath)]

    def build(self, place: Place) -> Build:
        def spell(word: str) -> str:
            if self.is_relative and word.startswith(("{top}", "-I{top}")):
                word = word.replace("{top}", os.path.relpath(place.top, place.build))
            if "{lib}" in word:
                word = word.replace("{lib}", os.path.relpath(place.top / "lib", objects))
            return place.fill(word)

        objects = place.build / "obj"
        env = self.places.env(place) | {"PWD": str(place.build)}
        start = [place.fill(word) for word in self.toolchain.words]
        calls = [Call([*start, *map(spell, step)], place.build, env) for step in self.steps]
        is_apart = not place.build.is_relative_to(place.top)
        features = self.features + ["separate build folder"] * is_apart
        features += ["moved folder"] * any(c.startswith("move") for c in self.places.changes)
        return Build(calls, [place.build, objects, place.top], objects / "app", features)
