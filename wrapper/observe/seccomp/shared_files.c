#include "wrapper/observe/seccomp/shared_files.h"

struct shared_file {
    const char *path;
    bool is_appended;
    uint64_t written;  /* Bytes, so far. */
    struct stat state; /* After the step's latest change. */
};

struct change {
    struct shared_file *file;
    bool is_write;
};

static void begin(struct shared_files *shared, pid_t pid, struct shared_file *file, bool is_write) {
    struct change *change = table_get(&shared->by_pid, VARIABLE_BYTES(pid));
    if (!change)
        table_put(shared->arena, &shared->by_pid, VARIABLE_BYTES(pid),
                  change = ARENA_NEW(shared->arena, struct change, 1));
    *change = (struct change){file, is_write};
}

void shared_begin_change(struct shared_files *shared, pid_t pid, const char *path,
                         enum sharing sharing) {
    struct shared_file *file = table_get(&shared->by_path, bytes_of(path));
    if (!file && sharing == SHARING_AS_BEFORE)
        return;
    if (!file) {
        file = ARENA_NEW(shared->arena, struct shared_file, 1);
        file->path = arena_string(shared->arena, path);
        table_put(shared->arena, &shared->by_path, bytes_of(path), file);
        *ARENA_PUSH(shared->arena, shared->files, shared->count) = file;
    }
    file->is_appended |= sharing == SHARING_APPENDED;
    begin(shared, pid, file, false);
}

static bool is_as_left(const struct shared_file *file, const struct stat *now) {
    return now->st_size == file->state.st_size &&
           (!now->st_size || !memcmp(&now->st_mtim, &file->state.st_mtim, sizeof now->st_mtim));
}

void shared_begin_write(struct shared_files *shared, pid_t pid, const struct stat *status) {
    uint64_t node = node_of(status);
    struct shared_file *file = table_get(&shared->by_node, VARIABLE_BYTES(node));
    struct stat now;
    /* The inode of a file that is gone may be another's by now. */
    if (!file || stat(file->path, &now) != 0 || !same_file(&now, status))
        return;
    if (!file->is_appended && !is_as_left(file, status))
        shared->spoiled = file->path;
    begin(shared, pid, file, true);
}

void shared_end_call(struct shared_files *shared, pid_t pid, int64_t result) {
    struct change *change = table_get(&shared->by_pid, VARIABLE_BYTES(pid));
    struct shared_file *file = change ? change->file : NULL;
    if (!file)
        return;
    change->file = NULL;
    file->written += change->is_write && result > 0 ? (uint64_t)result : 0;
    if (stat(file->path, &file->state) == 0) {
        uint64_t node = node_of(&file->state);
        table_put(shared->arena, &shared->by_node, VARIABLE_BYTES(node), file);
    }
}

const char *shared_find_spoiled(const struct shared_files *shared) {
    struct stat now;
    for (size_t i = 0; i < shared->count; i++) {
        const struct shared_file *file = shared->files[i];
        if (stat(file->path, &now) == 0 && S_ISREG(now.st_mode) &&
            (file->is_appended ? (uint64_t)now.st_size != file->written : !is_as_left(file, &now)))
            return file->path;
    }
    return shared->spoiled;
}

void shared_spare(const struct shared_files *shared, struct recorder *recorder) {
    for (size_t i = 0; i < shared->count; i++)
        if (shared->files[i]->is_appended)
            recorder_forget_write(recorder, shared->files[i]->path);
}
