#include "cache/agent/folder/trim.h"

#include "cache/util/clock.h"
#include "cache/util/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CHECKS_PER_FILL = 64, /* An agent checks each time that it has written this part of the size. */
    CHECK_INTERVAL_MS = 60000,
    KEPT_PERCENT = 90,
    MARKER_LIFE_SECONDS = 10 * 60,
    TEMPORARY_LIFE_SECONDS = 24 * 60 * 60,
    UUID_LENGTH = 36,
};

static const char marker_file[] = "ccshim-trimming";

struct listing {
    struct worker *worker;
    struct shared_folder *folder;
    int64_t now; /* By the file server's clock. */
    struct stored_file {
        const char *name;
        int64_t used_ns;
        uint64_t size;
        unsigned shard;
    } * files;
    size_t count;
    uint64_t sizes[SHARD_COUNT], total;
};

static bool is_due(const struct worker *worker) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t written, next_ms;
    uint64_t now = clock_steady_ms();
    pthread_mutex_lock(&lock);
    written += size_on_disk(worker->upload_size);
    bool due = now >= next_ms || written >= worker->max_size / CHECKS_PER_FILL;
    if (due) {
        written = 0;
        next_ms = now + CHECK_INTERVAL_MS;
    }
    pthread_mutex_unlock(&lock);
    return due;
}

static uint64_t stated_size(struct worker *worker, struct shared_folder *folder) {
    uint64_t total = 0;
    for (unsigned number = 0; number < SHARD_COUNT; number++) {
        int shard = shard_open(folder, number, false);
        total += shard >= 0 ? shard_size(shard) : 0;
        close_fd(&shard);
        worker_is_alive(worker);
    }
    return total;
}

static bool is_named(const char *name, const char *prefix, size_t length) {
    const char *rest = after_prefix(name, prefix);
    return rest && strlen(rest) == length && !rest[strspn(rest, "0123456789abcdef-")];
}

static void list_file(struct listing *listing, unsigned number, int shard, const char *name) {
    struct arena *arena = &listing->folder->arena;
    struct stat status;
    bool is_temporary = is_named(name, TEMPORARY_PREFIX, UUID_LENGTH);
    if (!(is_temporary || is_named(name, "ac-", 2 * SHA256_SIZE) ||
          is_named(name, "cas-", 2 * SHA256_SIZE)) ||
        fstatat(shard, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return;
    if (is_temporary) {
        if (status.st_mtime < listing->now - TEMPORARY_LIFE_SECONDS)
            unlinkat(shard, name, 0);
        return;
    }
    /* A time far ahead would keep a file for good. */
    bool is_sane = status.st_mtime > 0 && status.st_mtime < listing->now + TEMPORARY_LIFE_SECONDS;
    uint64_t size = size_on_disk((uint64_t)status.st_size);
    *ARENA_PUSH(arena, listing->files, listing->count) = (struct stored_file){
        arena_string(arena, name),
        is_sane ? (int64_t)status.st_mtime * NS_PER_SECOND + status.st_mtim.tv_nsec : 0, size,
        number};
    listing->sizes[number] += size;
    listing->total += size;
}

static void list_shard(struct listing *listing, unsigned number) {
    int shard = shard_open(listing->folder, number, false);
    DIR *names = shard >= 0 ? fdopendir(shard) : NULL;
    if (!names) {
        close_fd(&shard);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(names)); worker_is_alive(listing->worker))
        list_file(listing, number, shard, entry->d_name);
    closedir(names);
}

static int by_use(const void *left, const void *right) {
    const struct stored_file *a = left, *b = right;
    return (a->used_ns > b->used_ns) - (a->used_ns < b->used_ns);
}

static void remove_oldest(struct listing *listing) {
    uint64_t wanted = listing->worker->max_size / 100 * KEPT_PERCENT;
    if (listing->count)
        qsort(listing->files, listing->count, sizeof *listing->files, by_use);
    for (size_t i = 0; i < listing->count && listing->total > wanted; i++) {
        const struct stored_file *file = &listing->files[i];
        int shard = shard_open(listing->folder, file->shard, false);
        if (shard >= 0 && (unlinkat(shard, file->name, 0) == 0 || errno == ENOENT)) {
            listing->sizes[file->shard] -= file->size;
            listing->total -= file->size;
        }
        close_fd(&shard);
        worker_is_alive(listing->worker);
    }
}

/* The marker only spares others the same work: two trims at once do no harm. Returns false if
 * another is under way. */
static bool mark(const struct shared_folder *folder, int64_t *now) {
    struct stat status;
    *now = clock_wall_ns() / NS_PER_SECOND;
    if (fstatat(folder->fd, marker_file, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        if (status.st_mtime > *now - MARKER_LIFE_SECONDS &&
            status.st_mtime < *now + MARKER_LIFE_SECONDS)
            return false;
        if (unlinkat(folder->fd, marker_file, 0) != 0)
            return true;
    }
    int fd = openat(folder->fd, marker_file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    bool is_ours = fd >= 0 || errno != EEXIST;
    if (fd >= 0 && fstat(fd, &status) == 0)
        *now = status.st_mtime;
    close_fd(&fd);
    return is_ours;
}

void trim_if_due(struct worker *worker, struct shared_folder *folder) {
    struct listing listing = {worker, .folder = folder};
    if (!is_due(worker) || stated_size(worker, folder) <= worker->max_size ||
        !mark(folder, &listing.now))
        return;
    for (unsigned number = 0; number < SHARD_COUNT; number++)
        list_shard(&listing, number);
    remove_oldest(&listing);
    for (unsigned number = 0; number < SHARD_COUNT; number++) {
        int shard = shard_open(folder, number, false);
        if (shard >= 0 && shard_size(shard) != listing.sizes[number])
            shard_set_size(folder, shard, listing.sizes[number]);
        close_fd(&shard);
        worker_is_alive(worker);
    }
    unlinkat(folder->fd, marker_file, 0);
}
