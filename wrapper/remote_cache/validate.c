#include "wrapper/remote_cache/validate.h"

#include "wrapper/result/confinement.h"

#include <limits.h>

enum { MOST_EFFECTS = MOST_NUMBERED_FILES - STREAM_COUNT };

bool validate_outputs(const struct step *step, const struct trace *trace) {
    uint64_t size = TEXT_SIZE_LIMIT;
    bool confined = !trace->exit_code && trace->effect_count <= MOST_EFFECTS;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        confined &= trace->streams[stream].size <= TEXT_SIZE_LIMIT;
        size += trace->streams[stream].size;
    }
    for (size_t i = 0; confined && i < trace->effect_count; i++)
        size += trace->effects[i].blob.size;
    return confined && size <= RESULT_SIZE_LIMIT && effects_are_confined(step, trace);
}

/* Returns its descriptor, or NULL and a size of 0. */
static int *find_file(struct message *reply, const char *name, uint64_t *size) {
    struct file_list files = reply->download.files;
    *size = 0;
    for (size_t i = 0; i < files.count && i < reply->fd_count; i++) {
        if (!strcmp(files.items[i].name, name)) {
            *size = files.items[i].digest.size;
            return &reply->fds[i];
        }
    }
    return NULL;
}

struct bytes remote_read_record(struct arena *arena, struct message *reply) {
    uint64_t size;
    size_t got;
    const int *fd = find_file(reply, RECORD_FILE, &size);
    if (!fd || size > TEXT_SIZE_LIMIT)
        return (struct bytes){"", 0};
    char *data = arena_alloc(arena, size);
    return (struct bytes){data, read_at(*fd, data, size, 0, &got) ? got : 0};
}

bool remote_take_files(const struct step *step, struct message *reply, struct result *result) {
    bool whole = true;
    result->fds = ARENA_NEW(step->arena, int, result_blob_count(result));
    result->frames = ARENA_NEW(step->arena, struct frames, result_blob_count(result));
    for (size_t i = 0; i < result_blob_count(result); i++) {
        uint64_t size;
        int *fd = find_file(reply, arena_format(step->arena, "%zu" COMPRESSED_SUFFIX, i), &size);
        if (fd)
            frames_map(step->arena, *fd, RESULT_SIZE_LIMIT, &result->frames[i]);
        fd = find_file(reply, arena_format(step->arena, "%zu", i), &size);
        whole &= size == result_blob(result, i)->size;
        result->fds[i] = fd ? *fd : -1;
        if (fd)
            *fd = -1;
    }
    return whole && result_identify(result, &(struct bypass){0});
}

struct bytes remote_encode_trace(struct arena *arena, const struct trace *trace) {
    struct trace bare = *trace;
    bare.constraints = bare.facts = (struct bytes){"", 0};
    bare.is_imported = false;
    return trace_encode(arena, &bare);
}

bool remote_decode_trace(struct arena *arena, struct bytes encoded, struct trace *trace) {
    if (encoded.size > (size_t)MOST_NUMBERED_FILES * PATH_MAX ||
        !trace_decode(arena, encoded, trace) || trace->is_imported ||
        trace->effect_count > MOST_EFFECTS)
        return false;
    trace_forget_old_outputs(trace);
    return true;
}
