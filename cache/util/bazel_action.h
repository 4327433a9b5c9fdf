/* Tells whether this process is part of one of Bazel's C++ actions. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Bazel's name for an action's directory. */
#define BAZEL_PWD "/proc/self/cwd"

static inline bool is_bazel_action(void) {
    const char *named = getenv("PWD");
    return named && !strcmp(named, BAZEL_PWD);
}
