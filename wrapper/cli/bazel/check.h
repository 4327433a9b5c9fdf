/* Checks whether a workspace's compiles go through ccshim, by having Bazel compile one file.
 *
 * That compile fails either way, so it leaves nothing in any cache. ccshim ends it with a message
 * of its own, and a compiler that is reached without ccshim stops at an #error. */
#pragma once

#include "wrapper/cli/bazel/workspace.h"

/* The package of that file, which exists only during the check. */
#define CHECK_FOLDER ".ccshim/check"
/* The compiler follows. */
#define CHECK_REACHED "ccshim: the check has reached "

struct check_report {
    enum { CHECK_PASSED, CHECK_FAILED, CHECK_NOT_MADE } verdict;
    const char *finding;
    const char *remedy; /* NULL if it has passed. */
};

/* Runs the Bazel on the PATH of `environment`, which is the user's, and lets it download nothing.
 */
struct check_report check_run(struct workspace *ws, struct strvec environment);
