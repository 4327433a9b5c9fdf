#include "cache/store/upkeep.h"

#include "cache/store/ledger.h"
#include "cache/util/files.h"

#include <errno.h>
#include <unistd.h>

enum { BATCH = 256, CLEAR_WAIT_MS = 2000 };

static bool measure(struct db *db, void *size) {
    *(uint64_t *)size = db_used(db);
    return true;
}

uint64_t store_size(struct store *store) {
    uint64_t size = 0;
    struct refusal ignored = {0};
    return db_read(&store->folder, measure, &size, &ignored) ? size : 0;
}

/* One batch of a check of the whole store. */
struct audit {
    struct store *store;
    struct key position;
    bool finished;
    struct key damaged[BATCH];
    size_t damaged_count;
    struct entry {
        struct key key;
        struct header header;
    } entries[BATCH];
    size_t entry_count;
};

static bool audit_records(struct db *db, void *context) {
    struct audit *audit = context;
    struct db_item item;
    audit->finished = false;
    for (int i = 0; i < BATCH; i++) {
        enum db_found found = db_next(db, bytes_of(""), KEY_BYTES(audit->position), &item);
        if ((audit->finished = found == DB_ABSENT))
            break;
        if (!item.key.size || item.key.size > ENTRY_KEY_SIZE)
            db_condemn(db);
        audit->position = key_copy(item.key);
        struct entry *entry = &audit->entries[audit->entry_count];
        bool is_entry = audit->position.data[0] == 'E';
        if (found == DB_DAMAGED ||
            (is_entry && !header_decode(audit->store->folder.arena, item.value, &entry->header))) {
            audit->damaged[audit->damaged_count++] = audit->position;
        } else if (is_entry) {
            entry->key = audit->position;
            audit->entry_count++;
        }
    }
    return true;
}

static void audit_blobs(struct audit *audit, const struct entry *entry, struct verdict *verdict) {
    verdict->entries++;
    for (size_t i = 0; i < entry->header.blob_count; i++) {
        struct blob blob = entry->header.blobs[i];
        struct digest digest;
        int fd = create_scratch(audit->store->folder.arena);
        bool whole = fd >= 0 && store_copy_blob(audit->store, blob, fd) && digest_file(fd, &digest);
        close_fd(&fd);
        if (!whole)
            verdict->unfinished++;
        else if (!digest_equal(digest, blob.digest))
            audit->damaged[audit->damaged_count++] = entry->key;
        else
            continue;
        return;
    }
}

static bool remove_damaged(struct db *db, void *context) {
    const struct audit *audit = context;
    struct ledger ledger = ledger_open(db, &audit->store->folder);
    for (const struct key *key = audit->damaged; key < audit->damaged + audit->damaged_count;
         key++) {
        struct entry_id id;
        /* Without its place in the order of use, an entry could never be evicted. */
        if (key->data[0] == 'L')
            db_condemn(db);
        if (entry_key_parse(KEY_BYTES(*key), &id))
            ledger_remove(&ledger, &id);
        db_delete(db, KEY_BYTES(*key));
    }
    ledger_close(&ledger);
    return true;
}

static bool audit_batch(struct audit *audit, struct verdict *verdict, struct refusal *refusal) {
    struct store *store = audit->store;
    audit->finished = true;
    audit->damaged_count = audit->entry_count = 0;
    if (!db_read(&store->folder, audit_records, audit, refusal))
        return false;
    struct arena *batch_arena = store->folder.arena;
    for (size_t i = 0; i < audit->entry_count; i++) {
        struct arena arena = {.on_exhaustion = batch_arena->on_exhaustion};
        store->folder.arena = &arena;
        audit_blobs(audit, &audit->entries[i], verdict);
        store->folder.arena = batch_arena;
        arena_release(&arena);
    }
    verdict->damaged += audit->damaged_count;
    return !audit->damaged_count ||
           db_write(&store->memo, 0, remove_damaged, audit, (struct db_result){0}, refusal);
}

bool store_verify(struct store *store, struct verdict *verdict, struct refusal *refusal) {
    struct arena *lasting = store->folder.arena;
    struct audit *audit = ARENA_NEW(lasting, struct audit, 1);
    bool done = true;
    audit->store = store;
    *verdict = (struct verdict){0};
    while (done && !audit->finished) {
        struct arena arena = {.on_exhaustion = lasting->on_exhaustion};
        store->folder.arena = &arena;
        done = audit_batch(audit, verdict, refusal);
        store->folder.arena = lasting;
        if (refusal->subject)
            refusal->subject = arena_string(lasting, refusal->subject);
        arena_release(&arena);
    }
    verdict->discarded = refusal->reason == REASON_STORE_DAMAGED;
    return done || verdict->discarded;
}

struct trimming {
    const struct folder *folder;
    size_t evicted;
};

static bool trim_batch(struct db *db, void *context) {
    struct trimming *trimming = context;
    struct ledger ledger = ledger_open(db, trimming->folder);
    trimming->evicted = ledger_make_room(&ledger, 0, BATCH);
    ledger_close(&ledger);
    return true;
}

bool store_trim(struct store *store, uint64_t *evicted, struct refusal *refusal) {
    struct stat file;
    const char *path = folder_file(&store->folder, DB_FILE);
    *evicted = 0;
    if (stat(path, &file) != 0)
        return true;
    for (struct trimming batch = {&store->folder, BATCH}; batch.evicted == BATCH;) {
        if (!db_write(&store->memo, 0, trim_batch, &batch,
                      (struct db_result){&batch.evicted, sizeof batch.evicted}, refusal))
            return false;
        *evicted += batch.evicted;
    }
    bool oversized = stat(path, &file) == 0 && (uint64_t)file.st_size > store->folder.max_size;
    return !(oversized || (uint64_t)file.st_size / 2 > store_size(store)) ||
           db_compact(&store->folder, refusal);
}

bool store_clear(struct store *store, struct refusal *refusal) {
    /* Whoever holds the lock keeps the old file open and does no harm, so the wait is a courtesy.
     */
    int lock = folder_lock(&store->folder, DB_LOCK, true, CLEAR_WAIT_MS);
    const char *path = folder_file(&store->folder, DB_FILE);
    bool done = unlink(path) == 0 || errno == ENOENT ||
                refuse(refusal, REASON_NO_FOLDER,
                       arena_format(store->folder.arena, "%s: %s", path, strerror(errno)));
    close_fd(&lock);
    return done;
}
