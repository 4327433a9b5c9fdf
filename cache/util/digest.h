/* Fast hashing with XXH3, for use on this machine. A digest has 128 bits and identifies content. A
 * hash has 64, and serves as a checksum or to compare two values. What leaves the machine is named
 * by sha256.h instead. */
#pragma once

#include "cache/util/buffer.h"

enum { DIGEST_SIZE = 16 };

struct digest {
    uint64_t low, high;
};

struct digest digest_of(struct bytes bytes, uint64_t seed);
uint64_t hash_of(const void *data, size_t size, uint64_t seed);
/* Digests a whole regular file, as digest_of with seed 0 would. Fails with errno set. */
bool digest_file(int fd, struct digest *digest);

/* The same for bytes that come in pieces. Finishing starts it afresh. */
struct digester *digester_new(struct arena *arena);
void digester_add(struct digester *digester, struct bytes bytes);
struct digest digester_finish(struct digester *digester);

/* Adds a value to a running hash. Never 0. */
static inline uint64_t hash_mix(uint64_t sum, uint64_t value) {
    return hash_of(&value, sizeof value, sum) | 1;
}

static inline bool digest_equal(struct digest a, struct digest b) {
    return a.low == b.low && a.high == b.high;
}

char *digest_hex(struct arena *arena, struct digest digest);
void digest_store(void *to, struct digest digest);
struct digest digest_load(const void *from);
void put_digest(struct buffer *buffer, struct digest digest);
struct digest get_digest(struct reader *reader);
