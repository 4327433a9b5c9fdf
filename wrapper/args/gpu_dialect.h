/* What clang adds to its command line for HIP and CUDA.
 *
 * These options are known only beside such a source, or in a link. Beside a C source some of them
 * turn on OpenMP's offloading instead. */
#pragma once

#include "wrapper/args/options.h"

/* They differ in that hipcc also compiles C++ sources as HIP. */
extern const struct dialect dialect_of_gpu_clang, dialect_of_hipcc;
