/* Recognizes a script that does nothing but run a known compiler, as packages often put on PATH:
 *
 *     #!/bin/sh
 *     exec /usr/local/cuda-13.0/bin/nvcc "$@"
 *
 * ccshim runs the compiler in place of such a script. That matters because any other script may
 * depend on the whole environment, so its results are seldom shared and it is never run remotely.
 */
#pragma once

#include "cache/store/memo.h"

#include <sys/stat.h>

/* The known compiler of the same name that the file at `path` forwards to, or NULL. */
const char *forwarder_target(struct memo *memo, const char *path, const struct stat *status);
