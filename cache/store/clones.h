/* Uncompressed copies of the most recently used large blobs, in DIR/v1/clones, from which a hit
 * clones its outputs instead of writing them. They exist only where the file system can share
 * blocks between files, as APFS, btrfs and xfs can, and take up at most a sixteenth of max_size.
 *
 * A copy is named by its digest, which every use checks. So any may be lost or damaged. */
#pragma once

#include "cache/store/store.h"
#include "cache/util/atomic_file.h"

/* Keeps a clone of a file that holds the blob, if the blob is large enough for that to pay. */
void clones_keep(const struct folder *folder, struct blob blob, int fd);
/* As atomic_file_begin, for a file that holds the blob already. */
int clones_begin(const struct folder *folder, struct blob blob, const char *destination,
                 mode_t mode, struct atomic_file **file);
/* Removes the least recently used, down to the limit; or all of them. */
void clones_trim(const struct folder *folder);
void clones_clear(const struct folder *folder);
