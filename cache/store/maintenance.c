#include "cache/store/maintenance.h"

#include "cache/store/lru.h"
#include "cache/util/clock.h"
#include "cache/util/files.h"
#include "cache/util/progress.h"

#include <errno.h>
#include <unistd.h>

enum { BATCH = 256, COUNTING_BATCH = 4096, LOCK_WAIT_MS = 2000 };

static bool measure(struct db *db, void *size) {
    *(uint64_t *)size = db_used(db);
    return true;
}

/* For a look that leaves damage in place, for whoever will report it. */
static struct folder untouched(const struct store *store) {
    struct folder folder = store->folder;
    folder.read_only = true;
    return folder;
}

bool store_size(const struct store *store, uint64_t *size) {
    struct folder folder = untouched(store);
    *size = 0;
    if (db_read(&folder, measure, size, &(struct bypass){0}))
        return true;
    *size = 0;
    return false;
}

struct census {
    struct key position;
    uint64_t entries;
    bool finished;
};

static bool count_batch(struct db *db, void *context) {
    struct census *census = context;
    struct db_item item;
    for (int i = 0; i < COUNTING_BATCH; i++) {
        if (db_next(db, bytes_of("L"), KEY_BYTES(census->position), &item) == DB_ABSENT ||
            item.key.size > ENTRY_KEY_SIZE)
            return true;
        census->position = key_copy(item.key);
        census->entries++;
    }
    census->finished = false;
    return true;
}

static uint64_t count_entries(const struct store *store) {
    struct folder folder = untouched(store);
    struct census census = {0};
    struct bypass ignored = {0};
    do
        census.finished = true;
    while (db_read(&folder, count_batch, &census, &ignored) && !census.finished);
    return census.entries;
}

/* A check of the whole store, and its current batch. */
struct audit {
    struct store *store;
    uint64_t deadline_ms; /* 0 for none. */
    struct progress of_chunks, of_entries;
    uint64_t chunks, expected_entries;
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
        audit->chunks += audit->position.data[0] == 'B';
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
    struct lru lru = lru_open(db, &audit->store->folder);
    for (const struct key *key = audit->damaged; key < audit->damaged + audit->damaged_count;
         key++) {
        struct entry_id id;
        /* Without its place in the order of use, an entry could never be evicted. */
        if (key->data[0] == 'L')
            db_condemn(db);
        if (entry_key_parse(KEY_BYTES(*key), &id))
            lru_remove(&lru, &id);
        db_delete(db, KEY_BYTES(*key));
    }
    lru_close(&lru);
    return true;
}

/* Chunks sort before entries, so one line follows the other. */
static void show_audit(struct audit *audit, const struct verdict *verdict) {
    if (audit->deadline_ms)
        return;
    if (verdict->entries) {
        progress_end(&audit->of_chunks);
        progress_show(&audit->of_entries, verdict->entries, audit->expected_entries);
    } else {
        progress_show(&audit->of_chunks, audit->chunks, 0);
    }
}

static bool is_overdue(const struct audit *audit) {
    return audit->deadline_ms && clock_steady_ms() >= audit->deadline_ms;
}

static bool audit_batch(struct audit *audit, struct verdict *verdict, struct bypass *bypass) {
    struct store *store = audit->store;
    audit->finished = true;
    audit->damaged_count = audit->entry_count = 0;
    if (!db_read(&store->folder, audit_records, audit, bypass))
        return false;
    struct arena *batch_arena = store->folder.arena;
    show_audit(audit, verdict);
    for (size_t i = 0; i < audit->entry_count && !(verdict->partial = is_overdue(audit)); i++) {
        struct arena arena = {.on_exhaustion = batch_arena->on_exhaustion};
        store->folder.arena = &arena;
        audit_blobs(audit, &audit->entries[i], verdict);
        store->folder.arena = batch_arena;
        arena_release(&arena);
        show_audit(audit, verdict);
    }
    verdict->damaged += audit->damaged_count;
    return !audit->damaged_count || store->folder.read_only ||
           db_write(&store->memo, 0, remove_damaged, audit, (struct db_result){0}, bypass);
}

static bool run_audit(struct audit *audit, struct verdict *verdict, struct bypass *bypass) {
    struct store *store = audit->store;
    struct arena *lasting = store->folder.arena;
    bool done = true;
    *verdict = (struct verdict){0};
    while (done && !audit->finished && !(verdict->partial = is_overdue(audit))) {
        struct arena arena = {.on_exhaustion = lasting->on_exhaustion};
        store->folder.arena = &arena;
        done = audit_batch(audit, verdict, bypass);
        store->folder.arena = lasting;
        if (bypass->subject)
            bypass->subject = arena_string(lasting, bypass->subject);
        arena_release(&arena);
    }
    verdict->discarded = bypass->reason == REASON_STORE_DAMAGED;
    return done || verdict->discarded;
}

bool store_verify(struct store *store, struct verdict *verdict, struct bypass *bypass) {
    struct audit *audit = ARENA_NEW(store->folder.arena, struct audit, 1);
    audit->store = store;
    audit->of_chunks.label = "Checking chunks";
    audit->of_entries.label = "Checking entries";
    audit->expected_entries = isatty(STDERR_FILENO) ? count_entries(store) : 0;
    bool done = run_audit(audit, verdict, bypass);
    progress_end(&audit->of_chunks);
    progress_end(&audit->of_entries);
    return done;
}

bool store_inspect(const struct store *store, unsigned limit_ms, struct verdict *verdict,
                   struct bypass *bypass) {
    struct audit *audit = ARENA_NEW(store->folder.arena, struct audit, 1);
    struct store copy;
    store_init(&copy, untouched(store));
    audit->store = &copy;
    audit->deadline_ms = clock_steady_ms() + limit_ms;
    bool done = run_audit(audit, verdict, bypass);
    store_release(&copy);
    return done;
}

bool store_try_lock(const struct store *store, const char **path) {
    *path = folder_file(&store->folder, DB_LOCK);
    if (access(*path, F_OK) != 0)
        return true;
    int lock = folder_lock(&store->folder, DB_LOCK, true, LOCK_WAIT_MS);
    bool taken = lock >= 0;
    close_fd(&lock);
    return taken;
}

struct trimming {
    const struct folder *folder;
    size_t evicted;
};

static bool trim_batch(struct db *db, void *context) {
    struct trimming *trimming = context;
    struct lru lru = lru_open(db, trimming->folder);
    trimming->evicted = lru_make_room(&lru, 0, BATCH);
    lru_close(&lru);
    return true;
}

static uint64_t excess_kib(const struct store *store) {
    uint64_t size, capacity = lru_capacity(&store->folder);
    return store_size(store, &size) && size > capacity ? (size - capacity) >> 10 : 0;
}

static bool evict_excess(struct store *store, uint64_t *evicted, struct bypass *bypass) {
    struct progress progress = {.label = "Evicting, in KiB"};
    uint64_t total = excess_kib(store);
    bool done = true;
    for (struct trimming batch = {&store->folder, BATCH}; done && batch.evicted == BATCH;) {
        uint64_t left = excess_kib(store);
        progress_show(&progress, left < total ? total - left : 0, total);
        done = db_write(&store->memo, 0, trim_batch, &batch,
                        (struct db_result){&batch.evicted, sizeof batch.evicted}, bypass);
        *evicted += done ? batch.evicted : 0;
    }
    progress_end(&progress);
    return done;
}

bool store_trim(struct store *store, uint64_t *evicted, struct bypass *bypass) {
    struct stat file;
    const char *path = folder_file(&store->folder, DB_FILE);
    *evicted = 0;
    journal_trim_history(&store->folder);
    memo_trim(&store->folder);
    if (stat(path, &file) != 0)
        return true;
    uint64_t size;
    /* A write would replace a damaged file without a word. */
    if (!db_read(&store->folder, measure, &size, bypass) || !evict_excess(store, evicted, bypass))
        return false;
    store_size(store, &size);
    if (stat(path, &file) != 0 ||
        ((uint64_t)file.st_size <= store->folder.max_size && (uint64_t)file.st_size / 2 <= size))
        return true;
    return db_compact(&store->folder, bypass);
}

bool store_clear(struct store *store, struct bypass *bypass) {
    /* Whoever holds the lock keeps the old file open and does no harm, so the wait is a courtesy.
     */
    int lock = folder_lock(&store->folder, DB_LOCK, true, LOCK_WAIT_MS);
    const char *path = folder_file(&store->folder, DB_FILE);
    bool done = unlink(path) == 0 || errno == ENOENT ||
                refuse(bypass, REASON_NO_FOLDER,
                       arena_format(store->folder.arena, "%s: %s", path, strerror(errno)));
    close_fd(&lock);
    return done;
}
