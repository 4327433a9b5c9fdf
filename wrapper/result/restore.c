#include "wrapper/result/restore.h"

#include "cache/store/clones.h"
#include "cache/trace/stamp.h"
#include "wrapper/process/capture.h"
#include "wrapper/process/signals.h"
#include "wrapper/result/confinement.h"
#include "wrapper/step/fixed_outputs.h"
#include "wrapper/step/message_paths.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { IN_MEMORY_LIMIT = 2 << 20 };

const char *restore_prepare(struct hit *hit, const struct step *step, const struct trace *trace) {
    struct arena *arena = step->arena;
    *hit = (struct hit){step,
                        .exit_code = trace->exit_code,
                        .duration_us = trace->duration_us,
                        .files = ARENA_NEW(arena, struct restored_file, trace->effect_count),
                        .file_count = trace->effect_count,
                        .nodes = ARENA_NEW(arena, uint64_t, trace->effect_count)};
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        hit->streams[stream] =
            (struct restored_file){.effect.blob = trace->streams[stream], .staged_fd = -1};
    if (trace->is_imported && !effects_are_confined(step, trace))
        return "the imported result would write outside the step's own outputs";
    for (size_t i = 0; i < trace->effect_count; i++) {
        struct effect effect = trace->effects[i];
        struct stat status;
        effect.path = effect.role == OUTPUT_MAIN ? step->names.main
                      : effect.role == OUTPUT_DEPENDENCIES
                          ? step->names.dependencies
                          : to_real(arena, step->fixed, arena_string(arena, effect.path));
        if (!effect.path)
            return "the outputs' names changed";
        if (lstat(effect.path, &status) != 0)
            status = (struct stat){0};
        if (!effect_adapt(&effect, &status))
            return arena_format(
                arena, "the existing output %s differs in its mode, owner, links or presence",
                effect.path);
        hit->files[i] = (struct restored_file){effect, status.st_mode != 0, .staged_fd = -1};
        /* Two names can be one file, as where case does not count. */
        for (size_t k = 0; status.st_mode && status.st_nlink == 1 && k < hit->node_count; k++)
            if (hit->nodes[k] == node_of(&status))
                return arena_format(arena, "%s is also another output", effect.path);
        if (status.st_mode)
            hit->nodes[hit->node_count++] = node_of(&status);
    }
    return NULL;
}

static bool load(const struct step *step, struct restored_file *file, uint64_t *budget) {
    struct blob blob = file->effect.blob;
    if (blob.size > *budget && file->effect.role != OUTPUT_DEPENDENCIES)
        return true;
    *budget -= blob.size < *budget ? blob.size : *budget;
    char *data = arena_alloc(step->arena, blob.size);
    file->data = data;
    file->size = blob.size;
    if (!file->source)
        return store_load_blob(step->store, blob, data);
    arena_prefault(data, blob.size);
    return read_at(*file->source, data, blob.size, 0, &file->size) && file->size == blob.size;
}

static bool adapt_dependencies(const struct step *step, const struct constraints *constraints,
                               struct restored_file *file) {
    struct bytes text = {file->data, file->size};
    if (strvec_equal(constraints->dependency_targets, step->names.targets) &&
        strvec_equal(constraints->roots, step->roots))
        return true;
    bool done = dependencies_rewrite(step->arena, text, constraints->dependency_style,
                                     step->names.targets, constraints->roots, step->roots, &text);
    file->data = text.data;
    file->size = text.size;
    return done;
}

static bool adapt_messages(const struct step *step, const struct constraints *constraints,
                           struct restored_file *messages) {
    bool names_root = false;
    for (size_t i = 0; i < constraints->roots.count; i++)
        names_root |= constraints->root_flags[i] & ROOT_IN_MESSAGES;
    if (!names_root || strvec_equal(constraints->roots, step->roots))
        return true;
    if (!messages->data)
        return false;
    struct bytes text = messages_move(step->arena, (struct bytes){messages->data, messages->size},
                                      constraints->roots, step->roots);
    messages->data = text.data;
    messages->size = text.size;
    messages->effect.blob.size = text.size;
    return true;
}

bool restore_load(struct hit *hit, const struct constraints *constraints) {
    const struct step *step = hit->step;
    uint64_t budget = IN_MEMORY_LIMIT;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (!load(step, &hit->streams[stream], &budget))
            return false;
    if (!adapt_messages(step, constraints, &hit->streams[STREAM_ERR]))
        return false;
    for (struct restored_file *file = hit->files; file < hit->files + hit->file_count; file++)
        if (!load(step, file, &budget) || (file->effect.role == OUTPUT_DEPENDENCIES &&
                                           !adapt_dependencies(step, constraints, file)))
            return false;
    return true;
}

bool hit_from_result(struct hit *hit, const struct step *step, const struct result *result) {
    if (restore_prepare(hit, step, &result->trace))
        return false;
    hit->remark = "from the remote cache";
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        hit->streams[stream].source = &result->fds[stream];
    for (size_t i = 0; i < hit->file_count; i++)
        hit->files[i].source = &result->fds[STREAM_COUNT + i];
    return restore_load(hit, &result->constraints);
}

/* A large file that replaces what was there is cloned, or else written once, as an atomic file. */
static bool stage(const struct step *step, struct restored_file *file) {
    const struct effect *effect = &file->effect;
    const struct folder *cache = &step->store->folder;
    if (file->data)
        return true;
    /* Real names are written into an output that has fixed ones, which would unshare its blocks. */
    bool clones = effect->replace && !file->source && !step->fixed;
    if (clones && (file->staged_fd = clones_begin(cache, effect->blob, effect->path, effect->mode,
                                                  &file->atomic)) >= 0)
        return true;
    if (effect->replace)
        file->staged_fd = atomic_file_begin(step->arena, effect->path, effect->mode, &file->atomic);
    if (file->staged_fd < 0)
        file->staged_fd = create_scratch(step->arena);
    bool done = file->staged_fd >= 0 &&
                (file->source ? copy_from(*file->source, &(uint64_t){0}, file->staged_fd)
                              : store_copy_blob(step->store, effect->blob, file->staged_fd));
    if (done && clones)
        clones_keep(cache, effect->blob, file->staged_fd);
    return done;
}

static void unstage(struct restored_file *file) {
    atomic_file_end(file->atomic);
    close_fd(&file->staged_fd);
}

static bool pour(const struct restored_file *file, int fd) {
    uint64_t offset = 0;
    return file->data ? write_all(fd, file->data, file->size)
                      : copy_from(file->staged_fd, &offset, fd);
}

static bool set_mode(const struct effect *effect, int fd) {
    struct stat status;
    return !effect->exact_mode ||
           (fstat(fd, &status) == 0 && (status.st_mode & 07777) == effect->mode) ||
           fchmod(fd, effect->mode) == 0;
}

static bool write_file(const struct restored_file *file) {
    const struct effect *effect = &file->effect;
    if (file->atomic && set_mode(effect, file->staged_fd) && atomic_file_publish(file->atomic))
        return true;
    bool anew = !file->existed || (effect->replace && unlink(effect->path) == 0);
    int fd = open(effect->path,
                  O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK |
                      (anew ? O_CREAT | O_EXCL | O_APPEND : O_TRUNC),
                  effect->mode);
    if (fd < 0)
        return false;
    bool written = pour(file, fd) && set_mode(effect, fd);
    written &= close(fd) == 0;
    if (!written && anew)
        unlink(effect->path);
    return written;
}

static bool give_real_names(const struct step *step, const char *path) {
    bool is_done = fixed_output_rewrite(step, path, NULL);
    if (!is_done)
        unlink(path);
    return is_done;
}

static bool apply(const struct step *step, const struct restored_file *file) {
    const struct effect *effect = &file->effect;
    switch (effect->kind) {
    case EFFECT_REMOVE:
        return !file->existed || unlink(effect->path) == 0;
    case EFFECT_MKDIR:
        return mkdir(effect->path, effect->mode) == 0 && chmod(effect->path, effect->mode) == 0;
    case EFFECT_WRITE:
        break;
    }
    return write_file(file) && (!step->fixed || step->stage || give_real_names(step, effect->path));
}

/* A compiler that is to run after all must not find outputs that were not there. */
static void retract(const struct hit *hit, size_t applied) {
    while (applied--) {
        const struct restored_file *file = &hit->files[applied];
        if (!file->existed && file->effect.kind != EFFECT_REMOVE)
            (void)remove(file->effect.path);
    }
}

static bool restore_files(struct hit *hit) {
    bool done = true;
    size_t applied = 0;
    signals_defer();
    for (int stream = 0; done && stream < STREAM_COUNT; stream++)
        done = stage(hit->step, &hit->streams[stream]);
    for (size_t i = 0; done && i < hit->file_count; i++)
        done = stage(hit->step, &hit->files[i]);
    while (done && applied < hit->file_count)
        applied += done = apply(hit->step, &hit->files[applied]);
    if (!done)
        retract(hit, applied);
    for (size_t i = 0; i < hit->file_count; i++)
        unstage(&hit->files[i]);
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

enum restore_status restore(struct hit *hit, struct capture *held) {
    enum restore_status result = restore_files(hit) ? RESTORED : NOT_RESTORED;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        struct restored_file *text = &hit->streams[stream];
        if (result == RESTORED &&
            !(held ? hold(text, held, stream) : pour(text, stream_descriptor(stream))))
            result = STREAM_REFUSED;
        unstage(text);
    }
    return result;
}
