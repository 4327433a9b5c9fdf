#include "cache/store/bulk.h"

#include "cache/store/schema.h"
#include "cache/util/files.h"

#include <stdlib.h>

enum { LISTING_BATCH = 4096, LOCK_WAIT_MS = 10000 };

/* Unlike a hit it waits for the lock, since without that it could overlook entries. Damage is left
 * in place. */
static bool read_patiently(const struct store *store, db_body *body, void *context,
                           struct bypass *bypass) {
    struct folder folder = store->folder;
    folder.read_only = true;
    int lock = folder_lock(&folder, DB_LOCK, false, LOCK_WAIT_MS);
    bool done = db_read(&folder, body, context, bypass);
    close_fd(&lock);
    return done;
}

struct listing {
    struct arena *arena;
    struct entry_use *uses; /* In the order of their keys. */
    size_t count;
    struct key position;
    bool has_more;
    uint64_t journal_start_ms;
};

static bool list_batch(struct db *db, void *context) {
    struct listing *listing = context;
    struct db_item item;
    struct header use;
    struct entry_id id;
    for (int i = 0; i < LISTING_BATCH; i++) {
        enum db_found found = db_next(db, bytes_of("U"), KEY_BYTES(listing->position), &item);
        if (found == DB_ABSENT)
            return true;
        if (!entry_key_parse(item.key, &id)) {
            db_mark_damaged(db);
            return false;
        }
        listing->position = key_copy(item.key);
        if (found == DB_SOUND && header_decode(listing->arena, item.value, &use))
            *ARENA_PUSH(listing->arena, listing->uses, listing->count) =
                (struct entry_use){id, use.number, use_time_ms(&use), "", ""};
    }
    listing->has_more = true;
    return true;
}

static int by_key(const void *id, const void *use) {
    struct key a = entry_key('U', id), b = entry_key('U', &((const struct entry_use *)use)->id);
    return memcmp(a.data, b.data, ENTRY_KEY_SIZE);
}

/* A hit reaches the store only when the journal is full, and ccshim 0.1.0 stored no times. */
static void note_use(const struct record *record, void *context) {
    struct listing *listing = context;
    struct entry_use *use =
        listing->count ? bsearch(&record->entry, listing->uses, listing->count, sizeof *use, by_key)
                       : NULL;
    if (!listing->journal_start_ms)
        listing->journal_start_ms = record->time_ms;
    if (!use)
        return;
    use->time_ms = record->time_ms > use->time_ms ? record->time_ms : use->time_ms;
    use->cwd = record->cwd;
    use->source = record->source;
}

static int by_use(const void *left, const void *right) {
    const struct entry_use *a = left, *b = right;
    if (a->time_ms != b->time_ms)
        return a->time_ms < b->time_ms ? -1 : 1;
    return (a->tick > b->tick) - (a->tick < b->tick);
}

bool store_list(struct store *store, uint64_t since_ms, struct entry_use **uses, size_t *count,
                struct bypass *bypass) {
    struct listing listing = {.arena = store->folder.arena, .has_more = true};
    while (listing.has_more) {
        listing.has_more = false;
        if (!read_patiently(store, list_batch, &listing, bypass))
            return false;
    }
    journal_scan_history(&store->folder, note_use, &listing);
    /* A use that has no time lies before the journal's start. */
    uint64_t latest_unknown = listing.journal_start_ms ? listing.journal_start_ms : UINT64_MAX;
    *uses = listing.uses;
    *count = 0;
    for (size_t i = 0; i < listing.count; i++)
        if ((listing.uses[i].time_ms ? listing.uses[i].time_ms : latest_unknown) >= since_ms)
            listing.uses[(*count)++] = listing.uses[i];
    if (*count)
        qsort(*uses, *count, sizeof **uses, by_use);
    return true;
}

struct loading {
    struct arena *arena;
    const struct entry_use *uses;
    struct stored_entry *entries;
    struct frame *frames;
    size_t count;
};

static struct bytes copy_of(struct db *db, struct arena *arena, struct key key) {
    struct bytes value;
    return db_get(db, KEY_BYTES(key), &value) == DB_SOUND
               ? (struct bytes){arena_copy(arena, value.data, value.size), value.size}
               : bytes_of("");
}

static bool load_entries(struct db *db, void *context) {
    struct loading *loading = context;
    size_t i = 0;
    for (size_t bytes = 0; i < loading->count && bytes < BULK_BYTES; i++) {
        const struct entry_use *use = &loading->uses[i];
        struct bytes value = copy_of(db, loading->arena, entry_key('E', &use->id));
        struct header header;
        if (header_decode(loading->arena, value, &header))
            loading->entries[i] =
                (struct stored_entry){use->id.key,    header.number, use->time_ms,
                                      header.content, header.blobs,  header.blob_count};
        bytes += value.size;
    }
    loading->count = i;
    return true;
}

static bool load_frames(struct db *db, void *context) {
    struct loading *loading = context;
    size_t i = 0;
    for (size_t bytes = 0; i < loading->count && bytes < BULK_BYTES; i++) {
        struct frame *frame = &loading->frames[i];
        frame->data = copy_of(db, loading->arena, chunk_key(frame->blob.digest, frame->index));
        bytes += frame->data.size;
    }
    loading->count = i;
    return true;
}

bool store_load_entries(struct store *store, const struct entry_use *uses,
                        struct stored_entry *entries, size_t *count, struct bypass *bypass) {
    struct loading loading = {store->folder.arena, uses, entries, NULL, *count};
    for (size_t i = 0; i < *count; i++)
        entries[i] = (struct stored_entry){.content = bytes_of("")};
    bool done = read_patiently(store, load_entries, &loading, bypass);
    *count = loading.count;
    return done;
}

void stored_entry_keep(struct arena *arena, struct stored_entry *entry) {
    entry->content.data = arena_copy(arena, entry->content.data, entry->content.size);
    if (entry->blob_count)
        entry->blobs =
            (void *)arena_copy(arena, entry->blobs, entry->blob_count * sizeof *entry->blobs);
}

bool store_load_frames(struct store *store, struct frame *frames, size_t *count,
                       struct bypass *bypass) {
    struct loading loading = {store->folder.arena, NULL, NULL, frames, *count};
    for (size_t i = 0; i < *count; i++)
        frames[i].data = bytes_of("");
    bool done = read_patiently(store, load_frames, &loading, bypass);
    *count = loading.count;
    return done;
}
