/* Reads an archive (format.h), which may be damaged or hostile. archive_check goes through all of
 * it, so that a bad one is refused before the store has changed. It keeps a few words for each
 * entry and blob, by which the other calls then read the parts in any order.
 *
 * A call that fails leaves the cause in `flaw`, as a clause. */
#pragma once

#include "cache/util/table.h"
#include "wrapper/cli/archive/format.h"

struct archived_blob {
    uint64_t offset, size;
    uint64_t cost;    /* In the store. */
    size_t last_user; /* The number of an entry, or SIZE_MAX. */
};

struct archive {
    struct arena *arena;
    int fd;
    int stream; /* -1, or a pipe whose bytes are appended to `fd` as they are needed. */
    const char *flaw;

    uint64_t streamed;
    struct blob_scan scan;
    struct table blobs;
    uint64_t *entry_blocks, peaks_block; /* Offsets. The latter is 0 if there is none. */
    size_t entry_block_count;
    /* For each entry: what it takes in the store, with the blobs that no later one refers to. */
    uint64_t *costs;
    size_t entry_count;
};

/* Start with the first three fields set, and the rest zero. Release it even if this fails. */
bool archive_check(struct archive *archive);
void archive_release(struct archive *archive);

/* `entries` has room for BLOCK_ENTRY_LIMIT. Their content is safe to store. */
bool archive_read_entries(struct archive *archive, struct arena *arena, uint64_t offset,
                          struct stored_entry *entries, size_t *count);
/* NULL if the archive lacks it. */
struct archived_blob *archive_find_blob(const struct archive *archive, struct blob blob);
/* Moves `*offset` on to the blob's next frame. */
bool archive_read_frame(struct archive *archive, struct arena *arena, uint64_t *offset,
                        struct bytes *frame);
bool archive_read_peaks(struct archive *archive, struct arena *arena,
                        const struct memo_item **items, size_t *count);
