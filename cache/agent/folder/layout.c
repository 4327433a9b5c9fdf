#include "cache/agent/folder/layout.h"

#include "cache/agent/backend/task.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BLOCK_SIZE = 4096, FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

static const char size_file[] = "ccshim-size";

void shared_folder_close(struct shared_folder *folder) {
    close_fd(&folder->fd);
    arena_release(&folder->arena);
}

/* Unique among machines, too. */
static const char *temporary_name(struct shared_folder *folder) {
    return arena_concat(&folder->arena, TEMPORARY_PREFIX, random_uuid(&folder->arena));
}

/* Some file systems have neither owners nor modes, so failures are let pass. */
static void share(const struct shared_folder *folder, int fd, mode_t kept_bits) {
    const struct stat *top = &folder->status;
    struct stat own;
    if (fstat(fd, &own) != 0)
        return;
    mode_t mode = top->st_mode & kept_bits;
    /* What root makes in a user's folder must not lock that user out. */
    uid_t owner = own.st_uid ? own.st_uid : top->st_uid;
    /* A group that is not the folder's gets no more than anyone does. */
    if ((own.st_gid != top->st_gid || own.st_uid != owner) && fchown(fd, owner, top->st_gid) != 0 &&
        own.st_gid != top->st_gid)
        mode = (mode & ~(mode_t)070) | (mode & 07) << 3;
    (void)fchmod(fd, mode);
}

/* It appears with its permissions already set. It is never empty, so no rival's rename replaces it.
 * It is not sticky, since any writer must be able to replace and remove its files. */
static void make_folder(struct shared_folder *folder, const char *name) {
    const char *temporary = temporary_name(folder);
    if (mkdirat(folder->fd, temporary, 0700) != 0)
        return;
    int shard = openat(folder->fd, temporary, FOLDER_FLAGS | O_NOFOLLOW);
    if (shard >= 0)
        share(folder, shard, S_ISGID | 0777);
    if (shard < 0 || !shard_set_size(folder, shard, 0) ||
        renameat(folder->fd, temporary, folder->fd, name) != 0) {
        int error = errno;
        unlinkat(shard, size_file, 0);
        unlinkat(folder->fd, temporary, AT_REMOVEDIR);
        errno = error;
    }
    close_fd(&shard);
}

/* Makes it only in a folder that a group shares. Elsewhere the umask must say who may use it. */
static void make_for_group(struct arena *arena, const char *path) {
    struct shared_folder parent = {.fd = open(path_parent(arena, path), FOLDER_FLAGS)};
    if (parent.fd >= 0 && fstat(parent.fd, &parent.status) == 0 &&
        (parent.status.st_mode & (S_IWGRP | S_IWOTH)) == S_IWGRP)
        make_folder(&parent, path_name(path));
    shared_folder_close(&parent);
}

bool shared_folder_open(struct shared_folder *folder, const char *path, bool makes) {
    *folder = (struct shared_folder){.fd = open(path, FOLDER_FLAGS)};
    if (folder->fd < 0 && errno == ENOENT && makes) {
        make_for_group(&folder->arena, path);
        if (mkdir(path, 0777) == 0 || errno == EEXIST)
            folder->fd = open(path, FOLDER_FLAGS);
    }
    return folder->fd >= 0 && fstat(folder->fd, &folder->status) == 0;
}

int shard_open(struct shared_folder *folder, unsigned number, bool makes) {
    const char *name = arena_format(&folder->arena, "%02x", number);
    int shard = openat(folder->fd, name, FOLDER_FLAGS | O_NOFOLLOW);
    if (shard >= 0 || !makes || errno != ENOENT)
        return shard;
    make_folder(folder, name);
    int error = errno;
    shard = openat(folder->fd, name, FOLDER_FLAGS | O_NOFOLLOW);
    errno = shard < 0 && errno == ENOENT ? error : errno;
    return shard;
}

int shard_open_file(int shard, const char *name, struct stat *status) {
    int fd = openat(shard, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 && (fstat(fd, status) != 0 || !S_ISREG(status->st_mode))) {
        errno = ENOENT;
        close_fd(&fd);
    }
    return fd;
}

bool shard_put_file(struct shared_folder *folder, int shard, const char *name,
                    bool (*fill)(int fd, void *context), void *context) {
    const char *temporary = temporary_name(folder);
    int fd = openat(shard, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    /* Others need to write to a file in order to mark it as used. */
    share(folder, fd, 0666);
    bool is_filled = fill(fd, context);
    int error = errno;
    /* NFS reports a failed write only now. */
    if (close(fd) == 0 && is_filled && renameat(shard, temporary, shard, name) == 0)
        return true;
    error = is_filled ? errno : error;
    unlinkat(shard, temporary, 0);
    errno = error;
    return false;
}

uint64_t shard_size(int shard) {
    char text[17] = "";
    struct stat status;
    int fd = shard_open_file(shard, size_file, &status);
    if (fd >= 0)
        read_at(fd, text, sizeof text - 1, 0, &(size_t){0});
    close_fd(&fd);
    return *text == '-' ? 0 : strtoull(text, NULL, 10);
}

static bool write_text(int fd, void *text) {
    return write_all(fd, text, strlen(text));
}

bool shard_set_size(struct shared_folder *folder, int shard, uint64_t size) {
    return shard_put_file(folder, shard, size_file, write_text,
                          arena_format(&folder->arena, "%" PRIu64 "\n", size));
}

uint64_t size_on_disk(uint64_t size) {
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}
