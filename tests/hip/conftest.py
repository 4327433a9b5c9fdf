import pytest

pytest.register_assert_rewrite("remote.team", "hip.sources")


@pytest.fixture(autouse=True)
def observed(seccomp: None) -> None:
    """Without seccomp, no GPU compile is cached."""
