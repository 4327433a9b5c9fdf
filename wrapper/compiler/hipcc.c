/* AMD's hipcc: a Perl script, or in newer releases a program, that adds flags and starts clang
 * through a shell. By its banner it is that clang, or nvcc if HIP_PLATFORM says so. */
#include "wrapper/compiler/family.h"

const struct compiler_family family_hipcc = {
    .name = "hipcc",
    .commands = "hipcc hipcc-* hipcc.bin hipcc.pl",
    .extension = ".hip",
    .starts_clang = true,
    .litter_prefix = "canRun",
    .choosing_variables = STRINGS("HIP_CLANG_PATH", "HIP_COMPILER", "HIP_PATH", "HIP_PLATFORM",
                                  "HIP_ROCCLR_HOME", "ROCM_PATH"),
};
