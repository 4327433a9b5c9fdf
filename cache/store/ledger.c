#include "cache/store/ledger.h"

static const struct bytes nothing = {"", 0};

struct ledger ledger_open(struct db *db, const struct folder *folder) {
    return (struct ledger){db, folder, meta_load(db)};
}

void ledger_close(struct ledger *ledger) {
    meta_save(ledger->db, ledger->folder->arena, ledger->meta);
}

static void count_reference(struct ledger *ledger, struct blob blob, int change) {
    struct key key = references_key(blob.digest);
    struct bytes value;
    char count[sizeof(uint64_t)];
    bool known =
        db_get(ledger->db, KEY_BYTES(key), &value) == DB_SOUND && value.size == sizeof count;
    int64_t references = (known ? (int64_t)word_load(value.data) : 0) + change;
    if (references > 0) {
        word_store(count, (uint64_t)references);
        db_put(ledger->db, KEY_BYTES(key), (struct bytes){count, sizeof count});
        return;
    }
    db_delete(ledger->db, KEY_BYTES(key));
    for (uint64_t index = 0; index < chunk_count(blob); index++) {
        key = chunk_key(blob.digest, index);
        db_delete(ledger->db, KEY_BYTES(key));
    }
}

static bool load(struct ledger *ledger, char kind, const struct entry_id *id,
                 struct header *header) {
    struct key key = entry_key(kind, id);
    struct bytes value;
    return db_get(ledger->db, KEY_BYTES(key), &value) == DB_SOUND &&
           header_decode(ledger->folder->arena, value, header);
}

static void mark_used(struct ledger *ledger, const struct entry_id *id, struct header use) {
    use.number = ++ledger->meta.tick;
    use.content = nothing;
    struct key key = entry_key('U', id), tick = tick_key(use.number);
    db_put(ledger->db, KEY_BYTES(key), header_encode(ledger->folder->arena, &use));
    db_put(ledger->db, KEY_BYTES(tick), KEY_BYTES(key));
}

static void forget_tick(struct ledger *ledger, uint64_t tick) {
    struct key key = tick_key(tick);
    db_delete(ledger->db, KEY_BYTES(key));
}

struct entry_id ledger_add(struct ledger *ledger, struct store_key key,
                           const struct header *entry) {
    struct entry_id id = {key, ledger->meta.tick + 1};
    struct key name = entry_key('E', &id);
    db_put(ledger->db, KEY_BYTES(name), header_encode(ledger->folder->arena, entry));
    mark_used(ledger, &id, *entry);
    for (size_t i = 0; i < entry->blob_count; i++)
        count_reference(ledger, entry->blobs[i], 1);
    return id;
}

void ledger_remove(struct ledger *ledger, const struct entry_id *id) {
    struct header header = {0};
    if (load(ledger, 'U', id, &header))
        forget_tick(ledger, header.number);
    else if (!load(ledger, 'E', id, &header))
        header.blob_count = 0;
    for (size_t i = 0; i < header.blob_count; i++)
        count_reference(ledger, header.blobs[i], -1);
    for (const char *kind = "EU"; *kind; kind++) {
        struct key key = entry_key(*kind, id);
        db_delete(ledger->db, KEY_BYTES(key));
    }
}

uint64_t ledger_tick(struct ledger *ledger, const struct entry_id *id) {
    struct header use;
    return load(ledger, 'U', id, &use) ? use.number : 0;
}

/* A miss is replayed too, so that uses keep their true order. */
static void apply_use(const struct record *record, void *context) {
    struct ledger *ledger = context;
    struct header use;
    if (record->entry.serial && load(ledger, 'U', &record->entry, &use)) {
        forget_tick(ledger, use.number);
        mark_used(ledger, &record->entry, use);
    }
}

void ledger_apply_hits(struct ledger *ledger, bool rotated) {
    uint64_t end =
        journal_scan(ledger->folder, rotated, ledger->meta.journal_offset, apply_use, ledger);
    ledger->meta.journal_offset = rotated ? 0 : end;
}

uint64_t ledger_capacity(const struct folder *folder) {
    return folder->max_size / 8 * 7;
}

size_t ledger_shrink(struct ledger *ledger, uint64_t size, size_t most,
                     const struct entry_id *spared) {
    size_t evicted = 0;
    for (; evicted < most && db_used(ledger->db) > size; evicted++) {
        if (!evicted)
            ledger_apply_hits(ledger, false);
        struct db_item oldest;
        struct entry_id id;
        enum db_found found = db_next(ledger->db, bytes_of("L"), nothing, &oldest);
        if (found == DB_ABSENT)
            break;
        struct key tick = key_copy(oldest.key);
        bool is_sound = found == DB_SOUND && entry_key_parse(oldest.value, &id);
        if (is_sound && spared && id.serial == spared->serial)
            break;
        if (is_sound)
            ledger_remove(ledger, &id);
        db_delete(ledger->db, KEY_BYTES(tick));
    }
    return evicted;
}

size_t ledger_make_room(struct ledger *ledger, uint64_t wanted, size_t most) {
    uint64_t capacity = ledger_capacity(ledger->folder);
    return ledger_shrink(ledger, capacity > wanted ? capacity - wanted : 0, most, NULL);
}
