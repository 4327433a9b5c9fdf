/* Reading: all that a hit needs. */
#include "cache/store/store.h"

#include "cache/store/lru.h"
#include "cache/util/files.h"

#include <zstd.h>

void store_init(struct store *store, struct folder folder) {
    *store = (struct store){.folder = folder};
    store->memo = memo_in(&store->folder);
}

void store_release(struct store *store) {
    memo_release(&store->memo);
    ZSTD_freeDCtx(store->decompressor);
    store->decompressor = NULL;
}

struct folder store_former(const struct store *store) {
    struct folder former =
        folder_at(store->folder.arena, store->former_dir ? store->former_dir : "", 0);
    former.read_only = true;
    return former;
}

static bool read_former(const struct store *store, db_body *body, void *context) {
    struct folder former = store_former(store);
    return !former.path || db_read(&former, body, context, &(struct bypass){0});
}

struct search {
    struct store *store;
    const struct store_key *key;
    bool other_variants;
    entry_visitor *visit;
    void *context;
    bool is_over;
};

static bool visit_entries(struct db *db, void *context) {
    enum { MOST_VISITS = 64 };
    struct search *search = context;
    struct key prefix = entry_key('E', &(struct entry_id){*search->key, 0});
    prefix.size = search->other_variants ? FAMILY_PREFIX_SIZE : VARIANT_PREFIX_SIZE;
    struct db_item item = {0};
    struct entry_id id;
    struct header header;
    search->store->reading = db;
    for (int visits = 0; visits < MOST_VISITS; visits++) {
        enum db_found found = db_next(db, KEY_BYTES(prefix), item.key, &item);
        if (found == DB_ABSENT)
            break;
        if (found == DB_SOUND && entry_key_parse(item.key, &id) &&
            search->other_variants == (id.key.variant != search->key->variant) &&
            header_decode(search->store->folder.arena, item.value, &header) &&
            (search->is_over = search->visit(&id, header.content, search->context)))
            break;
    }
    return true;
}

bool store_find(struct store *store, const struct store_key *key, bool other_variants,
                entry_visitor *visit, void *context, struct bypass *bypass) {
    struct search search = {store, key, other_variants, visit, context, false};
    bool done = db_read(&store->folder, visit_entries, &search, bypass);
    /* A fault there matters only if it may have spoiled what was found. */
    if (done && !search.is_over)
        done = read_former(store, visit_entries, &search) || !search.is_over;
    store->reading = NULL;
    return done;
}

struct span {
    struct store *store;
    struct blob blob;
    uint64_t next, end; /* Chunks. */
    char *into;
};

static bool load_span(struct db *db, void *context) {
    struct span *span = context;
    struct store *store = span->store;
    if (!store->decompressor && !(store->decompressor = ZSTD_createDCtx()))
        return false;
    for (; span->next < span->end; span->next++) {
        struct key key = chunk_key(span->blob.digest, span->next);
        size_t size = chunk_size(span->blob, span->next);
        struct bytes frame;
        if (db_get(db, KEY_BYTES(key), &frame) != DB_SOUND ||
            ZSTD_decompressDCtx(store->decompressor, span->into, size, frame.data, frame.size) !=
                size)
            return false;
        span->into += size;
    }
    return true;
}

static bool load(struct span *span) {
    struct bypass ignored = {0};
    if (span->store->reading)
        load_span(span->store->reading, span);
    else if (span->next < span->end)
        db_read(&span->store->folder, load_span, span, &ignored);
    if (!span->store->reading && span->next < span->end)
        read_former(span->store, load_span, span);
    return span->next == span->end;
}

bool store_load_blob(struct store *store, struct blob blob, char *into) {
    arena_prefault(into, blob.size);
    return load(&(struct span){store, blob, 0, chunk_count(blob), into});
}

/* A reader without the lock copies what it reads, which must not add up over a large blob. */
static bool load_and_forget(struct span *span) {
    struct store *store = span->store;
    struct arena *lasting = store->folder.arena,
                 passing = {.on_exhaustion = lasting->on_exhaustion};
    store->folder.arena = &passing;
    bool done = load(span);
    store->folder.arena = lasting;
    arena_release(&passing);
    return done;
}

bool store_copy_blob(struct store *store, struct blob blob, int fd) {
    enum { CHUNKS_AT_ONCE = 8 };
    char *batch = arena_alloc(store->folder.arena, (size_t)CHUNKS_AT_ONCE * CHUNK_SIZE);
    struct span span = {.store = store, .blob = blob};
    scratch_expect(store->folder.arena, fd, blob.size, store->folder.path);
    for (uint64_t count = chunk_count(blob); span.end < count;) {
        span.end = span.end + CHUNKS_AT_ONCE < count ? span.end + CHUNKS_AT_ONCE : count;
        span.into = batch;
        if (!load_and_forget(&span) || !write_all(fd, batch, (size_t)(span.into - batch)))
            return false;
    }
    return true;
}

static bool apply_rotated_journal(struct db *db, void *context) {
    struct lru lru = lru_open(db, context);
    lru_apply_hits(&lru, true);
    lru_close(&lru);
    return true;
}

void store_record(struct store *store, const struct record *record) {
    bool full;
    struct bypass ignored = {0};
    if (journal_append(&store->folder, record, &full) && full && journal_rotate(&store->folder) &&
        !store->folder.read_only)
        db_write(&store->memo, 0, apply_rotated_journal, &store->folder, (struct db_result){0},
                 &ignored);
}
