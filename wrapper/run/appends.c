#include "wrapper/run/appends.h"

static struct bytes pid_key(const pid_t *pid) {
    return (struct bytes){(const char *)pid, sizeof *pid};
}

void appends_add(struct appends *appends, const char *path) {
    struct append *file = ARENA_NEW(appends->arena, struct append, 1);
    file->path = arena_string(appends->arena, path);
    *ARENA_PUSH(appends->arena, appends->files, appends->count) = file;
}

void appends_begin_write(struct appends *appends, pid_t pid, const struct stat *status) {
    struct stat now;
    for (size_t i = 0; i < appends->count; i++)
        if (stat(appends->files[i]->path, &now) == 0 && same_file(&now, status))
            table_put(appends->arena, &appends->writing, pid_key(&pid), appends->files[i]);
}

void appends_end_write(struct appends *appends, pid_t pid, int64_t result) {
    struct append *file = table_get(&appends->writing, pid_key(&pid));
    if (!file)
        return;
    file->size += result > 0 ? (uint64_t)result : 0;
    table_put(appends->arena, &appends->writing, pid_key(&pid), NULL);
}

const char *appends_find_shared(const struct appends *appends) {
    struct stat now;
    for (size_t i = 0; i < appends->count; i++)
        if (stat(appends->files[i]->path, &now) == 0 &&
            (uint64_t)now.st_size != appends->files[i]->size)
            return appends->files[i]->path;
    return NULL;
}

void appends_spare(const struct appends *appends, struct recorder *recorder) {
    for (size_t i = 0; i < appends->count; i++)
        recorder_forget_write(recorder, appends->files[i]->path);
}
