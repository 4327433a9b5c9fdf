/* What put.c and bulk_write.c share. */
#pragma once

#include "cache/store/lru.h"

/* Adds an entry in place of any under its key with the same identity, which is the header's number.
 * If the key then has too many, the least recently used goes. */
struct entry_id put_entry(struct lru *lru, struct store_key key, const struct header *entry,
                          uint64_t used_ms);

struct write {
    uint64_t size; /* About how many bytes it adds. */
    db_body *body;
    void *context;
    struct db_result result;
    const struct entry_id *spared; /* From eviction. It may be NULL. */
    uint64_t rewritten;            /* About how many bytes of pages it copies, if they are many. */
};

/* As db_write, but it evicts rather than let the file outgrow max_size. */
bool write_within_limit(struct store *store, const struct write *write, struct bypass *bypass);
