"""bazel-init on Bazel 7 with MODULE.bazel."""

import pytest

from bazel.project import FILES, STEPS, rule
from bazel.runner import Bazel, private_sandbox

pytestmark = [pytest.mark.long, pytest.mark.slow, pytest.mark.usefixtures("seccomp")]


def test_bazel_init() -> None:
    with private_sandbox() as box, Bazel(box, "7-bzlmod", "project") as bazel:
        bazel.write({name: text for name, text in FILES.items() if name != "WORKSPACE"})
        bazel.write({"MODULE.bazel": ""})
        bazel.init()
        bazel.build("//:app")
        assert box.counts() == {"miss": STEPS}
        bazel.write({".ccshim.conf": rule(1)})
        bazel.build("//:app")
        assert bazel.printed_by("app") == "1 1"
