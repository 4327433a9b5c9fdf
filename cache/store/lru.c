#include "cache/store/lru.h"

static const struct bytes nothing = {"", 0}, meta_key = {"M", 1};

struct lru lru_open(struct db *db, const struct folder *folder) {
    struct bytes value = {0};
    /* Ticks must never repeat. */
    if (db_get(db, meta_key, &value) == DB_DAMAGED)
        db_mark_damaged(db);
    struct reader reader = reader_of(value);
    struct meta meta = {.tick = get_number(&reader)};
    meta.journal_offset = get_number(&reader);
    return (struct lru){db, folder, meta};
}

void lru_close(struct lru *lru) {
    struct buffer value = {.arena = lru->folder->arena};
    put_number(&value, lru->meta.tick);
    put_number(&value, lru->meta.journal_offset);
    db_put(lru->db, meta_key, buffer_bytes(&value));
}

static void count_reference(struct lru *lru, struct blob blob, int change) {
    struct key key = references_key(blob.digest);
    struct bytes value;
    char count[sizeof(uint64_t)];
    bool known = db_get(lru->db, KEY_BYTES(key), &value) == DB_SOUND && value.size == sizeof count;
    int64_t references = (known ? (int64_t)word_load(value.data) : 0) + change;
    if (references > 0) {
        word_store(count, (uint64_t)references);
        db_put(lru->db, KEY_BYTES(key), (struct bytes){count, sizeof count});
        return;
    }
    db_delete(lru->db, KEY_BYTES(key));
    for (uint64_t index = 0; index < chunk_count(blob); index++) {
        key = chunk_key(blob.digest, index);
        db_delete(lru->db, KEY_BYTES(key));
    }
}

static bool load(struct lru *lru, char kind, const struct entry_id *id, struct header *header) {
    struct key key = entry_key(kind, id);
    struct bytes value;
    return db_get(lru->db, KEY_BYTES(key), &value) == DB_SOUND &&
           header_decode(lru->folder->arena, value, header);
}

static void mark_used(struct lru *lru, const struct entry_id *id, struct header use,
                      uint64_t time_ms) {
    struct buffer time = {.arena = lru->folder->arena};
    put_number(&time, time_ms);
    use.number = ++lru->meta.tick;
    use.content = buffer_bytes(&time);
    struct key key = entry_key('U', id), tick = tick_key(use.number);
    db_put(lru->db, KEY_BYTES(key), header_encode(lru->folder->arena, &use));
    db_put(lru->db, KEY_BYTES(tick), KEY_BYTES(key));
}

static void forget_tick(struct lru *lru, uint64_t tick) {
    struct key key = tick_key(tick);
    db_delete(lru->db, KEY_BYTES(key));
}

struct entry_id lru_add(struct lru *lru, struct store_key key, const struct header *entry,
                        uint64_t used_ms) {
    struct entry_id id = {key, lru->meta.tick + 1};
    struct key name = entry_key('E', &id);
    db_put(lru->db, KEY_BYTES(name), header_encode(lru->folder->arena, entry));
    mark_used(lru, &id, *entry, used_ms);
    for (size_t i = 0; i < entry->blob_count; i++)
        count_reference(lru, entry->blobs[i], 1);
    return id;
}

void lru_remove(struct lru *lru, const struct entry_id *id) {
    struct header header = {0};
    if (load(lru, 'U', id, &header))
        forget_tick(lru, header.number);
    else if (!load(lru, 'E', id, &header))
        header.blob_count = 0;
    for (size_t i = 0; i < header.blob_count; i++)
        count_reference(lru, header.blobs[i], -1);
    for (const char *kind = "EU"; *kind; kind++) {
        struct key key = entry_key(*kind, id);
        db_delete(lru->db, KEY_BYTES(key));
    }
}

uint64_t lru_tick(struct lru *lru, const struct entry_id *id) {
    struct header use;
    return load(lru, 'U', id, &use) ? use.number : 0;
}

/* A miss is replayed too, so that uses keep their true order. */
static void apply_use(const struct record *record, void *context) {
    struct lru *lru = context;
    struct header use;
    if (record->entry.serial && load(lru, 'U', &record->entry, &use)) {
        forget_tick(lru, use.number);
        mark_used(lru, &record->entry, use, record->time_ms);
    }
}

void lru_apply_hits(struct lru *lru, bool rotated) {
    uint64_t end = journal_scan(lru->folder, rotated, lru->meta.journal_offset, apply_use, lru);
    lru->meta.journal_offset = rotated ? 0 : end;
}

uint64_t lru_capacity(const struct folder *folder) {
    return folder->max_size / 8 * 7;
}

size_t lru_shrink(struct lru *lru, uint64_t size, size_t most, const struct entry_id *spared) {
    size_t evicted = 0;
    for (; evicted < most && db_used(lru->db) > size; evicted++) {
        if (!evicted)
            lru_apply_hits(lru, false);
        struct db_item oldest;
        struct entry_id id;
        enum db_found found = db_next(lru->db, bytes_of("L"), nothing, &oldest);
        if (found == DB_ABSENT)
            break;
        struct key tick = key_copy(oldest.key);
        bool is_sound = found == DB_SOUND && entry_key_parse(oldest.value, &id);
        if (is_sound && spared && id.serial == spared->serial)
            break;
        if (is_sound)
            lru_remove(lru, &id);
        db_delete(lru->db, KEY_BYTES(tick));
    }
    return evicted;
}

size_t lru_make_room(struct lru *lru, uint64_t wanted, size_t most) {
    uint64_t capacity = lru_capacity(lru->folder);
    return lru_shrink(lru, capacity > wanted ? capacity - wanted : 0, most, NULL);
}
