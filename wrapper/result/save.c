#include "wrapper/result/save.h"

#include "cache/trace/facts.h"

#include <fcntl.h>
#include <sys/wait.h>

bool save_trace(const struct step *step, struct trace *trace, const struct constraints *constraints,
                uint64_t facts_identity, const struct result *from, struct entry_id *id,
                struct bypass *bypass) {
    struct arena *arena = step->arena;
    size_t count = STREAM_COUNT + trace->effect_count;
    struct blob_source *blobs = ARENA_NEW(arena, struct blob_source, count);
    struct new_entry entry = {
        step->key, facts_identity + constraints_identity(arena, constraints), {0}, blobs, 0};
    for (size_t i = 0; i < count; i++) {
        const struct effect *effect = i < STREAM_COUNT ? NULL : &trace->effects[i - STREAM_COUNT];
        struct blob blob = effect ? effect->blob : trace->streams[i];
        if (blob.size)
            blobs[entry.blob_count++] =
                (struct blob_source){blob, from ? from->fds[i] : -1,
                                     from && from->frames ? from->frames[i] : (struct frames){0}};
        entry.identity += effect ? effect->before * (i + 1) : 0;
    }
    trace->constraints = constraints_encode(arena, constraints);
    entry.content = trace_encode(arena, trace);
    return store_put(step->store, &entry, id, bypass);
}

struct blob *result_blob(const struct result *result, size_t index) {
    return index < STREAM_COUNT ? (struct blob *)&result->trace.streams[index]
                                : &result->trace.effects[index - STREAM_COUNT].blob;
}

bool result_identify(struct result *result, struct bypass *bypass) {
    for (size_t i = 0; i < result_blob_count(result); i++) {
        struct blob *blob = result_blob(result, i);
        struct stat status = {0};
        *blob = (struct blob){0};
        if (result->fds[i] >= 0 &&
            (fstat(result->fds[i], &status) != 0 || !digest_file(result->fds[i], &blob->digest)))
            return refuse(bypass, REASON_UNREADABLE, "one of its outputs");
        blob->size = (uint64_t)status.st_size;
    }
    return true;
}

static bool open_blobs(const struct capture *capture, const int *originals, struct result *result,
                       struct bypass *bypass) {
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        int copy = capture->channels[stream].copy;
        if (capture->incomplete ||
            (copy >= 0 && (result->fds[stream] = fcntl(copy, F_DUPFD_CLOEXEC, 0)) < 0))
            return refuse(bypass, REASON_NO_RESOURCES, "what it printed could not be kept");
    }
    for (size_t i = 0; i < result->trace.effect_count; i++) {
        const struct effect *effect = &result->trace.effects[i];
        struct stat status;
        if (effect->kind != EFFECT_WRITE)
            continue;
        if (originals && originals[i] >= 0 &&
            (result->fds[STREAM_COUNT + i] = fcntl(originals[i], F_DUPFD_CLOEXEC, 0)) >= 0)
            continue;
        if ((result->fds[STREAM_COUNT + i] = open_regular(AT_FDCWD, effect->path, &status)) < 0)
            return refuse(bypass, REASON_UNREADABLE, effect->path);
        /* Another step with the same output may have been at it. */
        if (stamp_of(&status) != effect->stamp)
            return refuse(bypass, REASON_INPUT_CHANGED, effect->path);
    }
    return true;
}

static struct effect *at_fixed_names(const struct step *step, const struct recording *recording) {
    struct effect *effects = ARENA_NEW(step->arena, struct effect, recording->effect_count);
    for (size_t i = 0; i < recording->effect_count; i++) {
        const char *rest;
        const struct fixed_folder *folder =
            fixed_folder_of(step->fixed, recording->effects[i].path, &rest);
        effects[i] = recording->effects[i];
        if (folder)
            effects[i].path = arena_concat(step->arena, folder->fixed, rest);
    }
    return effects;
}

bool result_gather(const struct step *step, struct report *report, const struct capture *capture,
                   struct result *result, struct bypass *bypass) {
    struct recording *recording = &report->recording;
    *result = (struct result){.trace = {.exit_code = WEXITSTATUS(report->wait_status),
                                        .duration_us = report->duration_us,
                                        .peak_memory = report->peak_memory,
                                        .effects = recording->effects,
                                        .effect_count = recording->effect_count},
                              .started_ns = report->started_ns};
    result->fds = ARENA_NEW(step->arena, int, result_blob_count(result));
    memset(result->fds, -1, result_blob_count(result) * sizeof *result->fds);
    if (recording->effect_count > MOST_SAVED_EFFECTS)
        return refuse(bypass, REASON_TOO_LARGE, "it writes over 512 files");
    bool bound =
        open_blobs(capture, report->originals, result, bypass) && result_identify(result, bypass) &&
        infer_constraints(step, &(struct finished_run){report, capture, result->fds + STREAM_COUNT},
                          &result->constraints, bypass);
    if (step->fixed)
        result->trace.effects = at_fixed_names(step, recording);
    result->facts = recording->facts;
    result->fact_count = recording->fact_count;
    return bound;
}

void result_close(struct result *result) {
    for (size_t i = 0; result->fds && i < result_blob_count(result); i++) {
        close_fd(&result->fds[i]);
        if (result->frames)
            frames_unmap(&result->frames[i]);
    }
}

bool save_result(const struct step *step, struct result *result, struct entry_id *id,
                 struct bypass *bypass) {
    uint64_t identity;
    result->trace.facts = facts_encode(step->arena, result->facts, result->fact_count, step->roots,
                                       result->started_ns, &identity);
    return save_trace(step, &result->trace, &result->constraints, identity, result, id, bypass);
}
