/* Finds the build tool or script that started this process. It helps to recognize probes, and to
 * tell one build from the next. */
#pragma once

#include "wrapper/step/ancestor.h"

/* How many shells and wrappers may lie between the compiler and a build tool. */
enum { MOST_BETWEEN = 5 };

struct caller {
    struct ancestor between[MOST_BETWEEN]; /* From the parent up, short of any build tool. */
    size_t between_count;
    struct ancestor nearest;   /* All zero if it cannot be seen, as in a sandbox. */
    struct ancestor outermost; /* Another process only if build tools run each other. */
    bool is_build_tool;        /* So it lives for one build. */
    bool is_direct; /* Nothing but shells lies between the nearest tool and this process. */
};

/* It is looked for once. */
const struct caller *caller_find(void);
