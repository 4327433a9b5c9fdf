/* Intel's DPC++. By its banner it is a clang. */
#include "wrapper/compiler/family.h"

static const struct known_program programs[] = {
    {"icpx icx dpcpp", "Intel", 1U << PROGRAM_MULTI_PASS},
    {"clang-offload-* llvm-link llvm-spirv llvm-foreach llvm-objcopy llc sycl-post-link "
     "file-table-tform append-file spirv-to-ir-wrapper",
     "LLVM", 1U << PROGRAM_MULTI_PASS},
    {0},
};

const struct compiler_family family_dpcpp = {.name = "dpcpp", .programs = programs};
