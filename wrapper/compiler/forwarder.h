/* Packages often put a compiler on PATH by a script that only forwards to it:
 *
 *     #!/bin/sh
 *     exec /usr/local/cuda-13.0/bin/nvcc "$@"
 *
 * Any other script may depend on the whole environment, and so is seldom shared and never run
 * remotely. This one adds nothing, and ccshim runs the compiler in its place. */
#ifndef WRAPPER_COMPILER_FORWARDER_H
#define WRAPPER_COMPILER_FORWARDER_H

#include "cache/store/memo.h"

#include <sys/stat.h>

/* The known compiler of the same name that the file at `path` forwards to, or NULL. */
const char *forwarder_target(struct memo *memo, const char *path, const struct stat *status);

#endif
