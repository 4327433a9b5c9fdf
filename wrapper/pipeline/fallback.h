/* What to try when an attempt fails.
 *
 * A step that was killed is run again. Beyond that there is only what the user allowed: the rungs
 * that their rules add, and after a crash the `fallback` compilers. Each rung is an attempt with a
 * key of its own, so its result is never taken for the first compiler's. */
#ifndef WRAPPER_PIPELINE_FALLBACK_H
#define WRAPPER_PIPELINE_FALLBACK_H

#include "wrapper/pipeline/attempt.h"

struct chain {
    struct attempt **attempts; /* Mended, but not planned. */
    size_t count;
};

/* The rungs for this kind of failure. `diagnostics` may be NULL, to list them all. */
struct chain fallback_chain(struct attempt *first, enum failure failure,
                            const struct bytes *diagnostics);

/* If the first attempt is known to crash, and the rung that worked is still allowed and still
 * works, returns that. Otherwise NULL. */
struct attempt *fallback_recall(struct attempt *first);

/* After the first attempt has failed. Returns the one that succeeded; or else `first`, having shown
 * its error and any note on it. */
struct attempt *fallback_recover(struct attempt *first);

#endif
