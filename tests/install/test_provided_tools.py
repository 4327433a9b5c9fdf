"""tools/test installs every conda package that a test asks for.

A missing one is a skip, which fails CI, but only on a new machine and for a commit that happens to
choose that test's parameter."""

import re
import subprocess

from support.machine import TESTS, tool

LIST = """source tools/lib/setup.sh; source tools/lib/suites.sh
for name in "${PYTEST_TOOLCHAINS[@]}" "${LONG_TOOLCHAINS[@]}"; do
    echo "${CONDA_PACKAGES[$name]%%=*}"
done"""


def test_every_conda_package_is_installed_before_the_tests() -> None:
    installed = subprocess.check_output([tool("bash"), "-euc", LIST], cwd=TESTS.parent, text=True)
    sources = "".join(path.read_text() for path in TESTS.rglob("*.py"))
    wanted = set(re.findall(r"""conda_file\(\s*["']([\w.+-]+)["']""", sources))
    assert "bazel" in wanted
    assert wanted <= set(installed.split())
