/* Common tools that wrappers run, and the calls that each makes only for its own sake: to name a
 * temporary file, say, or to time itself. To have another one cached, add it to the table. */
#pragma once

#include "cache/util/strvec.h"

struct tool {
    const char *names;     /* Patterns. */
    const char *mark;      /* A string in the program; or NULL, if it must be the system's. */
    unsigned ignored;      /* The hidden inputs that do not reach its results, */
    const char *unless;    /* unless an argument matches these patterns. May be NULL. */
    bool makes_temporary;  /* It prints the random name of a file that it has made. */
    const char *variables; /* All that it reads, if its text would show more; or NULL. */
};

/* NULL if the program at this real path, with these arguments, is none of them. */
const struct tool *tool_at(const char *path, const char *name, struct strvec argv);
