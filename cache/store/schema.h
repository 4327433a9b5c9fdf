/* What the LMDB file holds, for the rest of cache/store. Numbers in keys are big-endian.
 *
 *   V                          the format version (db.c)
 *   M                          struct meta
 *   E family variant ~serial   an entry: identity, blobs, content
 *   U family variant ~serial   the tick of its last use, its blobs again, and that use's time
 *   L tick                     the key of the entry used then: least recently used first
 *   R digest                   how many entries refer to the blob
 *   B digest index             one chunk of the blob, as a zstd frame
 *
 * `family` is the digest of the key fields, `variant` is a hash of the macro definitions, and the
 * serial is inverted so that the newest entry sorts first.
 *
 * Ticks come from a counter, never from the clock. An entry and its references are written before
 * its chunks, and a blob's first chunk last, so a killed writer leaves only an entry that misses
 * and is evicted in its turn. */
#pragma once

#include "cache/store/db.h"
#include "cache/store/store.h"

enum {
    CHUNK_SIZE = FRAME_SIZE,
    CHUNKS_PER_TRANSACTION = 16,
    FAMILY_PREFIX_SIZE = 1 + DIGEST_SIZE,
    VARIANT_PREFIX_SIZE = FAMILY_PREFIX_SIZE + 8,
    ENTRY_KEY_SIZE = VARIANT_PREFIX_SIZE + 8,
};

struct key {
    char data[ENTRY_KEY_SIZE];
    size_t size;
};

#define KEY_BYTES(key) ((struct bytes){(key).data, (key).size})

/* `kind` is 'E' or 'U'. */
struct key entry_key(char kind, const struct entry_id *id);
bool entry_key_parse(struct bytes key, struct entry_id *id);
struct key tick_key(uint64_t tick);
struct key references_key(struct digest digest);
struct key chunk_key(struct digest digest, uint64_t index);
/* A copy that outlives changes to the database, cut to fit. */
struct key key_copy(struct bytes key);

struct meta {
    uint64_t tick;           /* The last one given out. */
    uint64_t journal_offset; /* Hits before this have been applied to U and L. */
};

/* The start of an E value, and the whole of a U value. */
struct header {
    uint64_t number; /* The identity, or the tick. */
    struct blob *blobs;
    size_t blob_count;
    struct bytes content;
};

struct bytes header_encode(struct arena *arena, const struct header *header);
bool header_decode(struct arena *arena, struct bytes value, struct header *header);

/* Of a U value. 0 if ccshim 0.1.0 wrote it. */
static inline uint64_t use_time_ms(const struct header *use) {
    struct reader reader = reader_of(use->content);
    return get_number(&reader);
}

static inline uint64_t chunk_count(struct blob blob) {
    return (blob.size + CHUNK_SIZE - 1) / CHUNK_SIZE;
}

static inline size_t chunk_size(struct blob blob, uint64_t index) {
    uint64_t rest = blob.size - index * CHUNK_SIZE;
    return rest < CHUNK_SIZE ? (size_t)rest : CHUNK_SIZE;
}
