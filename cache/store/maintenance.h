/* Measures, verifies, trims and clears the whole store, for the commands. The work is done in short
 * transactions, so builds carry on meanwhile. store_verify and store_trim show their progress if
 * stderr is a terminal. */
#pragma once

#include "cache/store/store.h"

struct verify_counts {
    uint64_t entries;    /* Checked. */
    uint64_t damaged;    /* Entries and other records, now removed. */
    uint64_t unfinished; /* Entries whose writer died, or has yet to finish: harmless. */
    bool discarded;      /* The file itself was damaged. */
    bool partial;        /* Time ran out first. */
};

/* The bytes that entries and blobs take up; 0 for a store that is absent. Fails, with a size of 0,
 * if the store cannot be read. Damage is left in place. */
bool store_size(const struct store *store, uint64_t *size);
/* Checks every record's checksum and every blob's digest, and removes what is damaged. */
bool store_verify(struct store *store, struct verify_counts *counts, struct bypass *bypass);
/* The same check for about `limit_ms`, but nothing is removed or discarded. */
bool store_inspect(const struct store *store, unsigned limit_ms, struct verify_counts *counts,
                   struct bypass *bypass);
/* Whether a writer would get the lock in time. Otherwise errno is EWOULDBLOCK, or the error. */
bool store_try_lock(const struct store *store, const char **path);
/* Evicts down to the limit, and gives free pages back to the file system. If the file turns out to
 * be damaged it is discarded, and `bypass` says so. */
bool store_trim(struct store *store, uint64_t *evicted, struct bypass *bypass);
/* Removes every entry, also those of a former folder and of another LMDB. The counters stay. */
bool store_clear(struct store *store, struct bypass *bypass);
