/* Says what it means when a step opens a file that the kernel makes up, such as those in /proc.
 * Such files never become facts. To have another one ignored, add it to the table. */
#pragma once

#include "wrapper/compiler/hidden_inputs.h"

#include <stdbool.h>

struct kernel_file {
    const char *patterns;
    enum {
        KERNEL_IGNORED,
        KERNEL_SEED, /* Ignored for a known program: any one result is as good as another. */
        KERNEL_TERMINAL,
        KERNEL_DESCRIPTOR,
        KERNEL_ENVIRONMENT,
        KERNEL_PROCESSOR,
        KERNEL_OTHER, /* The step cannot be cached. */
    } kind;
    enum hidden_input hidden; /* What a script or an unknown program learns from it. */
};

bool is_kernel_path(const char *path);
/* The row for such a path. */
const struct kernel_file *kernel_file_at(const char *path);
