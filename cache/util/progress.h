/* Shows how far a long command has got, on one line of stderr. Prints nothing unless stderr is a
 * terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Start with `struct progress progress = {.label = "Checking entries"}`. */
struct progress {
    const char *label;
    uint64_t shown_ms; /* 0 until the line is there. */
};

/* Cheap enough to call for every item. `total` is 0 if unknown. */
void progress_show(struct progress *progress, uint64_t done, uint64_t total);
/* Wipes the line. */
void progress_end(struct progress *progress);
