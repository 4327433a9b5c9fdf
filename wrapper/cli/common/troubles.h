/* Finds in the journal the latest remote error of each kind since the counters were last reset.
 * `stats` and `doctor` show them. */
#pragma once

#include "cache/store/journal.h"

struct troubles {
    struct trouble {
        const char *text; /* The latest of its kind, or NULL. */
        uint64_t time_ms;
    } of[TROUBLE_KIND_COUNT];
    const char *latest;
    uint64_t uploaded_ms; /* When an upload last worked. */
};

struct troubles troubles_find(const struct folder *folder);
