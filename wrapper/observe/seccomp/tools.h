/* The system's tools that wrappers run, and the calls that each makes only for its own sake: to
 * name a temporary file, say, or to time itself. To have another one cached, add it to the table.
 */
#pragma once

#include "cache/util/strvec.h"

struct tool {
    const char *names;  /* Patterns. */
    const char *unless; /* Patterns for an argument with which this row does not apply, or NULL. */
    unsigned ignored;   /* The hidden inputs that do not reach its results. */
    bool makes_temporary; /* It prints the random name of a file that it has made. */
};

/* NULL if the program at this real path, with these arguments, is none of them. */
const struct tool *tool_at(const char *path, const char *name, struct strvec argv);
