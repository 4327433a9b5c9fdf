/* Running a program for a moment, with no input. One that takes over ten seconds is ended. */
#ifndef WRAPPER_CLI_BAZEL_CHILD_H
#define WRAPPER_CLI_BAZEL_CHILD_H

#include "cache/util/arena.h"

/* Its standard output, or "" if it fails. `flag` names a variable to set for it, or is NULL. */
const char *child_ask(struct arena *arena, const char *const *argv, const char *flag);
/* Runs it in the root folder, with our standard error and no other output. */
void child_run(const char *const *argv);

#endif
