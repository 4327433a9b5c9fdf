#include "tests/unit/fixture.h"

#include "cache/store/db.h"
#include "cache/store/maintenance.h"

static struct store store;
static struct bypass bypass;

/* Damage can make LMDB copy out of bounds, and ask for any amount of memory. */
const char *__asan_default_suppressions(void) {
    return "interceptor_via_lib:liblmdb.so\n";
}

const char *__asan_default_options(void) {
    return "allocator_may_return_null=1";
}

static void open_store(uint64_t max_size) {
    bypass = (struct bypass){0};
    store_init(&store, folder_at(arena, "cache", max_size));
    assert_true(store_prepare(&store, &bypass));
}

static uint64_t size_of_store(void) {
    uint64_t size;
    assert_true(store_size(&store, &size));
    return size;
}

/* Does not compress. */
static struct bytes noise(uint64_t seed, size_t size) {
    char *data = arena_alloc(arena, size + sizeof seed);
    for (size_t at = 0; at < size; at += sizeof seed)
        word_store(data + at, hash_of(&at, sizeof at, seed));
    return (struct bytes){data, size};
}

static struct blob blob_of(struct bytes content) {
    return (struct blob){digest_of(content, 0), content.size};
}

static bool put(uint64_t name, struct bytes content, struct entry_id *id) {
    write_bytes("blob", content);
    struct blob_source source = {blob_of(content), .fd = open("blob", O_RDONLY)};
    struct new_entry entry = {{{name, name}, 0}, 0, bytes_of("entry"), &source, 1};
    bool done = store_put(&store, &entry, id, &bypass);
    close(source.fd);
    return done;
}

static bool count_entry(const struct entry_id *id, struct bytes content, void *count) {
    (void)id;
    assert_memory_equal(content.data, "entry", content.size);
    ++*(int *)count;
    return false;
}

static int entries(uint64_t name) {
    int count = 0;
    store_find(&store, &(struct store_key){{name, name}, 0}, false, count_entry, &count, &bypass);
    return count;
}

static bool has_blob(struct bytes content) {
    char *loaded = arena_alloc(arena, content.size);
    if (!store_load_blob(&store, blob_of(content), loaded))
        return false;
    assert_memory_equal(loaded, content.data, content.size);
    return true;
}

TEST(a_blob_of_many_transactions_is_stored_once) {
    struct entry_id id;
    struct bytes content = noise(1, (5 << 20) + 3);
    open_store(1 << 30);
    assert_true(put(1, content, &id) && put(1, content, &id) && put(2, content, &id));
    assert_true(has_blob(content));
    assert_int_equal(entries(1), 1);
    assert_true(size_of_store() < 6 << 20);
    store_release(&store);
}

TEST(the_least_recently_used_goes_first) {
    struct entry_id favourite, id;
    open_store(1 << 20);
    assert_true(put(1, noise(1, 50000), &favourite));
    for (uint64_t name = 2; name < 60; name++) {
        assert_true(put(name, noise(name, 50000), &id));
        store_record(&store, &(struct record){.outcome = OUTCOME_HIT, .entry = favourite});
        assert_true(size_of_store() <= 1 << 20);
    }
    assert_true(entries(1) && entries(59) && has_blob(noise(1, 50000)));
    assert_false(entries(2) || has_blob(noise(2, 50000)));
    assert_false(put(99, noise(99, 2 << 20), &id));
    assert_int_equal(bypass.reason, REASON_TOO_LARGE);
    assert_true(entries(59));
    store_release(&store);
}

TEST(no_damage_yields_other_bytes_or_outlasts_a_write) {
    struct entry_id id;
    struct bytes content = noise(1, 9000), sound;
    open_store(1 << 30);
    assert_true(put(1, content, &id) && put(2, noise(2, 100), &id));
    assert_true(read_file(arena, "cache/v1/data.mdb", 1 << 20, &sound));
    int rejected = 0;
    for (size_t at = 0; at < sound.size; at += at % 4096 < 160 ? 5 : 211) {
        char *damaged = arena_copy(arena, sound.data, sound.size);
        damaged[at] ^= 0x55;
        write_bytes("cache/v1/data.mdb", (struct bytes){damaged, sound.size});
        rejected += !entries(1) || !has_blob(content);
    }
    assert_true(rejected > 0);
    write_bytes("cache/v1/data.mdb", (struct bytes){sound.data, sound.size / 2});
    assert_true(put(1, content, &id) && has_blob(content));
    store_release(&store);
}

TEST(causes_survive_the_journal_turning_over_and_stay_few) {
    open_store(1 << 20);
    for (int call = 0; call < 3000; call++) {
        struct cause cause = {CAUSE_FILE, arena_format(arena, "%d.h", call)};
        if (call >= 1000 && call % 2)
            cause = (struct cause){CAUSE_VARIABLE, "JOB"};
        store_record(&store, &(struct record){.outcome = OUTCOME_MISS, .cause = cause});
    }
    struct cause_totals causes = journal_totals(&store.folder).causes;
    struct stat status;
    assert_int_equal(causes.sum, 3000);
    assert_int_equal(causes.count, MOST_NAMED_CAUSES + 1);
    assert_string_equal(causes.items[1]->cause.subject, "JOB");
    assert_int_equal(causes.items[1]->misses, 1000);
    assert_true(stat("cache/v1/totals", &status) == 0 && status.st_size < 1000);
    store_record(&store, &(struct record){.outcome = OUTCOME_ZERO});
    assert_int_equal(journal_totals(&store.folder).causes.count, 0);
    store_release(&store);
}

TEST(counters_survive_the_journal_turning_over) {
    open_store(1 << 20);
    for (int call = 0; call < 3000; call++)
        store_record(&store, &(struct record){.outcome = call % 3 ? OUTCOME_HIT : OUTCOME_BYPASS,
                                              .reason = REASON_CLOCK});
    struct totals totals = journal_totals(&store.folder);
    assert_int_equal(totals.counters[COUNTER_HITS], 2000);
    assert_int_equal(totals.reasons[REASON_CLOCK], 1000);
    assert_int_equal(access("cache/v1/totals", F_OK), 0);
    store_release(&store);
}

TEST(the_memo_keeps_topics_apart) {
    int value = 7, found = 0;
    open_store(1 << 20);
    memo_put(&store.memo, MEMO_FILE, bytes_of("key"), &value, sizeof value);
    assert_false(memo_get(&store.memo, MEMO_PROGRAM, bytes_of("key"), &found, sizeof found));
    assert_true(memo_get(&store.memo, MEMO_FILE, bytes_of("key"), &found, sizeof found));
    assert_int_equal(found, 7);
    store_release(&store);
}

/* In the headers, and in the list of free pages, which ends the file. */
TEST(no_damaged_byte_keeps_the_store_out_of_use) {
    struct entry_id id;
    struct bytes content = noise(1, 9000), sound;
    open_store(1 << 30);
    assert_true(put(1, content, &id) && put(2, noise(2, 100), &id) && put(3, noise(3, 100), &id));
    assert_true(read_file(arena, "cache/v1/data.mdb", 1 << 20, &sound));
    for (size_t at = 0; at < sound.size; at++) {
        if (at < 2 * 4096 ? at % 4096 >= 152 : at < sound.size - 64)
            continue;
        struct arena passing = {0};
        store.folder.arena = &passing;
        char *damaged = arena_copy(&passing, sound.data, sound.size);
        damaged[at] ^= 0x55;
        unlink("cache/v1/data.mdb");
        write_bytes("cache/v1/data.mdb", (struct bytes){damaged, sound.size});
        bool works = false;
        for (int call = 0; call < 3 && !works; call++) {
            bypass = (struct bypass){0};
            works = put(4, content, &id) && entries(4) && has_blob(content);
        }
        if (!works)
            fail_msg("byte %zu: %s", at, reason_name(bypass.reason));
        store.folder.arena = arena;
        arena_release(&passing);
    }
    store_release(&store);
}

static bool write_newer_version(struct db *db, void *context) {
    (void)context;
    db_put(db, bytes_of("V"), bytes_of("\2"));
    return true;
}

TEST(a_newer_format_is_neither_read_nor_written) {
    struct entry_id id;
    struct bytes before, after;
    open_store(1 << 20);
    assert_true(put(1, noise(1, 100), &id));
    assert_true(
        db_write(&store.memo, 0, write_newer_version, NULL, (struct db_result){0}, &bypass));
    assert_true(read_file(arena, "cache/v1/data.mdb", 1 << 20, &before));
    assert_false(entries(1) || put(2, noise(2, 100), &id));
    assert_int_equal(bypass.reason, REASON_STORE_NEWER);
    assert_true(read_file(arena, "cache/v1/data.mdb", 1 << 20, &after));
    assert_true(digest_equal(digest_of(before, 0), digest_of(after, 0)));
    store_release(&store);
}

MAIN(CASE(no_damaged_byte_keeps_the_store_out_of_use),
     CASE(a_newer_format_is_neither_read_nor_written),
     CASE(a_blob_of_many_transactions_is_stored_once), CASE(the_least_recently_used_goes_first),
     CASE(no_damage_yields_other_bytes_or_outlasts_a_write),
     CASE(causes_survive_the_journal_turning_over_and_stay_few),
     CASE(counters_survive_the_journal_turning_over), CASE(the_memo_keeps_topics_apart))
