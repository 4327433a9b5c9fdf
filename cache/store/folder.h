/* Creates the cache's folder, DIR/v1, and opens and locks the files in it. A future format that
 * this version cannot read would get another folder, so that two versions can share DIR.
 *
 * Locks are flock(2) on empty files. They work across pid namespaces and on read-only mounts, and
 * are released when their holder dies. Every wait has a deadline. */
#pragma once

#include "cache/util/buffer.h"

struct folder {
    struct arena *arena;
    const char *path; /* NULL if the settings name no folder. */
    uint64_t max_size;
    bool read_only;
};

/* Creates nothing. `dir` may be "". */
struct folder folder_at(struct arena *arena, const char *dir, uint64_t max_size);
/* Creates the folder if need be, and checks that it can be written. Fails with errno set. */
bool folder_prepare(const struct folder *folder);
/* The folder's own path if it exists, or else that of the nearest one above it that does. */
const char *folder_nearest(const struct folder *folder);
const char *folder_file(const struct folder *folder, const char *name);
/* open(2) on one of the folder's files; -1 if there is no folder. Never blocks. */
int folder_open(const struct folder *folder, const char *name, int flags);

/* A power of two near max_size / `divisor`, within bounds: the size of a file beside the store. */
uint64_t folder_allowance(const struct folder *folder, unsigned divisor, uint64_t least,
                          uint64_t most);

/* Returns a descriptor to close, or -1 with errno EWOULDBLOCK if the wait ran out. */
int folder_lock(const struct folder *folder, const char *name, bool exclusive, unsigned wait_ms);
