"""Fixtures shared by the black-box suite, which drives ccshim only as a user can."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support", "differential.harness")

from support.machine import CCSHIM, can_observe  # noqa: E402
from support.sandbox import Sandbox  # noqa: E402


def pytest_sessionstart() -> None:
    if not CCSHIM.is_file():
        raise pytest.UsageError(f"{CCSHIM} is missing: run make, or set CCSHIM_UNDER_TEST")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--every", type=int, default=1, metavar="N", help="run each test with every Nth parameter"
    )


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Leave out the long tests unless -m names them, and the parameters that --every skips."""
    wants_long = "long" in config.getoption("markexpr")
    seen: Counter[str] = Counter()
    kept, left_out = [], []
    for item in items:
        if item.get_closest_marker("long") and not wants_long:
            left_out.append(item)
            continue
        function = item.nodeid.partition("[")[0]
        (left_out if seen[function] % config.getoption("every") else kept).append(item)
        seen[function] += 1
    config.hook.pytest_deselected(items=left_out)
    items[:] = kept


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
