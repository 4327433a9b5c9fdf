"""The manual's recipes for Python extensions, with the real tools and no network."""

import zipfile

import pytest

from install.making import recipes
from support.machine import tool
from support.sandbox import Sandbox
from support.toolchains import conda_file

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("seccomp")]

DEBIANS_WHEELS = "/usr/share/python-wheels"
# A build dependency with a header, as pybind11 and numpy are.
HEADERS = {
    "headers/__init__.py": "import os\nFOLDER = os.path.dirname(__file__)\n",
    "headers/where.h": "inline const char *where() { int unused; return __FILE__; }\n",
    "headers-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: headers\nVersion: 1\n",
    "headers-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "headers-1.dist-info/RECORD": "",
}
EXTENSION = {
    "pyproject.toml": '[build-system]\nrequires = ["setuptools", "wheel", "headers"]\n'
    'build-backend = "setuptools.build_meta"\n',
    "setup.py": """\
import headers, setuptools
flags = {"include_dirs": [headers.FOLDER], "extra_compile_args": ["-g", "-Wall"]}
modules = [setuptools.Extension("ext", ["src/a.cc", "src/b.c"], **flags)]
setuptools.setup(name="ext", version="1", ext_modules=modules, packages=[])
""",
    "src/a.cc": "#include <where.h>\nconst char *a() { return where(); }\n",
    "src/b.c": "const char *b(void) { return __FILE__; }\n",
}
TORCH_EXTENSION = {
    "setup.py": """\
import setuptools
from torch.utils.cpp_extension import BuildExtension, CppExtension
modules = [CppExtension("ext", ["src/a.cc", "src/b.cc"], extra_compile_args=["-g"])]
setuptools.setup(name="ext", ext_modules=modules, cmdclass={"build_ext": BuildExtension})
""",
    "src/a.cc": "#include <c10/macros/Macros.h>\nC10_EXPORT int a() { return 1; }\n",
    "src/b.cc": "const char *b() { return __FILE__; }\n",
}


def build(box: Sandbox, folder: str, files: dict[str, str], script: str) -> list[str]:
    """The outcomes of the extension's compiles and its link."""
    box.mkdir(f"{folder}/.git")
    for name, text in files.items():
        box.write(f"{folder}/{name}", text)
    box.start_log()
    box.write(box.env["CCSHIM_LOG"], "")
    box.succeed(["bash", "-ec", script], cwd=folder, env={"CI_JOB_ID": folder}, timeout=600)
    return [call["outcome"] for call in box.log() if call["output"].endswith((".o", ".so"))]


@pytest.mark.parametrize(
    "command",
    [
        "pip wheel .",
        *(
            pytest.param(command, marks=pytest.mark.long)
            for command in (
                "python3 -m build --sdist && pip wheel --no-cache-dir dist/*.tar.gz",
                "python3 -m build",
                "python3 -m venv env && env/bin/pip install -e .",
                "uv build",
                "uv venv && uv pip install .",
                "uv venv && uv pip install -e .",
                "pip install --target=env headers && PYTHONPATH=env python3 setup.py build_ext",
            )
        ),
    ],
)
def test_second_checkout(installed: Sandbox, command: str) -> None:
    box = installed
    tool("pip")
    box.mkdir("wheels")
    with zipfile.ZipFile(box.work / "wheels/headers-1-py3-none-any.whl", "w") as wheel:
        for name, text in HEADERS.items():
            wheel.writestr(name, text)
    box.env |= {
        "PATH": f"{box.env['PATH']}:{conda_file('uv', 'bin/uv').parent}",
        "PIP_NO_INDEX": "1",
        "PIP_NO_COMPILE": "0",  # pip takes this one the other way round.
        "PIP_FIND_LINKS": f"{box.work}/wheels {DEBIANS_WHEELS}",
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": f"{box.work}/wheels,{DEBIANS_WHEELS}",
    }
    recipe = recipes()["pip, uv and setuptools"]
    assert "pip wheel ." in recipe
    script = recipe.replace("pip wheel .", command)
    assert build(box, "one", EXTENSION, script) == ["miss"] * 3
    assert build(box, "the/second", EXTENSION, script) == ["hit"] * 3, box.log()


@pytest.mark.long
def test_torch(installed: Sandbox) -> None:
    tool("ninja")
    prefix = conda_file("pytorch-cpu", "bin/python").parent.parent
    installed.env |= {"CONDA_PREFIX": str(prefix), "PATH": f"{prefix}/bin:{installed.env['PATH']}"}
    script = recipes()["PyTorch extensions"]
    assert build(installed, "one", TORCH_EXTENSION, script) == ["miss"] * 3
    assert build(installed, "two", TORCH_EXTENSION, script) == ["hit"] * 3, installed.log()
