/* The macros that the files of the latest walk define, and what `##` and `#` could make with them.
 * Every definition counts, whether or not it is in force. */
#pragma once

#include "wrapper/observe/compiler/includes.h"

struct definition {
    const char *rest;              /* What follows the name, and runs on. */
    const struct definition *next; /* Of the same macro. */
};

/* NULL if there is none. */
const struct definition *definitions_of(struct includes *includes, struct bytes name);
/* Of the `wanted` topics of letters.h, those whose names may be made. For TOPIC_PROBE, go on to
 * definitions_may_paste. */
unsigned definitions_topics(struct includes *includes, unsigned wanted);
/* Whether `##` could join the name from several pieces in an #if. */
bool definitions_may_paste(struct includes *includes, const char *name);
