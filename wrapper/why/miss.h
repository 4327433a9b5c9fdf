/* Explains a miss, for `why` and `stats`. Nothing in this folder decides whether a step hits.
 *
 * The step is compared with the stored results that come nearest: those under its own key, and the
 * latest one for the same source. The explanation is how it differs from the nearest of them. */
#pragma once

#include "cache/util/cause.h"
#include "wrapper/remote_cache/remote.h"
#include "wrapper/result/lookup.h"

struct miss {
    const char *why; /* A clause, with the remedy if there is one. */
    struct cause cause;
    const char *culprit; /* The file whose change is to blame, or NULL. */
};

/* After `lookup` has found nothing, and before the step runs. `elsewhere` is what the remote cache
 * had for the same key, or NULL. */
struct miss miss_explain(const struct step *step, const struct lookup *lookup,
                         const struct remote_near_misses *elsewhere);

/* Takes apart the explanation of a miss or a bypass. Returns its first cause, and sets `*remedy` to
 * the remedy for that, or NULL. */
const char *miss_split(struct arena *arena, const char *why, const char **remedy);
