"""Where no seccomp listener can be had, as under WSL2 and gVisor, every step is traced."""

import json
import os
import shlex

import pytest

from support.machine import require_root, tool
from support.sandbox import Sandbox
from support.sources import CALLS_F, INCLUDES_V


@pytest.fixture(params=["listener", "no-listener", "no-call-info", "no-peeking"])
def confined(request: pytest.FixtureRequest, box: Sandbox, seccomp: None) -> list[str]:
    if request.param == "no-call-info" and os.uname().machine != "x86_64":
        pytest.skip("needs x86_64")
    box.env["CCSHIM_OBSERVER"] = "seccomp"
    return [box.install("confine"), request.param]


def test_link_is_observed(box: Sandbox, confined: list[str]) -> None:
    box.write("a.c", INCLUDES_V)
    box.write("main.c", CALLS_F)
    for value, header in enumerate(("inc/v.h", "v.h")):
        box.define(header, value)
        box.warm("gcc -Iinc a.c main.c -o program", via=confined)
    assert box.outcome("gcc -Iinc a.c main.c -o program") == "hit"


@pytest.mark.slow
def test_nvcc_is_observed(box: Sandbox, confined: list[str]) -> None:
    box.write("a.cu", '#include "v.h"\n__global__ void k(int *a) { *a = V; }\n')
    for value in (1, 1, 2):
        box.define("v.h", value)
        box.compile("nvcc -c a.cu", via=confined)
    assert box.counts() == {"miss": 2, "hit": 1}
    assert box.stats()["stage_misses"]


@pytest.mark.slow
def test_real_gvisor(box: Sandbox) -> None:
    require_root()
    box.write("a.c", '#include "v.h"\nint main(void) { return V; }\n')
    box.define("inc/v.h", 1)
    ccshim = shlex.quote(str(box.program))
    build = f"{ccshim} gcc -Iinc a.c -o program; ./program; echo $?"
    script = f"{build}; {build}; echo '#define V 2' >v.h; {build}; {ccshim} stats --json"
    gvisor = [tool("runsc"), "--network=none", "--ignore-cgroups", f"--root={box.root}/runsc", "do"]
    said = box.succeed([*gvisor, "sh", "-c", f"{script} >stats; cat stats"], timeout=240).split(
        "\n", 3
    )
    assert said[:3] == ["1", "1", "2"]
    stats = json.loads(said[3])
    assert (stats["misses"], stats["hits"]) == (2, 1)
    only_gcc = {"CCSHIM_CXX": "gcc", "CCSHIM_NVCC": "gcc"}
    report = box.run([*gvisor, box.program, "doctor"], env=only_gcc, timeout=240).stdout
    assert "gVisor has no seccomp listener" in report
