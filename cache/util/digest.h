/* XXH3: 128 bits to identify content, 64 for checksums and for comparing one value with another. */
#ifndef CACHE_UTIL_DIGEST_H
#define CACHE_UTIL_DIGEST_H

#include "cache/util/buffer.h"

enum { DIGEST_SIZE = 16 };

struct digest {
    uint64_t low, high;
};

struct digest digest_of(struct bytes bytes, uint64_t seed);
uint64_t hash_of(const void *data, size_t size, uint64_t seed);
/* Digests a whole regular file, as digest_of with seed 0 would. Fails with errno set. */
bool digest_file(int fd, struct digest *digest);

static inline bool digest_equal(struct digest a, struct digest b) {
    return a.low == b.low && a.high == b.high;
}

char *digest_hex(struct arena *arena, struct digest digest);
void digest_store(void *to, struct digest digest);
struct digest digest_load(const void *from);
void put_digest(struct buffer *buffer, struct digest digest);
struct digest get_digest(struct reader *reader);

#endif
