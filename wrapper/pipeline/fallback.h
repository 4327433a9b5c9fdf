/* Chooses what to try when an attempt fails. It runs nothing itself.
 *
 * A step that was killed or ran out of memory is tried again. Beyond that, only what the user
 * allowed is tried: their fallback rules, and after a crash the compilers in the `fallback`
 * setting. Each fallback is an attempt with a key of its own, so its result is never mistaken for
 * the first compiler's. */
#pragma once

#include "wrapper/pipeline/attempt.h"

struct chain {
    struct attempt **attempts; /* Mended, but with no key yet. */
    size_t count;
};

/* The fallbacks for this kind of failure. `diagnostics` may be NULL, to list them all. */
struct chain fallback_chain(struct attempt *first, enum failure failure,
                            const struct bytes *diagnostics);

/* If `first` is known to crash, the fallback that worked then, if it is still allowed; or NULL. */
struct attempt *fallback_recall(struct attempt *first);
/* Once that has been tried: whether it ends the call. If it worked, the user is told. */
bool fallback_accept_recalled(const struct attempt *first, struct attempt *recalled);

/* If one of `relocate`'s maps may have caused the failure, an attempt without them; or NULL. */
struct attempt *fallback_unmapped(struct attempt *failed);

/* Start with `first` set to the attempt that failed, and the rest zero. */
struct recovery {
    struct attempt *first; /* Replaced by a retry that had the memory to give the real error. */
    struct attempt *latest;
    enum failure failure;
    int count;      /* Of the attempts after the first. */
    bool has_chain; /* Retries are over. */
    struct chain chain;
    size_t next;
};

/* Returns true to have `latest` tried, after which call again. Otherwise `latest` has the call's
 * result: that is `first` if nothing worked, and its error is still held. */
bool fallback_next(struct recovery *recovery);
/* Prints any note on the error of `first`. A rule's comes before `remedy`, which may be NULL. */
void fallback_report(const struct recovery *recovery, const char *remedy);

/* For a stage of nvcc, which is only ever run again as it is: the next attempt, or NULL. */
struct attempt *fallback_retry_stage(struct attempt *failed, size_t retries, bool retries_crash);
enum failure fallback_classify(const struct attempt *attempt);
/* Such as "crashed". */
const char *fallback_verb(enum failure failure);
