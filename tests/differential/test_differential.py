"""Play every case with each observer."""

import importlib
import pkgutil
import shutil
from pathlib import Path

import pytest

from differential import cases
from differential.harness import CASES, Hit, Play, first_difference
from support.machine import can_observe

for module in pkgutil.iter_modules(cases.__path__):
    importlib.import_module(f"{cases.__name__}.{module.name}")


@pytest.mark.parametrize("mode", ["default", pytest.param("compiler", marks=pytest.mark.repeated)])
@pytest.mark.parametrize("name", list(CASES))
def test_case(root: Path, name: str, mode: str) -> None:
    case = CASES[name]
    stage = root / "stage"
    with Play(stage, case.cc, None) as bare:
        case.body(bare)
    assert bare.steps
    shutil.rmtree(stage)
    with Play(stage, case.cc, mode) as launched:
        case.body(launched)
        difference = first_difference(bare.steps, launched.steps)
        assert not difference, difference
        observed = mode == "default" and can_observe()
        if case.hit is Hit.ALWAYS or (case.hit is Hit.OBSERVED and observed):
            assert launched.stats()["hits"], f"never hit: {launched.why()}"
