"""Fixtures shared by the black-box suite, which drives ccshim only as a user can."""

import contextlib
import os
import random
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from _pytest.terminal import TerminalReporter

pytest.register_assert_rewrite("support", "differential.harness")

from support.machine import CCSHIM, TESTS, can_observe  # noqa: E402
from support.release import build_first_release  # noqa: E402
from support.sandbox import Sandbox  # noqa: E402

THINNING = {
    "--every": "run each test that is not slow with only every Nth of its parameters",
    "--every-slow": "run each slow test with only every Nth of its parameters",
    "--every-repeated": "run only every Nth of the parameters that are marked repeated",
    "--every-test": "run only one test in N",
}


def default_seed() -> str:
    """The commit, or outside git the date."""
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "-C", str(TESTS), "rev-parse", "HEAD"]
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True)[:12]
    return time.strftime("%Y-%m-%d")


def pytest_configure() -> None:
    # xdist's workers inherit the variable, so all of them choose the same parameters.
    os.environ["TEST_SEED"] = os.environ.get("TEST_SEED") or default_seed()


def pytest_terminal_summary(terminalreporter: TerminalReporter, config: pytest.Config) -> None:
    if any(config.getoption(flag) > 1 for flag in THINNING):
        seed = os.environ["TEST_SEED"]
        terminalreporter.write_line(f"To run the same parameters again, set TEST_SEED={seed}")


def pytest_sessionstart() -> None:
    # A shell's background job ignores these, and so would everything that the tests start.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    if not CCSHIM.is_file():
        raise pytest.UsageError(f"{CCSHIM} is missing: run make, or set CCSHIM_UNDER_TEST")


def pytest_addoption(parser: pytest.Parser) -> None:
    for flag, text in THINNING.items():
        parser.addoption(flag, type=int, default=1, metavar="N", help=text)


def thin_out(config: pytest.Config, variants: list[pytest.Item]) -> list[pytest.Item]:
    """The variants of one test that are to run. The choice depends on the test and the seed, so
    that one run covers each compiler and server, and successive commits cover every parameter."""
    chooser = random.Random(os.environ["TEST_SEED"] + variants[0].nodeid)
    if chooser.randrange(config.getoption("--every-test")):
        return []
    is_slow = all(item.get_closest_marker("slow") for item in variants)
    repeated = [item for item in variants if item.get_closest_marker("repeated")]
    chooser.shuffle(repeated)
    step = config.getoption("--every-repeated")
    left_out = set(repeated) - set(repeated[chooser.randrange(step) :: step])
    variants = [item for item in variants if item not in left_out] or repeated[:1]
    step = config.getoption("--every-slow" if is_slow else "--every")
    return variants[chooser.randrange(min(step, len(variants))) :: step]


# Last, so that a test is never thinned down to a variant that -m or -k then deselects.
@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Leave out the long tests unless -m names them, and the parameters that --every skips."""
    wants_long = "long" in config.getoption("markexpr")
    variants: dict[str, list[pytest.Item]] = {}
    for item in items:
        if wants_long or not item.get_closest_marker("long"):
            variants.setdefault(item.nodeid.partition("[")[0], []).append(item)
    kept = {item for group in variants.values() for item in thin_out(config, group)}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


@pytest.fixture
def root() -> Iterator[Path]:
    """A scratch folder. Unlike tmp_path, other users can be let in, and its name is neutral."""
    with tempfile.TemporaryDirectory(prefix="ccshim-test-", ignore_cleanup_errors=True) as name:
        Path(name).chmod(0o711)
        yield Path(name).resolve()


@pytest.fixture
def box(root: Path) -> Iterator[Sandbox]:
    with Sandbox(root) as sandbox:
        yield sandbox


@pytest.fixture(params=["gcc", "clang"])
def cc(request: pytest.FixtureRequest, box: Sandbox) -> str:
    """Repeat a test for each compiler, which its commands call $CC and $CXX."""
    box.cc = request.param
    return box.cc


@pytest.fixture(params=["auto", pytest.param("compiler", marks=pytest.mark.repeated)])
def observer(request: pytest.FixtureRequest, box: Sandbox) -> str:
    """Repeat a test for each observer."""
    box.env["CCSHIM_OBSERVER"] = request.param
    return str(request.param)


@pytest.fixture
def seccomp() -> None:
    """Skip a test that counts on the seccomp observer where that cannot start."""
    if not can_observe():
        pytest.skip("needs a seccomp listener")


@pytest.fixture(scope="session")
def first_release() -> Path:
    """The ccshim of the first release."""
    return build_first_release()
