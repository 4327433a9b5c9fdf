/* Reads and adds many entries at a time, for the commands that copy a store. Each call is a short
 * transaction or two, so builds carry on meanwhile, and an entry may be gone by its turn.
 *
 * Blobs travel as they are stored: in chunks (schema.h), each of them one zstd frame. */
#pragma once

#include "cache/store/store.h"

/* An entry's latest use: it was stored, or was a hit. */
struct entry_use {
    struct entry_id id;
    uint64_t tick;
    uint64_t time_ms;         /* 0 if that is no longer known. */
    const char *cwd, *source; /* Of that call, if the journal still has it; otherwise "". */
};

struct stored_entry {
    struct store_key key;
    uint64_t identity, used_ms;
    struct bytes content; /* Empty if the entry is gone. */
    struct blob *blobs;
    size_t blob_count;
};

struct frame {
    struct blob blob;
    uint64_t index;
    struct bytes data; /* Empty if the store lacks it. */
};

/* A transaction takes no more values once it has this many bytes. */
enum { BULK_BYTES = 8 << 20 };

/* How many of `total` entries, or of their frames, suit one transaction. Keys are digests, so it
 * maps or rewrites pages all over the store. If this were fixed, fewer of its keys would share a
 * page as the total grew, and each would cost more. */
static inline size_t bulk_count(size_t total) {
    return 256 + total / 16;
}

/* The entries that were used at or after `since_ms`, or may have been; least recently used first.
 */
bool store_list(struct store *store, uint64_t since_ms, struct entry_use **uses, size_t *count,
                struct bypass *bypass);

/* Each loads the first few of `*count`, at least one, and sets `*count` to their number. */
bool store_load_entries(struct store *store, const struct entry_use *uses,
                        struct stored_entry *entries, size_t *count, struct bypass *bypass);
bool store_load_frames(struct store *store, struct frame *frames, size_t *count,
                       struct bypass *bypass);

/* About how much of max_size a value of this size takes, and how much there is for all of them. */
uint64_t store_cost_of_entry(const struct stored_entry *entry);
uint64_t store_cost_of_frame(size_t size);
uint64_t store_capacity(const struct store *store);
/* About how much a transaction needs besides, for its copies of the pages that it changes. */
uint64_t store_cost_of_rewriting(size_t value_count);

/* Gives the entry its own copies of its content and its list of blobs. */
void stored_entry_keep(struct arena *arena, struct stored_entry *entry);

struct addition {
    size_t added;         /* The others were there already. */
    struct blob *lacking; /* What the entries refer to and the store lacks, in key order. */
    size_t lacking_count;
};

/* For entries with the mark of imported.h. None replaces an entry that lacks the mark. */
bool store_add_entries(struct store *store, const struct stored_entry *entries, size_t count,
                       struct addition *addition, struct bypass *bypass);
/* The frames must have been checked against their blob's digest. Add a blob's first frame last. */
bool store_add_frames(struct store *store, const struct frame *frames, size_t count,
                      struct bypass *bypass);
