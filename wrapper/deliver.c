#include "wrapper/deliver.h"

#include "cache/trace/stamp.h"
#include "cache/util/draft.h"
#include "wrapper/run/capture.h"
#include "wrapper/run/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { IN_MEMORY_LIMIT = 2 << 20 };

const char *delivery_plan(struct delivery *delivery, const struct step *step,
                          const struct trace *trace) {
    struct arena *arena = step->arena;
    *delivery = (struct delivery){step, ARENA_NEW(arena, struct parcel, trace->effect_count),
                                  trace->effect_count,
                                  .nodes = ARENA_NEW(arena, uint64_t, trace->effect_count)};
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        delivery->streams[stream] =
            (struct parcel){.effect.blob = trace->streams[stream], .staged_fd = -1};
    for (size_t i = 0; i < trace->effect_count; i++) {
        struct effect effect = trace->effects[i];
        struct stat status;
        effect.path = effect.role == OUTPUT_MAIN           ? step->names.main
                      : effect.role == OUTPUT_DEPENDENCIES ? step->names.dependencies
                                                           : arena_string(arena, effect.path);
        if (!effect.path)
            return "the outputs' names changed";
        if (lstat(effect.path, &status) != 0)
            status = (struct stat){0};
        if (!effect_adapt(&effect, &status))
            return arena_format(arena, "the output %s was not as last time", effect.path);
        delivery->files[i] = (struct parcel){effect, status.st_mode != 0, .staged_fd = -1};
        if (status.st_mode)
            delivery->nodes[delivery->node_count++] = node_of(&status);
    }
    return NULL;
}

void delivery_draw_from(struct delivery *delivery, const int *fds) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        delivery->streams[stream].source = &fds[stream];
    for (size_t i = 0; i < delivery->file_count; i++)
        delivery->files[i].source = &fds[STREAM_COUNT + i];
}

static bool load(const struct step *step, struct parcel *parcel, uint64_t *budget) {
    struct blob blob = parcel->effect.blob;
    if (blob.size > *budget && parcel->effect.role != OUTPUT_DEPENDENCIES)
        return true;
    *budget -= blob.size < *budget ? blob.size : *budget;
    char *data = arena_alloc(step->arena, blob.size);
    parcel->data = data;
    parcel->size = blob.size;
    if (parcel->source)
        return read_at(*parcel->source, data, blob.size, 0, &parcel->size) &&
               parcel->size == blob.size;
    return store_load_blob(step->store, blob, data);
}

static bool adapt_dependencies(const struct step *step, const struct terms *terms,
                               struct parcel *parcel) {
    struct bytes text = {parcel->data, parcel->size};
    if (strvec_equal(terms->dependency_targets, step->names.targets) &&
        strvec_equal(terms->roots, step->roots))
        return true;
    bool done = dependencies_rewrite(step->arena, text, terms->dependency_style,
                                     step->names.targets, terms->roots, step->roots, &text);
    parcel->data = text.data;
    parcel->size = text.size;
    return done;
}

bool delivery_load(struct delivery *delivery, const struct terms *terms) {
    const struct step *step = delivery->step;
    uint64_t budget = IN_MEMORY_LIMIT;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (!load(step, &delivery->streams[stream], &budget))
            return false;
    for (struct parcel *file = delivery->files; file < delivery->files + delivery->file_count;
         file++)
        if (!load(step, file, &budget) ||
            (file->effect.role == OUTPUT_DEPENDENCIES && !adapt_dependencies(step, terms, file)))
            return false;
    return true;
}

/* A large file that replaces what was there is written once, as a draft beside it. */
static bool stage(const struct step *step, struct parcel *parcel) {
    const struct effect *effect = &parcel->effect;
    if (parcel->data)
        return true;
    if (effect->replace)
        parcel->staged_fd = draft_begin(step->arena, effect->path, effect->mode, &parcel->draft);
    if (parcel->staged_fd < 0)
        parcel->staged_fd = create_scratch(step->arena);
    return parcel->staged_fd >= 0 &&
           (parcel->source ? copy_from(*parcel->source, &(uint64_t){0}, parcel->staged_fd)
                           : store_copy_blob(step->store, effect->blob, parcel->staged_fd));
}

static void unstage(struct parcel *parcel) {
    draft_end(parcel->draft);
    close_fd(&parcel->staged_fd);
}

static bool pour(const struct parcel *parcel, int fd) {
    uint64_t offset = 0;
    return parcel->data ? write_all(fd, parcel->data, parcel->size)
                        : copy_from(parcel->staged_fd, &offset, fd);
}

static bool set_mode(const struct effect *effect, int fd) {
    struct stat status;
    return !effect->exact_mode ||
           (fstat(fd, &status) == 0 && (status.st_mode & 07777) == effect->mode) ||
           fchmod(fd, effect->mode) == 0;
}

static bool write_file(const struct parcel *parcel) {
    const struct effect *effect = &parcel->effect;
    if (parcel->draft && set_mode(effect, parcel->staged_fd) && draft_publish(parcel->draft))
        return true;
    bool anew = !parcel->existed || (effect->replace && unlink(effect->path) == 0);
    int fd = open(effect->path,
                  O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK |
                      (anew ? O_CREAT | O_EXCL | O_APPEND : O_TRUNC),
                  effect->mode);
    if (fd < 0)
        return false;
    bool written = pour(parcel, fd) && set_mode(effect, fd);
    written &= close(fd) == 0;
    if (!written && anew)
        unlink(effect->path);
    return written;
}

static bool apply(const struct parcel *parcel) {
    const struct effect *effect = &parcel->effect;
    switch (effect->kind) {
    case EFFECT_REMOVE:
        return !parcel->existed || unlink(effect->path) == 0;
    case EFFECT_MKDIR:
        return mkdir(effect->path, effect->mode) == 0 && chmod(effect->path, effect->mode) == 0;
    case EFFECT_WRITE:
        break;
    }
    return write_file(parcel);
}

/* A compiler that is to run after all must not find outputs that were not there. */
static void retract(const struct delivery *delivery, size_t applied) {
    while (applied--) {
        const struct parcel *file = &delivery->files[applied];
        if (!file->existed && file->effect.kind != EFFECT_REMOVE)
            (void)remove(file->effect.path);
    }
}

static bool deliver_files(struct delivery *delivery) {
    bool done = true;
    size_t applied = 0;
    signals_defer();
    for (int stream = 0; done && stream < STREAM_COUNT; stream++)
        done = stage(delivery->step, &delivery->streams[stream]);
    for (size_t i = 0; done && i < delivery->file_count; i++)
        done = stage(delivery->step, &delivery->files[i]);
    while (done && applied < delivery->file_count)
        applied += done = apply(&delivery->files[applied]);
    if (!done)
        retract(delivery, applied);
    for (size_t i = 0; i < delivery->file_count; i++)
        unstage(&delivery->files[i]);
    signals_resume();
    return done;
}

static bool hold(const struct parcel *text, struct capture *held, enum stream stream) {
    struct channel *channel = &held->channels[stream];
    if (!text->effect.blob.size)
        return true;
    channel->copy = create_scratch(held->arena);
    scratch_expect(held->arena, channel->copy, text->effect.blob.size, NULL);
    channel->size = channel->copy >= 0 && pour(text, channel->copy) ? text->effect.blob.size : 0;
    return channel->size;
}

enum delivered deliver(struct delivery *delivery, struct capture *held) {
    enum delivered result = deliver_files(delivery) ? DELIVERED : NOT_DELIVERED;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        struct parcel *text = &delivery->streams[stream];
        if (result == DELIVERED &&
            !(held ? hold(text, held, stream) : pour(text, stream_descriptor(stream))))
            result = STREAM_REFUSED;
        unstage(text);
    }
    return result;
}
