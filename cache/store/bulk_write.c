#include "cache/store/bulk.h"

#include "cache/store/imported.h"
#include "cache/store/writing.h"
#include "cache/util/clock.h"
#include "cache/util/table.h"

#include <stdlib.h>
#include <unistd.h>

enum { PATIENCE_MS = 10000, PAUSE_US = 5000 };

/* LMDB gives a large value pages of its own, and fills the others to about two thirds. */
static uint64_t cost_of_value(size_t size) {
    enum { OVERHEAD = ENTRY_KEY_SIZE + 24 };
    uint64_t page = (uint64_t)getpagesize(), whole = size + OVERHEAD;
    return whole < page / 2 ? whole * 3 / 2 : (whole + page - 1) / page * page + 2ULL * OVERHEAD;
}

uint64_t store_cost_of_entry(const struct stored_entry *entry) {
    size_t blobs = entry->blob_count * sizeof *entry->blobs;
    return cost_of_value(blobs + entry->content.size) + cost_of_value(blobs) + cost_of_value(0) +
           entry->blob_count * cost_of_value(0);
}

uint64_t store_cost_of_frame(size_t size) {
    return cost_of_value(size);
}

uint64_t store_capacity(const struct store *store) {
    return lru_capacity(&store->folder);
}

/* An entry has three keys that are digests: E, U and R. */
uint64_t store_cost_of_rewriting(size_t value_count) {
    return 3ULL * value_count * (uint64_t)getpagesize();
}

struct adding {
    const struct folder *folder;
    const struct stored_entry *entries;
    const struct frame *frames;
    size_t count;
    uint64_t size;
    bool *is_there;     /* For each entry. */
    struct table whole; /* By digest: the blobs that the store has. */
};

/* A command can wait for the lock longer than a compile. */
static bool write_patiently(struct store *store, db_body *body, struct adding *adding,
                            struct bypass *bypass) {
    const struct write write = {adding->size, body, adding,
                                .rewritten = store_cost_of_rewriting(adding->count)};
    uint64_t deadline = clock_steady_ms() + PATIENCE_MS;
    for (;; clock_sleep_us(PAUSE_US)) {
        struct bypass failure = {0};
        if (write_within_limit(store, &write, &failure))
            return true;
        if (failure.reason != REASON_STORE_LOCKED || clock_steady_ms() >= deadline)
            return refuse(bypass, failure.reason ? failure.reason : REASON_STORE_FAILED,
                          failure.subject);
    }
}

static bool has_entry(struct db *db, struct arena *arena, const struct stored_entry *entry) {
    struct key prefix = entry_key('E', &(struct entry_id){entry->key, 0});
    struct db_item item = {0};
    struct header header;
    prefix.size = VARIANT_PREFIX_SIZE;
    for (enum db_found found; (found = db_next(db, KEY_BYTES(prefix), item.key, &item));) {
        if (found != DB_SOUND || !header_decode(arena, item.value, &header) ||
            header.number != entry->identity)
            continue;
        bool is_same = header.content.size == entry->content.size &&
                       !memcmp(header.content.data, entry->content.data, entry->content.size);
        return is_same || !imported_unmark(&header.content);
    }
    return false;
}

static bool survey(struct db *db, void *context) {
    struct adding *adding = context;
    struct arena *arena = adding->folder->arena;
    for (size_t i = 0; i < adding->count; i++) {
        const struct stored_entry *entry = &adding->entries[i];
        adding->is_there[i] = has_entry(db, arena, entry);
        for (const struct blob *blob = entry->blobs; blob < entry->blobs + entry->blob_count;
             blob++) {
            struct key key = chunk_key(blob->digest, 0);
            struct bytes first;
            if (!table_get(&adding->whole, VARIABLE_BYTES(blob->digest)) &&
                db_get(db, KEY_BYTES(key), &first) == DB_SOUND && first.size)
                table_put(arena, &adding->whole, VARIABLE_BYTES(blob->digest), arena);
        }
    }
    return true;
}

/* Room is made afterwards, so that no blob goes which a new entry refers to. */
static bool write_entries(struct db *db, void *context) {
    const struct adding *adding = context;
    struct lru lru = lru_open(db, adding->folder);
    lru_apply_hits(&lru, false);
    for (size_t i = 0; i < adding->count; i++) {
        const struct stored_entry *entry = &adding->entries[i];
        if (!adding->is_there[i])
            put_entry(
                &lru, entry->key,
                &(struct header){entry->identity, entry->blobs, entry->blob_count, entry->content},
                entry->used_ms);
    }
    lru_make_room(&lru, 0, SIZE_MAX);
    lru_close(&lru);
    return true;
}

static int by_key(const void *left, const void *right) {
    struct key a = references_key(((const struct blob *)left)->digest),
               b = references_key(((const struct blob *)right)->digest);
    return memcmp(a.data, b.data, a.size);
}

bool store_add_entries(struct store *store, const struct stored_entry *entries, size_t count,
                       struct addition *addition, struct bypass *bypass) {
    struct arena *arena = store->folder.arena;
    struct adding adding = {&store->folder, entries, .count = count,
                            .is_there = ARENA_NEW(arena, bool, count)};
    *addition = (struct addition){0};
    /* If the store is damaged, the write starts a new one. */
    if (!db_read(&store->folder, survey, &adding, &(struct bypass){0})) {
        memset(adding.is_there, 0, count * sizeof *adding.is_there);
        adding.whole = (struct table){0};
    }
    for (size_t i = 0; i < count; i++) {
        addition->added += !adding.is_there[i];
        adding.size += adding.is_there[i] ? 0 : store_cost_of_entry(&entries[i]);
        for (size_t k = 0; k < entries[i].blob_count; k++) {
            struct blob blob = entries[i].blobs[k];
            if (table_get(&adding.whole, VARIABLE_BYTES(blob.digest)))
                continue;
            table_put(arena, &adding.whole, VARIABLE_BYTES(blob.digest), arena);
            *ARENA_PUSH(arena, addition->lacking, addition->lacking_count) = blob;
        }
    }
    if (addition->lacking_count)
        qsort(addition->lacking, addition->lacking_count, sizeof *addition->lacking, by_key);
    return !addition->added || write_patiently(store, write_entries, &adding, bypass);
}

static bool write_frames(struct db *db, void *context) {
    const struct adding *adding = context;
    struct lru lru = lru_open(db, adding->folder);
    lru_make_room(&lru, adding->size, SIZE_MAX);
    for (const struct frame *frame = adding->frames; frame < adding->frames + adding->count;
         frame++) {
        struct key references = references_key(frame->blob.digest),
                   key = chunk_key(frame->blob.digest, frame->index);
        /* Its entry may have been evicted since, and then nothing would ever remove it. */
        if (db_get(db, KEY_BYTES(references), &(struct bytes){0}) == DB_SOUND)
            db_put(db, KEY_BYTES(key), frame->data);
    }
    lru_close(&lru);
    return true;
}

bool store_add_frames(struct store *store, const struct frame *frames, size_t count,
                      struct bypass *bypass) {
    struct adding adding = {&store->folder, .frames = frames, .count = count};
    for (size_t i = 0; i < count; i++)
        adding.size += store_cost_of_frame(frames[i].data.size);
    return !count || write_patiently(store, write_frames, &adding, bypass);
}
