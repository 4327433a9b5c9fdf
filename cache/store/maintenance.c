#include "cache/store/maintenance.h"

#include "cache/store/clones.h"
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
static struct folder as_read_only(const struct store *store) {
    struct folder folder = store->folder;
    folder.read_only = true;
    return folder;
}

bool store_size(const struct store *store, uint64_t *size) {
    struct folder folder = as_read_only(store);
    *size = 0;
    if (db_read(&folder, measure, size, &(struct bypass){0}))
        return true;
    *size = 0;
    return false;
}

struct entry_count {
    struct key position;
    uint64_t entries;
    bool finished;
};

static bool count_batch(struct db *db, void *context) {
    struct entry_count *count = context;
    struct db_item item;
    for (int i = 0; i < COUNTING_BATCH; i++) {
        if (db_next(db, bytes_of("L"), KEY_BYTES(count->position), &item) == DB_ABSENT ||
            item.key.size > ENTRY_KEY_SIZE)
            return true;
        count->position = key_copy(item.key);
        count->entries++;
    }
    count->finished = false;
    return true;
}

static uint64_t count_entries(const struct store *store) {
    struct folder folder = as_read_only(store);
    struct entry_count count = {0};
    struct bypass ignored = {0};
    do
        count.finished = true;
    while (db_read(&folder, count_batch, &count, &ignored) && !count.finished);
    return count.entries;
}

/* A check of the whole store, and its current batch. */
struct verifier {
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

static bool verify_records(struct db *db, void *context) {
    struct verifier *verifier = context;
    struct db_item item;
    verifier->finished = false;
    for (int i = 0; i < BATCH; i++) {
        enum db_found found = db_next(db, bytes_of(""), KEY_BYTES(verifier->position), &item);
        if ((verifier->finished = found == DB_ABSENT))
            break;
        if (!item.key.size || item.key.size > ENTRY_KEY_SIZE)
            db_mark_damaged(db);
        verifier->position = key_copy(item.key);
        verifier->chunks += verifier->position.data[0] == 'B';
        struct entry *entry = &verifier->entries[verifier->entry_count];
        bool is_entry = verifier->position.data[0] == 'E';
        if (found == DB_DAMAGED || (is_entry && !header_decode(verifier->store->folder.arena,
                                                               item.value, &entry->header))) {
            verifier->damaged[verifier->damaged_count++] = verifier->position;
        } else if (is_entry) {
            entry->key = verifier->position;
            verifier->entry_count++;
        }
    }
    return true;
}

static void verify_blobs(struct verifier *verifier, const struct entry *entry,
                         struct verify_counts *counts) {
    counts->entries++;
    for (size_t i = 0; i < entry->header.blob_count; i++) {
        struct blob blob = entry->header.blobs[i];
        struct digest digest;
        int fd = create_scratch(verifier->store->folder.arena);
        bool whole =
            fd >= 0 && store_copy_blob(verifier->store, blob, fd) && digest_file(fd, &digest);
        close_fd(&fd);
        if (!whole)
            counts->unfinished++;
        else if (!digest_equal(digest, blob.digest))
            verifier->damaged[verifier->damaged_count++] = entry->key;
        else
            continue;
        return;
    }
}

static bool remove_damaged(struct db *db, void *context) {
    const struct verifier *verifier = context;
    struct lru lru = lru_open(db, &verifier->store->folder);
    for (const struct key *key = verifier->damaged;
         key < verifier->damaged + verifier->damaged_count; key++) {
        struct entry_id id;
        /* Without its place in the order of use, an entry could never be evicted. */
        if (key->data[0] == 'L')
            db_mark_damaged(db);
        if (entry_key_parse(KEY_BYTES(*key), &id))
            lru_remove(&lru, &id);
        db_delete(db, KEY_BYTES(*key));
    }
    lru_close(&lru);
    return true;
}

/* Chunks sort before entries, so one line follows the other. */
static void show_progress(struct verifier *verifier, const struct verify_counts *counts) {
    if (verifier->deadline_ms)
        return;
    if (counts->entries) {
        progress_end(&verifier->of_chunks);
        progress_show(&verifier->of_entries, counts->entries, verifier->expected_entries);
    } else {
        progress_show(&verifier->of_chunks, verifier->chunks, 0);
    }
}

static bool is_overdue(const struct verifier *verifier) {
    return verifier->deadline_ms && clock_steady_ms() >= verifier->deadline_ms;
}

static bool verify_batch(struct verifier *verifier, struct verify_counts *counts,
                         struct bypass *bypass) {
    struct store *store = verifier->store;
    verifier->finished = true;
    verifier->damaged_count = verifier->entry_count = 0;
    if (!db_read(&store->folder, verify_records, verifier, bypass))
        return false;
    struct arena *batch_arena = store->folder.arena;
    show_progress(verifier, counts);
    for (size_t i = 0; i < verifier->entry_count && !(counts->partial = is_overdue(verifier));
         i++) {
        struct arena arena = {.on_exhaustion = batch_arena->on_exhaustion};
        store->folder.arena = &arena;
        verify_blobs(verifier, &verifier->entries[i], counts);
        store->folder.arena = batch_arena;
        arena_release(&arena);
        show_progress(verifier, counts);
    }
    counts->damaged += verifier->damaged_count;
    return !verifier->damaged_count || store->folder.read_only ||
           db_write(&store->memo, 0, remove_damaged, verifier, (struct db_result){0}, bypass);
}

static bool verify_all(struct verifier *verifier, struct verify_counts *counts,
                       struct bypass *bypass) {
    struct store *store = verifier->store;
    struct arena *lasting = store->folder.arena;
    bool done = true;
    *counts = (struct verify_counts){0};
    while (done && !verifier->finished && !(counts->partial = is_overdue(verifier))) {
        struct arena arena = {.on_exhaustion = lasting->on_exhaustion};
        store->folder.arena = &arena;
        done = verify_batch(verifier, counts, bypass);
        store->folder.arena = lasting;
        if (bypass->subject)
            bypass->subject = arena_string(lasting, bypass->subject);
        arena_release(&arena);
    }
    counts->discarded = bypass->reason == REASON_STORE_DAMAGED;
    return done || counts->discarded;
}

bool store_verify(struct store *store, struct verify_counts *counts, struct bypass *bypass) {
    struct verifier *verifier = ARENA_NEW(store->folder.arena, struct verifier, 1);
    verifier->store = store;
    verifier->of_chunks.label = "Checking chunks";
    verifier->of_entries.label = "Checking entries";
    verifier->expected_entries = isatty(STDERR_FILENO) ? count_entries(store) : 0;
    bool done = verify_all(verifier, counts, bypass);
    progress_end(&verifier->of_chunks);
    progress_end(&verifier->of_entries);
    return done;
}

bool store_inspect(const struct store *store, unsigned limit_ms, struct verify_counts *counts,
                   struct bypass *bypass) {
    struct verifier *verifier = ARENA_NEW(store->folder.arena, struct verifier, 1);
    struct store copy;
    store_init(&copy, as_read_only(store));
    verifier->store = &copy;
    verifier->deadline_ms = clock_steady_ms() + limit_ms;
    bool done = verify_all(verifier, counts, bypass);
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
    const char *path = db_file_path(&store->folder);
    *evicted = 0;
    journal_trim_history(&store->folder);
    memo_trim(&store->folder);
    clones_trim(&store->folder);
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

static bool remove_files(const struct folder *folder, struct bypass *bypass) {
    struct strvec names = db_file_names(folder);
    /* It may be there even if the folder cannot be listed. */
    strvec_push(folder->arena, &names, db_file_name(folder));
    for (size_t i = 0; i < names.count; i++) {
        const char *path = folder_file(folder, names.items[i]);
        if (unlink(path) != 0 && errno != ENOENT)
            return refuse(bypass, REASON_NO_FOLDER,
                          arena_format(folder->arena, "%s: %s", path, strerror(errno)));
    }
    return true;
}

bool store_clear(struct store *store, struct bypass *bypass) {
    /* The lock's holder keeps the old file open and does no harm, so the wait is a courtesy. */
    int lock = folder_lock(&store->folder, DB_LOCK, true, LOCK_WAIT_MS);
    struct folder former = store_former(store);
    bool done = remove_files(&store->folder, bypass) && remove_files(&former, bypass);
    close_fd(&lock);
    clones_clear(&store->folder);
    return done;
}
