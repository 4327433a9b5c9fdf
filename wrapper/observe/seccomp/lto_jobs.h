/* Recognizes the programs by which gcc runs the parts of an LTO link in parallel.
 *
 * gcc's lto-wrapper writes a makefile and runs make on it. The recipes run the compiler, and may
 * empty a temporary file with sh, touch and mv. These four helpers only schedule the work, so their
 * own calls are no part of the result. Whatever else they start is observed as usual. */
#pragma once

#include "cache/util/table.h"

#include <sys/types.h>

/* Start with the arena set and the rest zero. */
struct lto_jobs {
    struct arena *arena;
    struct table command_lines; /* Of the helpers so far. */
};

/* Whether a traced process that is about to run `program` will be a helper. */
bool lto_jobs_start_helper(const struct lto_jobs *jobs, pid_t pid, const char *program);
/* It has become one. */
void lto_jobs_note_helper(struct lto_jobs *jobs, pid_t pid);
