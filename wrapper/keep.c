#include "wrapper/keep.h"

#include "cache/trace/facts.h"

#include <fcntl.h>
#include <sys/wait.h>

enum { MOST_EFFECTS = 512 };

bool keep_trace(const struct step *step, struct trace *trace, const struct terms *terms,
                uint64_t facts_identity, const int *fds, struct entry_id *id,
                struct refusal *refusal) {
    struct arena *arena = step->arena;
    size_t count = STREAM_COUNT + trace->effect_count;
    struct blob_source *blobs = ARENA_NEW(arena, struct blob_source, count);
    struct new_entry entry = {
        step->key, facts_identity + terms_identity(arena, terms), {0}, blobs, 0};
    for (size_t i = 0; i < count; i++) {
        const struct effect *effect = i < STREAM_COUNT ? NULL : &trace->effects[i - STREAM_COUNT];
        struct blob blob = effect ? effect->blob : trace->streams[i];
        if (blob.size)
            blobs[entry.blob_count++] = (struct blob_source){blob, fds ? fds[i] : -1};
        entry.identity += effect ? effect->before * (i + 1) : 0;
    }
    trace->terms = terms_encode(arena, terms);
    entry.content = trace_encode(arena, trace);
    return store_put(step->store, &entry, id, refusal);
}

struct blob *product_blob(const struct product *product, size_t index) {
    return index < STREAM_COUNT ? (struct blob *)&product->trace.streams[index]
                                : &product->trace.effects[index - STREAM_COUNT].blob;
}

bool product_identify(struct product *product, struct refusal *refusal) {
    for (size_t i = 0; i < product_blob_count(product); i++) {
        struct blob *blob = product_blob(product, i);
        struct stat status = {0};
        *blob = (struct blob){0};
        if (product->fds[i] >= 0 &&
            (fstat(product->fds[i], &status) != 0 || !digest_file(product->fds[i], &blob->digest)))
            return refuse(refusal, REASON_UNREADABLE, "one of its outputs");
        blob->size = (uint64_t)status.st_size;
    }
    return true;
}

static bool open_blobs(const struct capture *capture, struct product *product,
                       struct refusal *refusal) {
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        int copy = capture->channels[stream].copy;
        if (capture->incomplete ||
            (copy >= 0 && (product->fds[stream] = fcntl(copy, F_DUPFD_CLOEXEC, 0)) < 0))
            return refuse(refusal, REASON_NO_RESOURCES, "what it printed could not be kept");
    }
    for (size_t i = 0; i < product->trace.effect_count; i++) {
        const struct effect *effect = &product->trace.effects[i];
        struct stat status;
        if (effect->kind != EFFECT_WRITE)
            continue;
        if ((product->fds[STREAM_COUNT + i] = open_regular(AT_FDCWD, effect->path, &status)) < 0)
            return refuse(refusal, REASON_UNREADABLE, effect->path);
        /* Another step with the same output may have been at it. */
        if (stamp_of(&status) != effect->stamp)
            return refuse(refusal, REASON_INPUT_CHANGED, effect->path);
    }
    return true;
}

bool product_gather(const struct step *step, struct report *report, const struct capture *capture,
                    struct product *product, struct refusal *refusal) {
    struct findings *findings = &report->findings;
    *product = (struct product){.trace = {.exit_code = WEXITSTATUS(report->wait_status),
                                          .duration_us = report->duration_us,
                                          .peak_memory = report->peak_memory,
                                          .effects = findings->effects,
                                          .effect_count = findings->effect_count},
                                .started_ns = report->started_ns};
    product->fds = ARENA_NEW(step->arena, int, product_blob_count(product));
    memset(product->fds, -1, product_blob_count(product) * sizeof *product->fds);
    if (findings->effect_count > MOST_EFFECTS)
        return refuse(refusal, REASON_TOO_LARGE, "it writes over 512 files");
    bool bound = open_blobs(capture, product, refusal) && product_identify(product, refusal) &&
                 bind_result(step, &(struct result){report, capture, product->fds + STREAM_COUNT},
                             &product->terms, refusal);
    product->facts = findings->facts;
    product->fact_count = findings->fact_count;
    return bound;
}

void product_close(struct product *product) {
    for (size_t i = 0; product->fds && i < product_blob_count(product); i++)
        close_fd(&product->fds[i]);
}

bool keep_product(const struct step *step, struct product *product, struct entry_id *id,
                  struct refusal *refusal) {
    uint64_t identity;
    product->trace.facts = facts_encode(step->arena, product->facts, product->fact_count,
                                        step->roots, product->started_ns, &identity);
    return keep_trace(step, &product->trace, &product->terms, identity, product->fds, id, refusal);
}
