"""Flags that reach only the host pass never make it silently disagree with the device."""

from pathlib import Path

import pytest

from support.drivers import Driver, files_in
from support.machine import tool
from support.rules import own_lines
from support.sandbox import Sandbox
from sycl.test_dpcpp import run_on_cpu

EIGEN = Path("/usr/include/eigen3")
# A kernel without sycl.hpp, which is slow to compile.
PRELUDE = """\
#ifdef __AVX__
#define WIDE(yes, no) yes
#else
#define WIDE(yes, no) no
#endif
template <class Name, class Body>
#ifdef __SYCL_DEVICE_ONLY__
__attribute__((sycl_kernel))
#endif
void single_task(const Body &body) { body(); }
"""
PADDED = "struct S { char c; alignas(WIDE(32, 16)) int x; };"
OFFSETS = "`x` in `S` is at an offset of 32 bytes on the host and 16 on the device"

# The types, the launching function's parameters, the kernel's body, and what is said of them.
DIFFERENT = {
    "pointer": (PADDED, "S *p", "p->x = 1;", OFFSETS),
    "cast": (PADDED, "float *p", "reinterpret_cast<S *>(p)->x = 1;", OFFSETS),
    "member": (
        "struct S { int x; WIDE(int more;, ) };",
        "S *p",
        "p[1].x = 1;",
        "`S` takes 8 bytes on the host and 4 on the device",
    ),
    "template argument": (
        "template <int N> struct Row { float v[N]; }; using R = Row<WIDE(8, 4)>;",
        "R *p",
        "p[1].v[0] = 1;",
        "32 bytes on the host and 16 on the device",
    ),
    "order in a base": (
        "struct B { int WIDE(a, b), WIDE(b, a); }; struct S : B {};",
        "S **p",
        "p[0]->a = 1;",
        "`b` in `B` is at an offset of 4 bytes on the host and 0 on the device",
    ),
    "bit-field": (
        "struct S { int a : WIDE(3, 5), b : 2; };",
        "S *p",
        "p->b = 1;",
        "`a` in `S` takes 3 bits on the host and 5 on the device",
    ),
    "number": (
        "using N = WIDE(float, int);",
        "N *p",
        "\n#ifdef __AVX__\n*p = 1;\n#else\n*p = 2;\n#endif\n",
        "another kind of number",
    ),
}
ALIKE = """\
struct Private { char c; alignas(WIDE(32, 16)) int x; int get() { return x; } };
struct HostOnly { char c; alignas(WIDE(32, 16)) int x; } host_only;
struct alignas(WIDE(32, 16)) Aligned { float v[8]; };
struct Largest { char c; alignas(__BIGGEST_ALIGNMENT__) int x; };
struct Bare { char c; int x __attribute__((aligned)); };
namespace other { struct Bare { char c; alignas(WIDE(32, 16)) int x; } bare; }
struct Node : Aligned {
    static const int limit = 3;
    Node *next;
    unsigned a : 3, : 2, b : 9;
    enum Kind : char { ONE } kind;
    union { int i; float f; };
    char rest[12];
};
"""


def write_kernel(box: Sandbox, types: str, parameters: str, body: str) -> None:
    launch = f"void launch({parameters}) {{ single_task<class K>([=] {{ {body} }}); }}"
    box.write("k.cpp", f"{PRELUDE}{types}\n{launch}\n")


def refusal(box: Sandbox, shim: Driver, arguments: str) -> str:
    before = files_in(box)
    result = shim.run(arguments)
    [line] = own_lines(result)
    assert result.exit == 1 and result.stderr == f"{line}\n"
    assert files_in(box) - before <= {"k.sycl"}
    return line


@pytest.fixture(params=["icpx", "computecpp"])
def back_end(request: pytest.FixtureRequest) -> None:
    request.getfixturevalue(request.param)


@pytest.mark.parametrize("case", DIFFERENT)
@pytest.mark.usefixtures("icpx")
def test_a_difference_fails_with_its_cause(box: Sandbox, shim: Driver, case: str) -> None:
    *kernel, cause = DIFFERENT[case]
    write_kernel(box, *kernel)
    line = refusal(box, shim, "-O2 -mavx -MD -c k.cpp")
    assert cause in line and "k.cpp" in line and "-mavx" in line


@pytest.mark.parametrize("host", ["g++", "clang++-16"])
@pytest.mark.usefixtures("back_end")
def test_a_difference_fails_from_the_cache_too(box: Sandbox, shim: Driver, host: str) -> None:
    box.env["CCSHIM_CXX"] = tool(host)
    write_kernel(box, *DIFFERENT["pointer"][:3])
    for _ in range(2):
        assert OFFSETS in refusal(box, shim, "-std=c++17 -O1 -g -march=haswell -c k.cpp")
    assert box.counts() == {"miss": 2, "hit": 2}


@pytest.mark.usefixtures("back_end")
def test_an_edit_that_changes_neither_object_is_checked(box: Sandbox, shim: Driver) -> None:
    """Another source may be the one that reads the member on the host."""
    write_kernel(box, '#include "s.h"', "S *p", "p->c = 1;")
    box.write("s.h", PADDED.replace("32", "16"))
    shim.build("-mavx -c k.cpp")
    box.remove("k.o")
    box.write("s.h", PADDED)
    assert OFFSETS in refusal(box, shim, "-mavx -c k.cpp")


@pytest.mark.usefixtures("icpx")
def test_a_flag_that_packs_bit_fields_otherwise(box: Sandbox, shim: Driver) -> None:
    write_kernel(box, "struct S { char a : 1; int b : 1; };", "S *p", "p->b = 0;")
    assert "`b` in `S` is at an offset of" in refusal(box, shim, "-mms-bitfields -c k.cpp")


@pytest.mark.parametrize("host", ["g++", "clang++-16"])
@pytest.mark.usefixtures("back_end")
def test_types_that_agree_or_are_not_shared(box: Sandbox, shim: Driver, host: str) -> None:
    box.env["CCSHIM_CXX"] = tool(host)
    body = "Private own{}; a->v[0] = own.get() + l->x + b->x + n->b;"
    write_kernel(box, ALIKE, "Aligned *a, Largest *l, Bare *b, Node *n", body)
    before = files_in(box)
    command = "-std=c++17 -mavx512f -c k.cpp"
    shim.warm(command, "k.o", steps=len(shim.commands(command)))
    assert shim.last.stderr == "" and files_in(box) - before == {"k.o", "k.sycl"}
    calls = box.root / "calls"
    box.succeed([tool("strace"), "-e", "trace=file", "-o", calls, *shim.start, *command.split()])
    assert "k.o" in calls.read_text() and "k.types" not in calls.read_text(), "it compared again"


@pytest.mark.parametrize(("flags", "size"), [("", 16), ("-mavx", 32), ("-mavx512f", 64)])
@pytest.mark.usefixtures("back_end")
def test_both_passes_have_one_largest_alignment(
    box: Sandbox, shim: Driver, flags: str, size: int
) -> None:
    box.write("k.cpp", f"static_assert(__BIGGEST_ALIGNMENT__ == {size});\n")
    shim.build(f"-Werror {flags} -c k.cpp")
    assert shim.last.stderr == ""


@pytest.mark.usefixtures("computecpp")
def test_a_comparison_that_cannot_be_made_is_reported(box: Sandbox, shim: Driver) -> None:
    insists = "#if !defined __AVX__ && !defined __SYCL_DEVICE_ONLY__\n#error\n#endif"
    write_kernel(box, insists, "int *p", "*p = 1;")
    shim.build("-mavx -c k.cpp")
    [line] = shim.last.stderr.splitlines()
    assert line.startswith("ccshim: warning: k.cpp: ") and "-mavx" in line


WITH_EIGEN = """\
#include <Eigen/Core>
#include <cstdio>
#include <sycl/sycl.hpp>
struct Body { int mass; Eigen::Vector4d place; };
template <> struct sycl::is_device_copyable<Body> : std::true_type {};
int main() {
    sycl::queue queue(sycl::cpu_selector_v);
    auto *places = sycl::aligned_alloc_shared<Eigen::Vector4d>(64, 2, queue);
    places[1] = Eigen::Matrix4d::Identity() * Eigen::Vector4d(1, 2, 3, 4);
    Body bodies[2] = {{1, places[1]}, {5, places[1]}};
    sycl::buffer<Body> buffer(bodies, 2);
    queue.submit([&](sycl::handler &handler) {
#ifdef SHARES_BODIES
        sycl::accessor shared(buffer, handler);
#endif
        handler.parallel_for<class Move>(1, [=](sycl::id<1>) {
            Body own;
            own.mass = 5;
            own.place[3] = 2 * places[1][3];
#ifdef SHARES_BODIES
            own.place[3] = shared[1].place[3] + places[1][3];
#endif
            places[0][0] = own.mass * own.place[3];
        });
    }).wait();
    std::printf("%g\\n", places[0][0]);
}
"""


@pytest.fixture
def with_eigen(box: Sandbox) -> str:
    if not EIGEN.exists():
        pytest.skip("needs libeigen3-dev")
    if " avx " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs a processor with AVX")
    box.write("k.cpp", WITH_EIGEN)
    return f"-O2 -march=native -I{EIGEN} -c k.cpp"


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "-DSHARES_BODIES -DEIGEN_MAX_STATIC_ALIGN_BYTES=32"])
def test_eigen_runs(box: Sandbox, shim: Driver, icpx: Path, with_eigen: str, flags: str) -> None:
    shim.build(f"{flags} {with_eigen}")
    assert not own_lines(shim.last)
    shim.build("k.o -fsycl -o app")
    assert run_on_cpu(box, icpx) == "40"


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.usefixtures("icpx")
def test_eigen_in_a_struct_behind_an_accessor(box: Sandbox, shim: Driver, with_eigen: str) -> None:
    result = shim.run(f"-DSHARES_BODIES {with_eigen}")
    [line] = own_lines(result)
    assert result.exit == 1 and not box.exists("k.o")
    assert "`place` in `Body` is at an offset of 32 bytes on the host and 16 on the device" in line
