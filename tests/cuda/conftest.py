"""The two ways to put ccshim in front of nvcc, each with k.cu ready to compile."""

from pathlib import Path

import pytest

from cuda.sources import KERNEL
from support.drivers import Driver
from support.machine import tool
from support.sandbox import Sandbox
from support.toolchains import conda_file


@pytest.fixture
def toolkit(box: Sandbox) -> None:
    tool("nvcc")
    box.write("k.cu", KERNEL)


@pytest.fixture(params=["cuda13", pytest.param("cuda12", marks=pytest.mark.long)])
def each_toolkit(request: pytest.FixtureRequest, box: Sandbox, toolkit: None) -> Path:
    """Repeat a test for each major version of CUDA, whose nvcc is first on the sandbox's PATH."""
    if request.param == "cuda13":
        return Path(tool("nvcc"))
    path = conda_file("cuda-nvcc-impl", "bin/nvcc")
    box.env["PATH"] = f"{path.parent}:{box.env['PATH']}"
    return path


@pytest.fixture
def shim(box: Sandbox, toolkit: None) -> Driver:
    return Driver(box, "ccshim-nvcc")


@pytest.fixture
def nvcc(box: Sandbox, toolkit: None) -> Driver:
    return Driver(box, "nvcc", launcher=True)
