/* A file that is written beside its destination, and put there only when it is whole. Nothing is
 * left of it if this process is killed.
 *
 * Where the file system allows, it has no name until then. Elsewhere it has a temporary one, which
 * a second process removes if this one dies. If both are killed, the next draft in that folder
 * removes it. */
#ifndef CACHE_UTIL_DRAFT_H
#define CACHE_UTIL_DRAFT_H

#include "cache/util/files.h"

struct draft;

/* Returns a descriptor to read and write, which the caller closes after draft_end; or -1, with
 * errno set and `*draft` NULL. */
int draft_begin(struct arena *arena, const char *destination, mode_t mode, struct draft **draft);
/* Replaces what is at the destination, which may be absent for a moment. Fails with errno set. */
bool draft_publish(struct draft *draft);
/* Discards the file unless it was published. Keeps errno, and accepts NULL. */
void draft_end(struct draft *draft);

#endif
