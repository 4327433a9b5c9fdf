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

static bool identify(int fd, struct blob *blob) {
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    blob->size = (uint64_t)status.st_size;
    return digest_file(fd, &blob->digest);
}

static bool open_blobs(const struct capture *capture, struct trace *trace, int *fds,
                       struct refusal *refusal) {
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        fds[stream] = capture->channels[stream].copy;
        if (capture->incomplete ||
            (fds[stream] >= 0 && !identify(fds[stream], &trace->streams[stream])))
            return refuse(refusal, REASON_NO_RESOURCES, "what it printed could not be kept");
    }
    for (size_t i = 0; i < trace->effect_count; i++) {
        struct effect *effect = &trace->effects[i];
        struct stat status;
        if (effect->kind != EFFECT_WRITE)
            continue;
        fds[STREAM_COUNT + i] = open_regular(AT_FDCWD, effect->path, &status);
        if (!identify(fds[STREAM_COUNT + i], &effect->blob))
            return refuse(refusal, REASON_UNREADABLE, effect->path);
        /* Another step with the same output may have been at it. */
        if (stamp_of(&status) != effect->stamp)
            return refuse(refusal, REASON_INPUT_CHANGED, effect->path);
    }
    return true;
}

bool keep_result(const struct step *step, struct report *report, const struct capture *capture,
                 struct entry_id *id, struct refusal *refusal) {
    struct findings *findings = &report->findings;
    if (findings->effect_count > MOST_EFFECTS)
        return refuse(refusal, REASON_TOO_LARGE, "it writes over 512 files");
    struct trace trace = {.exit_code = WEXITSTATUS(report->wait_status),
                          .duration_us = report->duration_us,
                          .peak_memory = report->peak_memory,
                          .effects = findings->effects,
                          .effect_count = findings->effect_count};
    int *fds = ARENA_NEW(step->arena, int, STREAM_COUNT + trace.effect_count);
    memset(fds, -1, (STREAM_COUNT + trace.effect_count) * sizeof *fds);
    struct terms terms;
    bool kept =
        open_blobs(capture, &trace, fds, refusal) &&
        bind_result(step, &(struct result){report, capture, fds + STREAM_COUNT}, &terms, refusal);
    if (kept) {
        uint64_t identity;
        trace.facts = facts_encode(step->arena, findings->facts, findings->fact_count, step->roots,
                                   report->started_ns, &identity);
        kept = keep_trace(step, &trace, &terms, identity, fds, id, refusal);
    }
    for (size_t i = 0; i < trace.effect_count; i++)
        close_fd(&fds[STREAM_COUNT + i]);
    return kept;
}
