"""ccshim-computecpp with each of its back ends, and a.cpp ready to compile."""

from pathlib import Path

import pytest

from support.drivers import Driver
from support.sandbox import Sandbox
from support.toolchains import conda_file
from sycl.sources import write_one_sided
from sycl.stand_in import StandIn


@pytest.fixture
def shim(box: Sandbox) -> Driver:
    write_one_sided(box)
    box.env |= {"CCSHIM_CC": "gcc", "CCSHIM_CXX": "g++"}
    return Driver(box, "ccshim-computecpp")


@pytest.fixture
def computecpp(box: Sandbox) -> StandIn:
    return StandIn(box)


@pytest.fixture
def icpx(box: Sandbox) -> Path:
    path = conda_file("dpcpp_linux-64", "bin/icpx")
    box.env["CCSHIM_COMPUTECPP"] = str(path)
    return path
