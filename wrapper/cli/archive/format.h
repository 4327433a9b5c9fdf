/* The format of an archive. It is written in one pass, so that it can go to a pipe. It holds no
 * file names: all that is in it goes into the store.
 *
 *   archive = ARCHIVE_NAME ARCHIVE_VERSION block*
 *   block   = kind size payload checksum
 *   entry   = family variant identity used_ms bytes(content)
 *
 * `kind` is a byte, `size` is four, and the checksum covers the block and its offset. A blob is a
 * run of blocks with the store's own frames, so nothing is compressed twice. It has no name, since
 * a reader digests it anyway, and it comes before the first entry that refers to it. Entries are as
 * secrets.h and portable.h make them, least recently used first. */
#pragma once

#include "cache/store/bulk.h"

#define ARCHIVE_NAME "ccshim archive "
#define ARCHIVE_VERSION "1\n"

/* Each payload but the last is one zstd frame. */
enum block_kind {
    BLOCK_FIRST_CHUNK = 'B',
    BLOCK_NEXT_CHUNK = 'C',
    BLOCK_ENTRIES = 'E', /* At most BLOCK_ENTRY_LIMIT. */
    BLOCK_PEAKS = 'P',   /* Each a struct memo_item. */
    BLOCK_END = 'Z',     /* Empty. */
};

enum {
    BLOCK_HEAD_SIZE = 5,
    BLOCK_CHECKSUM_SIZE = 8,
    BLOCK_ENTRY_LIMIT = 256,
    ENTRY_SIZE_LIMIT = 48 << 20,
    BLOCK_SIZE_LIMIT = 64 << 20, /* Compressed or not. */
};

static inline uint64_t block_checksum(uint64_t offset, char kind, struct bytes payload) {
    return hash_of(payload.data, payload.size, offset << 8 | (unsigned char)kind);
}

/* Works out a blob's digest and size from its frames. */
struct blob_scan {
    struct ZSTD_DCtx_s *decompressor;
    struct digester *digester;
    char *chunk;
    uint64_t size;
};

/* Fails if there is no memory. */
bool blob_scan_init(struct blob_scan *scan, struct arena *arena);
void blob_scan_release(struct blob_scan *scan);
/* Fails unless the frame holds a chunk that may follow those so far. */
bool blob_scan_add(struct blob_scan *scan, struct bytes frame);
/* Also readies it for the next blob. */
struct blob blob_scan_finish(struct blob_scan *scan);
