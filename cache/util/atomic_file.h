/* Writes a file so that it appears at its destination complete or not at all, even if this process
 * is killed half-way.
 *
 * Where the file system allows (O_TMPFILE), the file has no name until it is published. Elsewhere
 * it has a temporary name, and a forked helper removes that if this process dies. If both are
 * killed, the next atomic_file_begin in that folder removes it. */
#pragma once

#include "cache/util/files.h"

struct atomic_file;

/* Returns a descriptor to read and write, which the caller closes after atomic_file_end; or -1,
 * with errno set and `*file` NULL. */
int atomic_file_begin(struct arena *arena, const char *destination, mode_t mode,
                      struct atomic_file **file);
/* The same, for a file that starts as a clone of `from`. The descriptor may be only for reading. */
int atomic_file_clone(struct arena *arena, int from, const char *destination, mode_t mode,
                      struct atomic_file **file);
/* Replaces what is at the destination, which may be absent for a moment. Fails with errno set. */
bool atomic_file_publish(struct atomic_file *file);
/* Discards the file unless it was published. Keeps errno, and accepts NULL. */
void atomic_file_end(struct atomic_file *file);
