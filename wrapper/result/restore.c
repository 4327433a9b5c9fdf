#include "wrapper/result/restore.h"

#include "cache/trace/stamp.h"
#include "cache/util/draft.h"
#include "wrapper/process/capture.h"
#include "wrapper/process/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { IN_MEMORY_LIMIT = 2 << 20 };

const char *restore_prepare(struct restoration *restoration, const struct step *step,
                            const struct trace *trace) {
    struct arena *arena = step->arena;
    *restoration = (struct restoration){
        step, ARENA_NEW(arena, struct restored_file, trace->effect_count), trace->effect_count,
        .nodes = ARENA_NEW(arena, uint64_t, trace->effect_count)};
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        restoration->streams[stream] =
            (struct restored_file){.effect.blob = trace->streams[stream], .staged_fd = -1};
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
        restoration->files[i] =
            (struct restored_file){effect, status.st_mode != 0, .staged_fd = -1};
        if (status.st_mode)
            restoration->nodes[restoration->node_count++] = node_of(&status);
    }
    return NULL;
}

void restore_use_files(struct restoration *restoration, const int *fds) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        restoration->streams[stream].source = &fds[stream];
    for (size_t i = 0; i < restoration->file_count; i++)
        restoration->files[i].source = &fds[STREAM_COUNT + i];
}

static bool load(const struct step *step, struct restored_file *restored_file, uint64_t *budget) {
    struct blob blob = restored_file->effect.blob;
    if (blob.size > *budget && restored_file->effect.role != OUTPUT_DEPENDENCIES)
        return true;
    *budget -= blob.size < *budget ? blob.size : *budget;
    char *data = arena_alloc(step->arena, blob.size);
    restored_file->data = data;
    restored_file->size = blob.size;
    if (restored_file->source)
        return read_at(*restored_file->source, data, blob.size, 0, &restored_file->size) &&
               restored_file->size == blob.size;
    return store_load_blob(step->store, blob, data);
}

static bool adapt_dependencies(const struct step *step, const struct constraints *constraints,
                               struct restored_file *restored_file) {
    struct bytes text = {restored_file->data, restored_file->size};
    if (strvec_equal(constraints->dependency_targets, step->names.targets) &&
        strvec_equal(constraints->roots, step->roots))
        return true;
    bool done = dependencies_rewrite(step->arena, text, constraints->dependency_style,
                                     step->names.targets, constraints->roots, step->roots, &text);
    restored_file->data = text.data;
    restored_file->size = text.size;
    return done;
}

bool restore_load(struct restoration *restoration, const struct constraints *constraints) {
    const struct step *step = restoration->step;
    uint64_t budget = IN_MEMORY_LIMIT;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (!load(step, &restoration->streams[stream], &budget))
            return false;
    for (struct restored_file *file = restoration->files;
         file < restoration->files + restoration->file_count; file++)
        if (!load(step, file, &budget) || (file->effect.role == OUTPUT_DEPENDENCIES &&
                                           !adapt_dependencies(step, constraints, file)))
            return false;
    return true;
}

/* A large file that replaces what was there is written once, as a draft beside it. */
static bool stage(const struct step *step, struct restored_file *restored_file) {
    const struct effect *effect = &restored_file->effect;
    if (restored_file->data)
        return true;
    if (effect->replace)
        restored_file->staged_fd =
            draft_begin(step->arena, effect->path, effect->mode, &restored_file->draft);
    if (restored_file->staged_fd < 0)
        restored_file->staged_fd = create_scratch(step->arena);
    return restored_file->staged_fd >= 0 &&
           (restored_file->source
                ? copy_from(*restored_file->source, &(uint64_t){0}, restored_file->staged_fd)
                : store_copy_blob(step->store, effect->blob, restored_file->staged_fd));
}

static void unstage(struct restored_file *restored_file) {
    draft_end(restored_file->draft);
    close_fd(&restored_file->staged_fd);
}

static bool pour(const struct restored_file *restored_file, int fd) {
    uint64_t offset = 0;
    return restored_file->data ? write_all(fd, restored_file->data, restored_file->size)
                               : copy_from(restored_file->staged_fd, &offset, fd);
}

static bool set_mode(const struct effect *effect, int fd) {
    struct stat status;
    return !effect->exact_mode ||
           (fstat(fd, &status) == 0 && (status.st_mode & 07777) == effect->mode) ||
           fchmod(fd, effect->mode) == 0;
}

static bool write_file(const struct restored_file *restored_file) {
    const struct effect *effect = &restored_file->effect;
    if (restored_file->draft && set_mode(effect, restored_file->staged_fd) &&
        draft_publish(restored_file->draft))
        return true;
    bool anew = !restored_file->existed || (effect->replace && unlink(effect->path) == 0);
    int fd = open(effect->path,
                  O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK |
                      (anew ? O_CREAT | O_EXCL | O_APPEND : O_TRUNC),
                  effect->mode);
    if (fd < 0)
        return false;
    bool written = pour(restored_file, fd) && set_mode(effect, fd);
    written &= close(fd) == 0;
    if (!written && anew)
        unlink(effect->path);
    return written;
}

static bool apply(const struct restored_file *restored_file) {
    const struct effect *effect = &restored_file->effect;
    switch (effect->kind) {
    case EFFECT_REMOVE:
        return !restored_file->existed || unlink(effect->path) == 0;
    case EFFECT_MKDIR:
        return mkdir(effect->path, effect->mode) == 0 && chmod(effect->path, effect->mode) == 0;
    case EFFECT_WRITE:
        break;
    }
    return write_file(restored_file);
}

/* A compiler that is to run after all must not find outputs that were not there. */
static void retract(const struct restoration *restoration, size_t applied) {
    while (applied--) {
        const struct restored_file *file = &restoration->files[applied];
        if (!file->existed && file->effect.kind != EFFECT_REMOVE)
            (void)remove(file->effect.path);
    }
}

static bool restore_files(struct restoration *restoration) {
    bool done = true;
    size_t applied = 0;
    signals_defer();
    for (int stream = 0; done && stream < STREAM_COUNT; stream++)
        done = stage(restoration->step, &restoration->streams[stream]);
    for (size_t i = 0; done && i < restoration->file_count; i++)
        done = stage(restoration->step, &restoration->files[i]);
    while (done && applied < restoration->file_count)
        applied += done = apply(&restoration->files[applied]);
    if (!done)
        retract(restoration, applied);
    for (size_t i = 0; i < restoration->file_count; i++)
        unstage(&restoration->files[i]);
    signals_resume();
    return done;
}

static bool hold(const struct restored_file *text, struct capture *held, enum stream stream) {
    struct channel *channel = &held->channels[stream];
    if (!text->effect.blob.size)
        return true;
    channel->copy = create_scratch(held->arena);
    scratch_expect(held->arena, channel->copy, text->effect.blob.size, NULL);
    channel->size = channel->copy >= 0 && pour(text, channel->copy) ? text->effect.blob.size : 0;
    return channel->size;
}

enum restore_status restore(struct restoration *restoration, struct capture *held) {
    enum restore_status result = restore_files(restoration) ? RESTORED : NOT_RESTORED;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        struct restored_file *text = &restoration->streams[stream];
        if (result == RESTORED &&
            !(held ? hold(text, held, stream) : pour(text, stream_descriptor(stream))))
            result = STREAM_REFUSED;
        unstage(text);
    }
    return result;
}
