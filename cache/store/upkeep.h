/* Work on the whole store. It goes in short transactions, so builds carry on meanwhile. */
#ifndef CACHE_STORE_UPKEEP_H
#define CACHE_STORE_UPKEEP_H

#include "cache/store/store.h"

struct verdict {
    uint64_t entries;    /* Checked. */
    uint64_t damaged;    /* Entries and other records, now removed. */
    uint64_t unfinished; /* Entries whose writer died, or has yet to finish: harmless. */
    bool discarded;      /* The file itself was damaged. */
};

/* Bytes that entries and blobs take up; 0 if the store cannot be read. */
uint64_t store_size(struct store *store);
/* Checks every record's checksum and every blob's digest, and removes what is damaged. */
bool store_verify(struct store *store, struct verdict *verdict, struct refusal *refusal);
/* Evicts down to the limit, and gives free pages back to the file system. */
bool store_trim(struct store *store, uint64_t *evicted, struct refusal *refusal);
/* Starts a new, empty generation. The counters stay. */
bool store_clear(struct store *store, struct refusal *refusal);

#endif
