/* Computes SHA-256 digests. A remote server names each blob by its SHA-256 and its size ("CAS" is
 * its content-addressable storage). The local cache uses the faster digest.h. */
#pragma once

#include "cache/util/buffer.h"

#include <openssl/sha.h>

enum { SHA256_SIZE = 32 };

/* As in the Remote Execution API: the hash of some bytes, and their number. */
struct cas_digest {
    unsigned char hash[SHA256_SIZE];
    uint64_t size;
};

struct hasher {
    SHA256_CTX state;
    uint64_t size;
};

struct hasher hasher_new(void);
void hasher_add(struct hasher *hasher, struct bytes bytes);
struct cas_digest hasher_finish(struct hasher *hasher);

struct cas_digest cas_digest_of(struct bytes bytes);
/* Digests `size` bytes from `offset`, and appends them to `copy` unless that is -1. Fails if the
 * file is too short. */
bool cas_digest_file(int fd, uint64_t offset, uint64_t size, int copy, struct cas_digest *digest);

static inline bool cas_digest_equal(struct cas_digest a, struct cas_digest b) {
    return a.size == b.size && !memcmp(a.hash, b.hash, SHA256_SIZE);
}

char *cas_digest_hex(struct arena *arena, struct cas_digest digest);
bool cas_digest_parse(const char *hex, int64_t size, struct cas_digest *digest);
void put_cas_digest(struct buffer *buffer, struct cas_digest digest);
struct cas_digest get_cas_digest(struct reader *reader);
