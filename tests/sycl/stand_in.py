"""A stand-in for ComputeCpp's compute++, which is discontinued.

It records its arguments in the integration header, so that recording makes no further output, and
has g++ read the source as a device pass would.
"""

import os

from support.sandbox import Sandbox

SCRIPT = r"""#!/bin/bash
all=("$@") rest=() header= driver= output= depfile=
while (($#)); do
    case $1 in
    -sycl-ih) header=$2 && shift ;;
    -sycl-target | -target) shift ;;
    -sycl-driver) driver=yes ;;
    -sycl | -sycl-* | -emit-llvm | -no-serial-memop) ;;
    -o) output=$2 && rest+=("$1") ;;
    -MF) depfile=$2 && rest+=("$1") ;;
    *) rest+=("$1") ;;
    esac
    shift
done
record() {
    printf '// %s\n' "${all[@]}"
    echo '#define HAS_INTEGRATION_HEADER 1'
}
if [[ $driver ]]; then
    record >"$output.sycl"
    exec g++ -include "$output.sycl" "${rest[@]}"
fi
g++ -D__SYCL_DEVICE_ONLY__ -w "${rest[@]}" || exit
[[ -z $header ]] || record >"$header"
"""


class StandIn:
    """Puts compute++ on PATH."""

    def __init__(self, box: Sandbox) -> None:
        self.box = box
        path = box.write(box.root / "computecpp/bin/compute++", SCRIPT, 0o755)
        box.env["PATH"] = os.pathsep.join([str(path.parent), box.env["PATH"]])

    def arguments(self, header: str = "a.sycl") -> list[str]:
        """Those of the call that wrote a header."""
        lines = self.box.read(header).decode().splitlines()
        return [line.removeprefix("// ") for line in lines if line.startswith("// ")]
