/* Fills a store far faster than compiles could, with sound entries that each have a blob.
 *
 *     fill-store DIR MAX_SIZE many COUNT          small ones, thousands to a transaction
 *     fill-store DIR MAX_SIZE churn COUNT SEED    one at a time, as builds do, of all sizes
 *
 * The second form prints the most bytes of disk that the folder took, then the bytes that it
 * stored. */
#include "cache/store/lru.h"
#include "cache/trace/layout.h"
#include "cache/trace/trace.h"
#include "cache/util/files.h"
#include "wrapper/step/constraints.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

enum { ENTRIES_PER_TRANSACTION = 50000, SMALL_SIZE = 200, BYTES_PER_ENTRY = 2000 };

static uint64_t draw(uint64_t *state) {
    ++*state;
    return hash_of(state, sizeof *state, 0);
}

/* Does not compress. */
static struct bytes noise(struct arena *arena, uint64_t *state, size_t size) {
    char *data = arena_alloc(arena, size + sizeof *state);
    for (size_t at = 0; at < size; at += sizeof *state)
        word_store(data + at, draw(state));
    return (struct bytes){data, size};
}

/* About one absent path, whose name is `size` random letters. */
static struct bytes facts_of_size(struct arena *arena, uint64_t *state, size_t size) {
    struct buffer fact = {.arena = arena}, facts = fact;
    char *name = arena_copy(arena, noise(arena, state, size).data, size);
    for (size_t i = 0; i < size; i++)
        name[i] = (char)('a' + (unsigned char)name[i] % 26);
    put_fact(&fact, &(struct fact){name, .asks = ASK_STAT}, false);
    put_word(&facts, 0);
    put_group(&facts, &(struct group){0, "", 0, 1, buffer_bytes(&fact), bytes_of("")});
    return buffer_bytes(&facts);
}

static struct bytes trace_for(struct arena *arena, struct blob blob, struct bytes facts) {
    struct bytes constraints = constraints_encode(arena, &(struct constraints){0});
    struct effect object = {.path = "a.o", .mode = 0644, .blob = blob};
    return trace_encode(arena,
                        &(struct trace){constraints, facts, .effects = &object, .effect_count = 1});
}

struct batch {
    struct store *store;
    uint64_t first, count;
};

static bool add_small_entries(struct db *db, void *context) {
    const struct batch *batch = context;
    struct arena *arena = batch->store->folder.arena;
    struct lru lru = lru_open(db, &batch->store->folder);
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    uint64_t state = batch->first << 32;
    char frame[ZSTD_COMPRESSBOUND(SMALL_SIZE)];
    for (uint64_t i = 0; compressor && i < batch->count; i++) {
        struct bytes object = noise(arena, &state, SMALL_SIZE);
        struct blob blob = {digest_of(object, 0), object.size};
        struct bytes trace = trace_for(arena, blob, facts_of_size(arena, &state, SMALL_SIZE));
        lru_add(&lru, (struct store_key){digest_of(trace, 0), 0},
                &(struct header){i, &blob, 1, trace}, 0);
        struct key key = chunk_key(blob.digest, 0);
        size_t size =
            ZSTD_compressCCtx(compressor, frame, sizeof frame, object.data, object.size, 1);
        db_put(db, KEY_BYTES(key), (struct bytes){frame, size});
    }
    lru_close(&lru);
    ZSTD_freeCCtx(compressor);
    return compressor;
}

static bool add_many(struct store *store, uint64_t count, struct bypass *bypass) {
    for (struct batch batch = {store, 0, 0}; batch.first < count; batch.first += batch.count) {
        uint64_t left = count - batch.first;
        batch.count = left < ENTRIES_PER_TRANSACTION ? left : ENTRIES_PER_TRANSACTION;
        if (!db_write(&store->memo, (batch.first + batch.count) * BYTES_PER_ENTRY,
                      add_small_entries, &batch, (struct db_result){0}, bypass))
            return false;
    }
    return true;
}

static uint64_t disk_use(const struct folder *folder) {
    uint64_t bytes = 0;
    struct stat status;
    DIR *files = opendir(folder->path);
    for (const struct dirent *file; files && (file = readdir(files));)
        if (fstatat(dirfd(files), file->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            bytes += (uint64_t)status.st_blocks * 512;
    if (files)
        closedir(files);
    return bytes;
}

/* From 1 KiB up to `largest`, with each doubling as likely as any other. */
static size_t draw_size(uint64_t *state, uint64_t largest) {
    unsigned doublings = 1;
    while (2048ULL << doublings <= largest)
        doublings++;
    size_t least = (size_t)1024 << draw(state) % doublings;
    return least + draw(state) % least;
}

static bool add_one(struct store *store, uint64_t *state, uint64_t largest, struct record *record,
                    uint64_t *stored, struct bypass *bypass) {
    struct arena *arena = store->folder.arena;
    struct bytes object = noise(arena, state, draw_size(state, largest));
    struct blob_source source = {{digest_of(object, 0), object.size}, .fd = create_scratch(arena)};
    struct bytes trace =
        trace_for(arena, source.blob, facts_of_size(arena, state, draw_size(state, 64 << 10)));
    struct new_entry entry = {{digest_of(trace, 0), 0}, 0, trace, &source, 1};
    bool done = write_all(source.fd, object.data, object.size) &&
                store_put(store, &entry, &record->entry, bypass);
    close_fd(&source.fd);
    *stored += object.size + trace.size;
    return done;
}

/* Hits on earlier entries make them leave in another order than they came. The second half is of
 * larger entries, which must find room among the gaps that the first left. */
static bool churn(struct store *store, uint64_t count, uint64_t seed, struct bypass *bypass) {
    struct arena *lasting = store->folder.arena;
    struct record *records = ARENA_NEW(lasting, struct record, count);
    uint64_t state = seed << 40, peak = 0, stored = 0;
    bool done = true;
    for (uint64_t i = 0; done && i < count; i++) {
        struct arena arena = {0};
        store->folder.arena = &arena;
        uint64_t largest = i < count / 2 ? 32 << 10 : store->folder.max_size / 32;
        records[i].outcome = OUTCOME_HIT;
        done = add_one(store, &state, largest, &records[i], &stored, bypass);
        store_record(store, &records[draw(&state) % (i + 1)]);
        uint64_t used = disk_use(&store->folder);
        peak = used > peak ? used : peak;
        store->folder.arena = lasting;
        arena_release(&arena);
    }
    printf("%" PRIu64 " %" PRIu64 "\n", peak, stored);
    return done;
}

int main(int argc, char **argv) {
    static struct arena arena;
    struct store store;
    struct bypass bypass = {0};
    bool is_many = argc == 5 && !strcmp(argv[3], "many");
    if (!is_many && !(argc == 6 && !strcmp(argv[3], "churn"))) {
        fputs("usage: fill-store DIR MAX_SIZE many COUNT | DIR MAX_SIZE churn COUNT SEED\n",
              stderr);
        return 2;
    }
    uint64_t count = strtoull(argv[4], NULL, 10);
    store_init(&store, folder_at(&arena, argv[1], strtoull(argv[2], NULL, 10)));
    bool done = store_prepare(&store, &bypass) &&
                (is_many ? add_many(&store, count, &bypass)
                         : churn(&store, count, strtoull(argv[5], NULL, 10), &bypass));
    if (!done)
        fprintf(stderr, "fill-store: %s\n", reason_text(bypass.reason));
    store_release(&store);
    return !done;
}
