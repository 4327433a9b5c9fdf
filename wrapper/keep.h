/* Storing a result: one that has just been made here, or one that came from elsewhere. */
#ifndef WRAPPER_KEEP_H
#define WRAPPER_KEEP_H

#include "wrapper/driver/bind.h"

/* A result with all that it depends on, before it is encoded. */
struct product {
    struct trace trace; /* Less its terms and facts. */
    struct terms terms;
    struct fact *facts;
    size_t fact_count;
    int64_t started_ns; /* Before any of the facts was learned. */
    int *fds;           /* Hold the streams and then the effects; -1 for what is empty. */
};

/* From a step that has just run. Close the product afterwards, even if this fails. */
bool product_gather(const struct step *step, struct report *report, const struct capture *capture,
                    struct product *product, struct refusal *refusal);
/* The part of that which digests what `fds` hold. */
bool product_identify(struct product *product, struct refusal *refusal);
void product_close(struct product *product);

static inline size_t product_blob_count(const struct product *product) {
    return STREAM_COUNT + product->trace.effect_count;
}

/* What `fds[index]` holds. */
struct blob *product_blob(const struct product *product, size_t index);

bool keep_product(const struct step *step, struct product *product, struct entry_id *id,
                  struct refusal *refusal);
/* `fds` are as in a product; NULL if the store has the blobs. */
bool keep_trace(const struct step *step, struct trace *trace, const struct terms *terms,
                uint64_t facts_identity, const int *fds, struct entry_id *id,
                struct refusal *refusal);

#endif
