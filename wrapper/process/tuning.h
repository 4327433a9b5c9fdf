/* Makes a known compiler faster, by means that cannot change its output: they change only where its
 * memory lies, and how it learns that a path is absent. */
#pragma once

#include "cache/util/strvec.h"

#include <stdint.h>

enum tuning {
    TUNING_OFF,
    TUNING_LOOKUPS, /* The observer may preload its library. */
    TUNING_MEMORY,  /* That, and huge pages and a faster malloc, which take more memory. */
};

/* The most that TUNING_MEMORY is expected to add to a step's peak. A linker may start a thread for
 * each processor, and each thread has a heap of its own. */
uint64_t tuning_extra_bytes(bool links);

/* Whether no ulimit is set on memory or file size. Under one, tuning could make a step fail. */
bool tuning_is_unlimited(void);
/* In the child, just before its exec. Leaves malloc alone if the user has tuned it. */
void tuning_set_variable(struct arena *arena);
/* A variable, as NAME=value, as it was before that. NULL if it was unset. */
const char *tuning_undo_variable(const char *variable);
