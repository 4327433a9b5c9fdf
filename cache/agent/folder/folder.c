#include "cache/agent/folder/folder.h"

#include "cache/agent/folder/trim.h"
#include "cache/util/clock.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { PIECE_SIZE = 128 << 10, TOUCH_AFTER_SECONDS = 60 };

static unsigned shard_of(const struct worker *worker) {
    const char *hash = path_name(worker->name);
    return (unsigned)strtoul((char[]){hash[0], hash[1], 0}, NULL, 16);
}

static const char *file_of(struct arena *arena, const struct worker *worker) {
    char *name = arena_string(arena, worker->name);
    name[strcspn(name, "/")] = '-';
    return name;
}

/* Whether errno says only that this one file is gone, or is not fit to be read. */
static bool means_absent(void) {
    return errno == ENOENT || errno == ESTALE || errno == ELOOP || errno == ENOTDIR ||
           errno == ENXIO || errno == EACCES;
}

/* One that another machine removes meanwhile is cut short, and then fails its checks. */
static void read_file_out(struct worker *worker, int fd, const struct stat *status) {
    char piece[PIECE_SIZE];
    size_t got = sizeof piece;
    bool is_wanted = worker_begin(worker);
    for (uint64_t offset = 0; is_wanted && got == sizeof piece; offset += got) {
        if (!read_at(fd, piece, sizeof piece, offset, &got)) {
            if (!means_absent())
                worker_fail(worker, "read from");
            return;
        }
        is_wanted = worker_add(worker, (struct bytes){piece, got});
    }
    if (is_wanted && status->st_mtime < clock_wall_ns() / NS_PER_SECOND - TOUCH_AFTER_SECONDS)
        futimens(fd, NULL);
}

static void download(struct worker *worker) {
    struct shared_folder folder;
    struct stat status;
    int shard = -1, fd = -1;
    if (!shared_folder_open(&folder, worker->folder, false)) {
        /* The first upload will make it, unless what should be mounted there is not. */
        if (errno != ENOENT || access(path_parent(&folder.arena, worker->folder), X_OK) != 0)
            worker_fail(worker, "open");
    } else if ((shard = shard_open(&folder, shard_of(worker), false)) >= 0 &&
               (fd = shard_open_file(shard, file_of(&folder.arena, worker), &status)) >= 0) {
        read_file_out(worker, fd, &status);
    } else if (!means_absent()) {
        worker_fail(worker, "read from");
    }
    close_fd(&fd);
    close_fd(&shard);
    shared_folder_close(&folder);
}

static bool write_upload(int fd, void *context) {
    struct worker *worker = context;
    char piece[PIECE_SIZE];
    for (uint64_t offset = 0, left; (left = worker->upload_size - offset);) {
        size_t size = left < sizeof piece ? left : sizeof piece;
        if (!worker_read(worker, offset, piece, size) || !write_all(fd, piece, size))
            return false;
        offset += size;
    }
    return true;
}

static void upload(struct worker *worker) {
    struct shared_folder folder;
    int shard = -1;
    if (shared_folder_open(&folder, worker->folder, true) &&
        (shard = shard_open(&folder, shard_of(worker), true)) >= 0 &&
        shard_put_file(&folder, shard, file_of(&folder.arena, worker), write_upload, worker)) {
        shard_set_size(&folder, shard, shard_size(shard) + size_on_disk(worker->upload_size));
        trim_if_due(worker, &folder);
    } else {
        worker_fail(worker, "write to");
    }
    close_fd(&shard);
    shared_folder_close(&folder);
}

static bool transfer(struct task *task, struct transfer *transfers, size_t count) {
    /* Making room for it would remove most of what the folder holds. */
    if (pace_of(transfers, count).upload_size >
        task->settings->of[SETTING_REMOTE_MAX_SIZE].number / 2)
        return task_fail(task, FAULT_OTHER, "a result is larger than half of remote_max_size");
    return workers_run(task, transfers->upload ? upload : download, transfers, count);
}

const struct keyed_backend folder_backend = {{KEYED_METHODS}, transfer, .reads_entries = false};
