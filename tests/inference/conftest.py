"""Fixtures for calls under the compiler observer."""

import time

import pytest

from support.sandbox import Sandbox


@pytest.fixture
def infer(box: Sandbox, monkeypatch: pytest.MonkeyPatch) -> None:
    """A file that is found only after the compile must be a clock tick older than it."""
    box.env["CCSHIM_OBSERVER"] = "compiler"
    warm = box.warm
    monkeypatch.setattr(box, "warm", lambda *a, **k: time.sleep(0.02) or warm(*a, **k))


@pytest.fixture(params=[pytest.param("gcc", marks=pytest.mark.repeated), "clang"])
def cc(request: pytest.FixtureRequest, box: Sandbox) -> str:
    box.cc = request.param
    return box.cc
