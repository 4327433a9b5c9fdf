"""Random commands, as a build system would type them in each checkout of a project."""

import os
import random
import shlex
from pathlib import Path

from generated.calls import Call
from generated.project import FOLDERS, SOURCES, Project

PLAIN_FOLDERS = ["app/inc", "vendor", "sdk/include", "sdk/bin/../include"]
OTHER_FOLDERS = [*FOLDERS, "app/lnk", "app", ".", ".."]
OTHER_SPELLINGS = ["relative", "alias", "slashes", "dot", *["via-cwd", "via-app"] * 2]
SEARCH_FLAGS = ["-I"] * 4 + ["-isystem"] * 4 + ["-iquote", "-idirafter"]
VARIABLES = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"]
MAPS = ["-ffile-prefix-map"] * 3 + ["-fdebug-prefix-map", "-fmacro-prefix-map"]


class Command:
    """Each checkout gets the same random choices, with its own path filled in."""

    def __init__(self, project: Project, compiler: str, seed: int) -> None:
        self.project, self.compiler, self.seed = project, compiler, seed

    def call(self, checkout: Path, output: str) -> Call:
        rng = random.Random(self.seed)
        first = self.project.checkouts[0]
        folder = rng.choice(["/app", "/app/build", "/app/build", "", "-build"])
        cwd = Path(f"{checkout}{folder}")
        # A command with every oddity at once would never be shared, and so prove nothing.
        usual = rng.choice(["absolute"] * 4 + ["relative"])
        spellings = [usual, *rng.sample(OTHER_SPELLINGS, rng.choice([0, 1, 1, 2]))]
        searched = [*PLAIN_FOLDERS, *rng.sample(OTHER_FOLDERS, rng.choice([0, 2, 6]))]

        def spell(name: str, style: str = "") -> str:
            """Now and then a path leads into the first checkout, wherever the command runs."""
            top = first if rng.random() < 0.03 else checkout
            relative = os.path.relpath(top / name, cwd)
            return {
                "absolute": f"{top}/{name}" if "bin" in name else os.path.normpath(top / name),
                "relative": relative,
                "via-cwd": f"{cwd}/{relative}",
                "via-app": f"{top}/app/../{name}",
                "alias": f"{self.project.alias(top)}/{name}",
                "slashes": f"{top}//{name}",
                "dot": f"{top}/./{name}",
            }[style or rng.choice(spellings)]

        def sometimes(chance: float, *words: str) -> list[str]:
            return list(words) if rng.random() < chance else []

        flags = []
        for _ in range(rng.randint(1, 3)):
            flags += [rng.choice(SEARCH_FLAGS), spell(rng.choice(searched))]
        flags += sometimes(0.08, "-include", spell("app/inc/cfg.h"))
        flags += sometimes(0.05, rng.choice(["--sysroot=", "-isysroot"]) + spell("sdk"))
        flags += sometimes(0.02, f"-I={first}/vendor")
        owner = rng.choice([first, first, checkout])
        flags += sometimes(0.4, f'-DCFG="{owner}/app/inc/cfg.h"')
        flags += sometimes(0.1, f'-DDATA="{owner}/app/inc"')
        base = self.project.base
        flags += sometimes(0.1, f"-DTOP={base}", f"-DNAME={owner.relative_to(base)}")
        flags += sometimes(0.2, "-g")
        mapped = rng.choice([f"{checkout}"] * 5 + [f"{checkout}/", f"{checkout}/app", f"{first}"])
        flags += sometimes(0.4, f"{rng.choice(MAPS)}={mapped}=.")
        listing = [rng.choice(["-MD", "-MD", "-MMD"]), "-MF", "a.d", *sometimes(0.3, "-MP")]
        flags += sometimes(0.7, *listing)
        flags += sometimes(0.1, "-O1")
        mode = rng.choice(["-c"] * 20 + ["-S", "-E"])
        source = spell(f"app/src/{rng.choice(SOURCES)}", rng.choice([usual, usual, "relative", ""]))
        env = dict([(rng.choice(VARIABLES), spell(rng.choice(searched)))] * (rng.random() < 0.08))
        is_aliased = rng.random() < 0.05 and folder != "-build"
        env["PWD"] = f"{self.project.alias(checkout)}{folder}" if is_aliased else str(cwd)
        response = shlex.join(flags) if rng.random() < 0.15 else ""
        flags = ["@flags"] if response else flags
        return Call([self.compiler, *flags, mode, source, "-o", output], cwd, env, response)
