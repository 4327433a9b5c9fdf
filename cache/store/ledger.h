/* Adding, ordering and removing entries inside a write transaction, with their blobs' counts. */
#ifndef CACHE_STORE_LEDGER_H
#define CACHE_STORE_LEDGER_H

#include "cache/store/schema.h"

struct ledger {
    struct db *db;
    const struct folder *folder;
    struct meta meta;
};

struct ledger ledger_open(struct db *db, const struct folder *folder);
void ledger_close(struct ledger *ledger);

struct entry_id ledger_add(struct ledger *ledger, struct store_key key, const struct header *entry);
void ledger_remove(struct ledger *ledger, const struct entry_id *id);
/* When the entry was last used; 0 if unknown. */
uint64_t ledger_tick(struct ledger *ledger, const struct entry_id *id);

/* Applies the hits that the journal has gained. `rotated` says that it has just become the old. */
void ledger_apply_hits(struct ledger *ledger, bool rotated);

/* The most that entries may take up: max_size less room for free pages and the other files. */
uint64_t ledger_capacity(const struct folder *folder);
/* Evicts until `wanted` more bytes fit, or `most` entries have gone. Returns how many went. */
size_t ledger_make_room(struct ledger *ledger, uint64_t wanted, size_t most);
/* Evicts until no more than `size` bytes are in use, or `most` entries have gone, or the turn comes
 * to `spared`, which may be NULL. */
size_t ledger_shrink(struct ledger *ledger, uint64_t size, size_t most,
                     const struct entry_id *spared);

#endif
