/* Blobs on their way to or from a remote store. Only small ones are ever whole in memory.
 *
 * A server may lie, so a download takes no more bytes than its digest says, and counts only if it
 * matches that digest. */
#pragma once

#include "cache/agent/backend/task.h"

#include <zstd.h>

/* Limits the memory that a hostile frame of zstd can ask for. */
enum { LARGEST_WINDOW_LOG = 25 };

struct cas_blob {
    const char *name;
    struct cas_digest digest;
    const char *data; /* Its content, or NULL if that is in `fd` at `offset`. */
    uint64_t offset;
    int fd;
    bool done; /* It is on the server; or has been downloaded, and matches its digest. */
};

struct cas_blob cas_blob_of(struct bytes content);
bool cas_blob_read(const struct cas_blob *blob, uint64_t offset, char *into, size_t size);

/* Writes a download to its blob's file. Start with only `blob` set. */
struct blob_sink {
    struct cas_blob *blob;
    struct hasher hasher;
    ZSTD_DCtx *decompressor; /* Or NULL. */
};

/* Call again to start over. `zstd` says that the bytes will be compressed. */
void sink_begin(struct blob_sink *sink, bool zstd);
bool sink_add(struct blob_sink *sink, struct bytes bytes);
/* Call even after a failure. Marks the blob as done if it matches its digest. */
bool sink_end(struct blob_sink *sink);
/* All three at once. */
bool cas_blob_fill(struct cas_blob *blob, struct bytes content, bool zstd);

/* Gives each blob a new file, which the caller must close even after a failure. */
bool blobs_open(struct task *task, struct cas_blob *blobs, size_t count);
/* Does that, and downloads each. A blob's `data`, if set, is a hint from the server, of the
 * digest's size. */
bool blobs_download(struct task *task, struct cas_blob *blobs, size_t count);
