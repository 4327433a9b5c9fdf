/* Adds and removes entries, and evicts the least recently used. It also counts the references to
 * each blob, and deletes a blob when none is left. Use it inside a write transaction, between
 * lru_open and lru_close. */
#pragma once

#include "cache/store/schema.h"

struct lru {
    struct db *db;
    const struct folder *folder;
    struct meta meta;
};

struct lru lru_open(struct db *db, const struct folder *folder);
void lru_close(struct lru *lru);

struct entry_id lru_add(struct lru *lru, struct store_key key, const struct header *entry,
                        uint64_t used_ms);
void lru_remove(struct lru *lru, const struct entry_id *id);
/* When the entry was last used; 0 if unknown. */
uint64_t lru_tick(struct lru *lru, const struct entry_id *id);

/* Applies the hits that the journal has gained. `rotated` says that it has just become the old. */
void lru_apply_hits(struct lru *lru, bool rotated);

/* The most that entries may take up: max_size less room for free pages and the other files. */
uint64_t lru_capacity(const struct folder *folder);
/* Evicts until `wanted` more bytes fit, or `most` entries have gone. Returns how many went. */
size_t lru_make_room(struct lru *lru, uint64_t wanted, size_t most);
/* Evicts until no more than `size` bytes are in use, or `most` entries have gone, or the turn comes
 * to `spared`, which may be NULL. */
size_t lru_shrink(struct lru *lru, uint64_t size, size_t most, const struct entry_id *spared);
