"""The two ways to put ccshim in front of nvcc, each with k.cu ready to compile."""

import pytest

from cuda.sources import KERNEL
from support.drivers import Driver
from support.machine import tool
from support.sandbox import Sandbox


@pytest.fixture
def toolkit(box: Sandbox) -> None:
    tool("nvcc")
    box.write("k.cu", KERNEL)


@pytest.fixture
def shim(box: Sandbox, toolkit: None) -> Driver:
    return Driver(box, "ccshim-nvcc")


@pytest.fixture
def nvcc(box: Sandbox, toolkit: None) -> Driver:
    return Driver(box, "nvcc", launcher=True)
