/* Turns a finished run into a result, and saves results in the local cache, whether they were made
 * here or came from another machine. */
#pragma once

#include "wrapper/step/infer.h"

enum { MOST_SAVED_EFFECTS = 512 };

/* A result with all that it depends on, before it is encoded. */
struct result {
    struct trace trace; /* Its constraints and facts are encoded from the fields below. */
    struct constraints constraints;
    struct fact *facts;
    size_t fact_count;
    int64_t started_ns;    /* Before any of the facts was learned. */
    int *fds;              /* Hold the streams and then the effects; -1 for what is empty. */
    struct frames *frames; /* For each of those that came compressed; or NULL. */
};

/* From a step that has just run. Close the result afterwards, even if this fails. */
bool result_gather(const struct step *step, struct report *report, const struct capture *capture,
                   struct result *result, struct bypass *bypass);
/* The part of that which digests what `fds` hold. */
bool result_identify(struct result *result, struct bypass *bypass);
void result_close(struct result *result);

static inline size_t result_blob_count(const struct result *result) {
    return STREAM_COUNT + result->trace.effect_count;
}

/* What `fds[index]` holds. */
struct blob *result_blob(const struct result *result, size_t index);

bool save_result(const struct step *step, struct result *result, struct entry_id *id,
                 struct bypass *bypass);
/* The blobs are those of `from`, which is NULL if the store has them. */
bool save_trace(const struct step *step, struct trace *trace, const struct constraints *constraints,
                uint64_t facts_identity, const struct result *from, struct entry_id *id,
                struct bypass *bypass);
