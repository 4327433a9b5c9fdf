"""Small SYCL sources. Most do without sycl.hpp, which is slow to compile."""

from support.sandbox import Sandbox

VECTOR_SUM = """\
#include <cstdio>
#include <sycl/sycl.hpp>
int main() {
    sycl::queue queue(sycl::cpu_selector_v);
    int *squares = sycl::malloc_shared<int>(10, queue), sum = 0;
    queue.parallel_for<class Square>(10, [=](sycl::id<1> i) { squares[i] = i * i; }).wait();
    for (int i = 0; i < 10; i++)
        sum += squares[i];
    std::printf("%d\\n", sum);
}
"""
SUM_OF_SQUARES = "285"
SECOND_KERNEL = """\
#include <cstdio>
#include <sycl/sycl.hpp>
void print_seven() {
    sycl::queue queue(sycl::cpu_selector_v);
    int *out = sycl::malloc_shared<int>(1, queue);
    queue.single_task<class Seven>([=] { *out = 7; }).wait();
    std::printf("%d\\n", *out);
}
"""

ON_DEVICE = """\
#ifdef __SYCL_DEVICE_ONLY__
__attribute__((sycl_device))
#endif
"""
ONE_SIDED = f"""\
#ifdef __SYCL_DEVICE_ONLY__
#include "device.h"
#else
#include "host.h"
#endif
{ON_DEVICE}int value() {{ return V; }}
"""
# Device code that no kernel calls is left out of the object.
CALLS_VALUE = """\
#ifdef __SYCL_DEVICE_ONLY__
template <class Name, class Body> __attribute__((sycl_kernel)) void kernel(const Body &body) {
    body();
}
void launch(int *out) { kernel<class Store>([=] { *out = value(); }); }
#endif
"""
USES_AVX = f"""\
#ifdef __AVX__
#include <immintrin.h>
#endif
{ON_DEVICE}float less(const float *a, const float *b) {{
#ifdef __AVX__
    return _mm256_cmp_ps(_mm256_loadu_ps(a), _mm256_loadu_ps(b), _CMP_LT_OQ)[0];
#else
    return *a < *b;
#endif
}}
"""


def write_one_sided(box: Sandbox) -> None:
    """Each pass over a.cpp reads a header of its own."""
    box.write("a.cpp", ONE_SIDED)
    box.define("device.h", 1)
    box.define("host.h", 2)
