/* The local cache. It holds entries under keys, and the blobs (file contents) that entries refer
 * to, each blob only once. An entry's content is opaque bytes here: see cache/trace/trace.h.
 *
 * Any call may fail, and says why in `bypass`; none waits long. schema.h describes the file's
 * layout. */
#pragma once

#include "cache/store/entry.h"
#include "cache/store/journal.h"
#include "cache/store/memo.h"
#include "cache/util/frames.h"

struct blob {
    struct digest digest;
    uint64_t size;
};

struct store {
    struct folder folder;
    struct memo memo;
    /* Another DIR, whose entries are found too but never changed; or NULL. */
    const char *former_dir;
    bool is_prepared;
    struct db *reading; /* Set during store_find. */
    struct ZSTD_DCtx_s *decompressor;
};

/* Opens no file. The store must not move afterwards. */
void store_init(struct store *store, struct folder folder);
void store_release(struct store *store);
/* The folder of `former_dir`, whose path is NULL if there is none. */
struct folder store_former(const struct store *store);
/* Readies the folder for store_put. */
bool store_prepare(struct store *store, struct bypass *bypass);

/* Returns true to end the search. `content` is valid only during the call. */
typedef bool entry_visitor(const struct entry_id *id, struct bytes content, void *context);

/* Visits the entries under `key`, newest first, or else those of the family's other variants. */
bool store_find(struct store *store, const struct store_key *key, bool other_variants,
                entry_visitor *visit, void *context, struct bypass *bypass);

/* Both fail if any part is missing or damaged. The first also works inside a visitor; the second
 * needs little memory and holds no lock while it writes. */
bool store_load_blob(struct store *store, struct blob blob, char *into);
bool store_copy_blob(struct store *store, struct blob blob, int fd);

struct blob_source {
    struct blob blob;
    int fd;               /* Holds the content, or is -1 if the store should have it already. */
    struct frames frames; /* The same content, if it is at hand compressed. */
};

struct new_entry {
    struct store_key key;
    uint64_t identity; /* It replaces any entry under the key with the same identity. */
    struct bytes content;
    const struct blob_source *blobs;
    size_t blob_count;
};

/* Adds an entry, and evicts a few of the least recently used if the store is at its limit. */
bool store_put(struct store *store, const struct new_entry *entry, struct entry_id *id,
               struct bypass *bypass);

/* Removes an entry, if it is still there and the store can be written. */
void store_remove(struct store *store, const struct entry_id *id);

/* Notes a call in the journal, and thereby marks its entry as used. */
void store_record(struct store *store, const struct record *record);
