"""Fixtures shared by the black-box suite, which drives ccshim only as a user can."""

import signal
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support", "differential.harness")

from support.machine import CCSHIM, can_observe  # noqa: E402
from support.release import build_first_release  # noqa: E402
from support.sandbox import Sandbox  # noqa: E402


def pytest_sessionstart() -> None:
    # A shell's background job ignores these, and so would everything that the tests start.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    if not CCSHIM.is_file():
        raise pytest.UsageError(f"{CCSHIM} is missing: run make, or set CCSHIM_UNDER_TEST")


def pytest_addoption(parser: pytest.Parser) -> None:
    for flag, which in (("--every", "quick"), ("--every-slow", "slow")):
        text = f"run each {which} test with only every Nth of its parameters"
        parser.addoption(flag, type=int, default=1, metavar="N", help=text)


def thin_out(config: pytest.Config, variants: list[pytest.Item]) -> list[pytest.Item]:
    """Tests start at different parameters, so that each compiler and server has its turn."""
    is_slow = all(item.get_closest_marker("slow") for item in variants)
    step = config.getoption("every_slow" if is_slow else "every")
    first = zlib.crc32(variants[0].nodeid.encode()) % min(step, len(variants))
    return variants[first::step]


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


@pytest.fixture(params=["auto", "compiler"])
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
