"""How each version of Bazel runs with no network.

"4" and "7" read WORKSPACE. "7-bzlmod" and "9" read MODULE.bazel, and every module is a folder: a
real one if $CCSHIM_TEST_MODULES has it, and otherwise a stand-in.
"""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.machine import TESTS, tool
from support.toolchains import conda_file

STAND_INS = TESTS.parent / "tools/offline"
SKYLIB = Path("/usr/share/bazel/tools/skylib")
REAL_MODULES = ("apple_support", "bazel_features", "bazel_skylib", "platforms", "rules_cc")
HAS_REAL_MODULES = bool(os.environ.get("CCSHIM_TEST_MODULES"))
HOST_PLATFORM = 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")'
PLATFORMS = f'bazel_dep(name = "rules_license", version = "1.0.0")\n{HOST_PLATFORM}\n'


def needs_real_rules(version: str) -> None:
    """Skip a test that needs more of the C++ rules than the stand-in for Bazel 9 has."""
    if version == "9" and not HAS_REAL_MODULES:
        pytest.skip("needs the real rules_cc: set CCSHIM_TEST_MODULES")


def _repositories(*names: str) -> list[str]:
    return [f"--override_repository={name}={STAND_INS / name}" for name in names]


def _real_modules() -> dict[str, Path]:
    if not HAS_REAL_MODULES:
        return {}
    root = Path(os.environ["CCSHIM_TEST_MODULES"]).resolve()
    missing = [name for name in REAL_MODULES if not (root / name / "MODULE.bazel").is_file()]
    assert not missing, f"CCSHIM_TEST_MODULES is {root}, which lacks {', '.join(missing)}"
    return {name: root / name for name in REAL_MODULES}


def _modules(install: Path, rules_cc: str, scratch: Path) -> list[str]:
    """Options that replace each module which Bazel itself depends on, and empty the registry."""
    text = (install / "embedded_tools/MODULE.bazel").read_text()
    # Bazel 9 refuses to replace a module that is only given a lowest version.
    needed = re.findall(r'dep\(name = "([\w-]+)"(?!.*repo_name = None)', text)
    folders = _real_modules()
    sources = {"platforms": install / "platforms", "rules_cc": STAND_INS / rules_cc}
    for name in set(needed) - set(folders):
        folder = folders[name] = scratch / name
        source = sources.get(name, STAND_INS / name)
        if source.is_dir():
            shutil.copytree(source, folder)
        folder.mkdir(parents=True, exist_ok=True)
        more = PLATFORMS if name == "platforms" else ""
        (folder / "MODULE.bazel").write_text(f'module(name = "{name}")\n{more}')
    (scratch / "registry").mkdir()
    options = [f"--registry=file://{scratch}/registry", "--lockfile_mode=off"]
    return options + [f"--override_module={name}={folder}" for name, folder in folders.items()]


def offline(version: str, scratch: Path) -> tuple[list[str], list[str]]:
    """The program with its start-up options, and the options of a build. `scratch` is the name for
    a new folder."""
    if version == "4":
        options = ["--experimental_repository_disable_download", "--nosandbox_debug"]
        options += _repositories("rules_cc", "rules_java", "remote_coverage_tools")
        return [tool("bazel-4")], options
    real = conda_file("bazel", "bin/bazel-real", version[0])
    install = conda_file("bazel", "share/bazel/install/*/A-server.jar", version[0]).parent
    program = [
        str(real),
        "--nosystem_rc",
        f"--server_javabase={real.parents[1]}/lib/jvm",
        f"--install_base={install}",
    ]
    options = ["--repository_disable_download"]
    if version == "7":
        if not SKYLIB.is_dir():
            pytest.skip("needs bazel-skylib")
        options += ["--noenable_bzlmod", f"--override_repository=bazel_skylib={SKYLIB}"]
        options += _repositories("rules_cc", "rules_python")
    elif version == "7-bzlmod":
        options += ["--enable_bzlmod", "--noenable_workspace"]
        options += _modules(install, "rules_cc", scratch)
    else:
        options += _modules(install, "rules_cc_for_bazel_9", scratch)
    return program, options
