/* Makes a back end of any store that keeps bytes under names, laid out as in Bazel's HTTP cache: an
 * action result under "ac/HASH", and each of its files under "cas/HASH".
 *
 * Small files travel inside their entry, so most hits take two round trips. A blob is uploaded
 * without asking whether the store has it. That saves a round trip, repairs a damaged blob, and
 * keeps a store that expires files by age from dropping a new entry's blobs first. */
#pragma once

#include "cache/agent/keyed/action_result.h"
#include "cache/agent/keyed/transfer.h"

struct keyed_backend {
    struct backend backend; /* Start it with KEYED_METHODS. */
    /* Does all of them at once; they are all downloads or all uploads. A name that does not exist
     * is no failure. */
    bool (*transfer)(struct task *task, struct transfer *transfers, size_t count);
    bool reads_entries; /* The store may check them, so even an inlined file needs its blob. */
};

#define KEYED_METHODS                                                                              \
    .is_plain = true, .connect = keyed_connect, .entry_key = action_key,                           \
    .get_entries = keyed_get_entries, .put_entry = keyed_put_entry,                                \
    .has_blobs = keyed_defer_blobs, .put_blobs = keyed_defer_blobs, .get_blobs = keyed_get_blobs

bool keyed_connect(struct task *task, bool afresh, struct server_status *server);
bool keyed_get_entries(struct task *task, const struct entry_key *keys, size_t count,
                       struct remote_entry *entries);
/* Uploads the files too, since only now is it known which of them fit inside the entry. */
bool keyed_put_entry(struct task *task, const struct entry_key *key, const struct cas_blob *files,
                     size_t count);
/* Leaves them to keyed_put_entry. */
bool keyed_defer_blobs(struct task *task, struct cas_blob *blobs, size_t count);
bool keyed_get_blobs(struct task *task, struct cas_blob *blobs, size_t count);
