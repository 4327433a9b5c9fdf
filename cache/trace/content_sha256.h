/* Gives the SHA-256 of an input file, for comparing it with the same file on another machine. Facts
 * hold only the faster local digest, so the file is read again unless the memo has the answer. */
#pragma once

#include "cache/trace/fact.h"
#include "cache/util/sha256.h"

#define LOADER_CACHE "/etc/ld.so.cache"

/* The SHA-256 of the very bytes that the fact was learned from, or of their outline. Fails if it is
 * not remembered and the file has changed. */
bool content_digest(struct memo *memo, const struct fact *fact, bool of_outline,
                    struct cas_digest *digest);

/* The loader's cache lists every library on the machine, so it differs everywhere. This digests
 * only its entries for the names that the facts are about. */
struct cas_digest loader_cache_digest(struct arena *arena, struct bytes cache,
                                      const struct fact *facts, size_t count);
/* This machine's. It is empty if there is none. */
struct bytes loader_cache_read(struct arena *arena);

static inline struct cas_digest content_of_loader_cache(struct arena *arena,
                                                        const struct fact *facts, size_t count) {
    return loader_cache_digest(arena, loader_cache_read(arena), facts, count);
}
