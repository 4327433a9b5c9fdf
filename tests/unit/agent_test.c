/* The agent's queue, breaker and entries, against a back end that keeps everything in memory. */
#include "tests/unit/fixture.h"

#include "cache/agent/breaker.h"
#include "cache/agent/entries.h"
#include "cache/agent/queue.h"
#include "cache/util/clock.h"
#include "cache/util/table.h"

#include <sys/resource.h>

enum { QUEUE_LIMIT = 32, LONG_MS = 60000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct arena arena;
    struct table blobs, entries; /* By hash. */
    _Atomic bool fails, hangs, lies;
    _Atomic enum fault fault;
    _Atomic unsigned connects;
} fake;

static void *fake_get(struct table *table, struct cas_digest digest) {
    pthread_mutex_lock(&lock);
    void *value = table_get(table, (struct bytes){(char *)digest.hash, SHA256_SIZE});
    pthread_mutex_unlock(&lock);
    return value;
}

static void *fake_keep(const void *data, size_t size) {
    pthread_mutex_lock(&lock);
    void *copy = memcpy(arena_alloc(&fake.arena, size), data, size);
    pthread_mutex_unlock(&lock);
    return copy;
}

static void fake_put(struct table *table, struct cas_digest digest, void *value) {
    struct bytes key = {fake_keep(digest.hash, SHA256_SIZE), SHA256_SIZE};
    pthread_mutex_lock(&lock);
    table_put(&fake.arena, table, key, value);
    pthread_mutex_unlock(&lock);
}

static bool fake_connect(struct task *task, bool afresh, struct server_status *server) {
    (void)afresh;
    fake.connects++;
    while (fake.hangs)
        task_sleep(task, 1);
    *server = (struct server_status){.accepts_results = true};
    return !fake.fails || task_fail(task, fake.fault, "out of order");
}

static struct entry_key fake_entry_key(struct arena *memory, struct cas_digest key, unsigned slot) {
    const char *name = arena_format(memory, "%s/%u", cas_digest_hex(memory, key), slot);
    return (struct entry_key){.digest = cas_digest_of(bytes_of(name))};
}

static bool fake_get_entries(struct task *task, const struct entry_key *keys, size_t count,
                             struct remote_entry *entries) {
    for (size_t i = 0; i < count; i++) {
        const struct remote_entry *kept = fake_get(&fake.entries, keys[i].digest);
        entries[i] = (struct remote_entry){.found = kept};
        for (size_t f = 0; kept && f < kept->file_count; f++)
            *ARENA_PUSH(&task->arena, entries[i].files, entries[i].file_count) = kept->files[f];
    }
    return true;
}

static bool fake_put_entry(struct task *task, const struct entry_key *key,
                           const struct cas_blob *files, size_t count) {
    struct remote_entry entry = {true, fake_keep(files, count * sizeof *files), count};
    (void)task;
    for (size_t i = 0; i < count; i++)
        entry.files[i] = (struct cas_blob){
            .name = fake_keep(files[i].name, strlen(files[i].name) + 1), .digest = files[i].digest};
    fake_put(&fake.entries, key->digest, fake_keep(&entry, sizeof entry));
    return true;
}

static bool fake_has_blobs(struct task *task, struct cas_blob *blobs, size_t count) {
    (void)task;
    for (size_t i = 0; i < count; i++)
        blobs[i].done = fake_get(&fake.blobs, blobs[i].digest);
    return true;
}

static bool fake_put_blobs(struct task *task, struct cas_blob *blobs, size_t count) {
    for (struct cas_blob *blob = blobs; blob < blobs + count; blob++) {
        char *content = arena_alloc(&task->arena, blob->digest.size);
        if (!(blob->done = cas_blob_read(blob, 0, content, blob->digest.size)))
            return task_fail_with_errno(task, "read a blob");
        fake_put(&fake.blobs, blob->digest, fake_keep(content, blob->digest.size));
    }
    return true;
}

static bool fake_get_blobs(struct task *task, struct cas_blob *blobs, size_t count) {
    for (struct cas_blob *blob = blobs; blob < blobs + count; blob++) {
        struct bytes content = {fake_get(&fake.blobs, blob->digest), blob->digest.size - fake.lies};
        if (!cas_blob_fill(blob, content, false))
            return task_fail(task, FAULT_BAD_DATA, "damaged");
    }
    return true;
}

static const struct backend backend = {.connect = fake_connect,
                                       .entry_key = fake_entry_key,
                                       .get_entries = fake_get_entries,
                                       .put_entry = fake_put_entry,
                                       .has_blobs = fake_has_blobs,
                                       .put_blobs = fake_put_blobs,
                                       .get_blobs = fake_get_blobs};
static const struct settings settings = {.of = {[SETTING_DIR] = {.text = "."},
                                                [SETTING_MAX_SIZE] = {.number = 1 << 30},
                                                [SETTING_REMOTE_TIMEOUT] = {.number = LONG_MS}}};
static const struct endpoint endpoint = {&settings, &backend};

/* It lasts until the next call. */
static struct task *new_task(void) {
    static struct task task;
    task_release(&task);
    task = task_new(&endpoint, -1);
    return &task;
}

static bool probe(void) {
    return breaker_probe(new_task(), &(struct server_status){0});
}

static void heal(void) {
    fake.fails = fake.hangs = fake.lies = false;
    assert_true(probe());
    breaker_record(new_task(), true);
    fake.connects = 0;
}

static void break_down(enum fault fault) {
    fake.fault = fault;
    fake.fails = true;
}

static void record_failure(enum fault fault) {
    struct task *task = new_task();
    task_fail(task, fault, "the cause");
    breaker_record(task, true);
}

static struct cas_digest key_of(const char *name) {
    return cas_digest_of(bytes_of(name));
}

/* Queues a result called `name`, whose selector is "S" and whose record is its name. */
static bool publish(const char *name) {
    struct message request = {
        MESSAGE_PUBLISH,
        .publication = {.step_key = key_of(arena_concat(arena, "step of ", name)),
                        .result_key = key_of(name)},
        .fds = {create_scratch(arena)}, .fd_count = 1};
    file_list_add(arena, &request.publication.files, SELECTOR_FILE, key_of("S"));
    file_list_add(arena, &request.publication.files, RECORD_FILE, key_of(name));
    assert_true(write_all(request.fds[0], arena_concat(arena, "S", name), strlen(name) + 1));
    bool queued = queue_add(new_task(), &request);
    message_close_files(&request);
    return queued;
}

static bool flush_within(uint64_t milliseconds) {
    return queue_flush(new_task(), clock_steady_ms() + milliseconds);
}

static const char *failures(void) {
    return joined(agent_folder_take_failures(&(struct folder){.arena = arena, .path = "."}));
}

/* The content of the only file of a reply; or else its flaw. */
static const char *look_up(bool (*request)(struct task *, const struct key_lookup *,
                                           struct message *),
                           const char *name) {
    struct cas_digest key = key_of(name);
    struct message reply = {.download.flaw = ""};
    char text[64] = "";
    assert_true(request(new_task(), &(struct key_lookup){&key, 1, false}, &reply));
    assert_true(reply.fd_count <= 1);
    assert_true(!reply.fd_count || pread(reply.fds[0], text, sizeof text - 1, 0) > 0);
    message_close_files(&reply);
    return arena_concat(arena, text, reply.download.flaw);
}

TEST(an_upload_can_be_found_and_fetched) {
    heal();
    assert_string_equal(look_up(entries_find, "step of a"), "");
    assert_true(publish("a") && flush_within(LONG_MS));
    assert_string_equal(look_up(entries_find, "step of a"), "S");
    assert_string_equal(look_up(entries_fetch, "a"), "a");
    assert_string_equal(failures(), "");
    fake.lies = true;
    assert_string_equal(look_up(entries_fetch, "a"), "damaged");
}

TEST(a_full_queue_refuses_more_and_loses_none) {
    heal();
    fake.hangs = true;
    for (int i = 0; i < QUEUE_LIMIT; i++)
        assert_true(publish(arena_format(arena, "%d", i)));
    assert_false(publish("extra"));
    assert_false(flush_within(1));
    assert_int_equal(queue_length(), QUEUE_LIMIT);
    fake.hangs = false;
    assert_true(flush_within(LONG_MS));
    for (int i = 0; i < QUEUE_LIMIT; i++) {
        const char *name = arena_format(arena, "%d", i);
        assert_string_equal(look_up(entries_fetch, name), name);
    }
    assert_string_equal(failures(), "the queue of uploads is full");
}

TEST(a_refused_upload_is_tried_once_and_is_no_outage) {
    heal();
    break_down(FAULT_CREDENTIALS);
    assert_true(publish("refused") && flush_within(LONG_MS));
    assert_int_equal(fake.connects, 1);
    assert_string_equal(failures(), "out of order");
    assert_true(breaker_is_closed(new_task()));
}

TEST(an_upload_waits_out_an_outage) {
    heal();
    record_failure(FAULT_UNREACHABLE);
    assert_true(publish("late"));
    clock_sleep_us(50000);
    assert_int_equal(fake.connects, 0);
    assert_int_equal(queue_length(), 1);
    assert_true(probe() && flush_within(LONG_MS));
    assert_string_equal(look_up(entries_fetch, "late"), "late");
}

TEST(a_flush_does_not_wait_out_an_outage) {
    heal();
    break_down(FAULT_UNREACHABLE);
    assert_true(publish("lost") && flush_within(LONG_MS));
    assert_string_equal(failures(), "out of order");
    assert_false(breaker_is_closed(new_task()));
}

TEST(a_general_fault_opens_the_breaker_and_is_repeated_to_others) {
    static const enum fault faults[] = {FAULT_UNREACHABLE, FAULT_SLOW, FAULT_CREDENTIALS,
                                        FAULT_REQUEST};
    for (size_t i = 0; i < COUNT(faults); i++) {
        heal();
        record_failure(faults[i]);
        struct task *task = new_task();
        assert_false(breaker_is_closed(task));
        assert_int_equal(task->fault, faults[i]);
        assert_string_equal(task->trouble, "the cause");
    }
}

TEST(other_faults_open_it_only_three_in_a_row) {
    heal();
    for (int round = 0; round < 2; round++) {
        breaker_record(new_task(), true);
        record_failure(FAULT_OTHER);
        record_failure(FAULT_BAD_DATA);
        assert_true(breaker_is_closed(new_task()));
    }
    record_failure(FAULT_OTHER);
    assert_false(breaker_is_closed(new_task()));
}

TEST(slow_answers_open_it_unless_the_server_is_busy_for_us) {
    for (int busy = 0; busy <= 1; busy++) {
        heal();
        for (int i = 0; i < 3; i++) {
            struct task *task = new_task();
            task->started_ms -= LONG_MS / 2;
            task->expects_load = busy;
            breaker_record(task, true);
        }
        assert_int_equal(breaker_is_closed(new_task()), busy);
    }
}

TEST(executions_go_on_until_a_probe_confirms_the_outage) {
    heal();
    break_down(FAULT_UNREACHABLE);
    record_failure(FAULT_UNREACHABLE);
    assert_true(breaker_spares_operations(new_task()));
    assert_false(probe());
    assert_false(breaker_spares_operations(new_task()));
}

/* Last, since its thread cannot be stopped. */
TEST(the_breaker_closes_by_itself) {
    heal();
    record_failure(FAULT_UNREACHABLE);
    assert_true(breaker_start(&endpoint));
    for (uint64_t end = clock_steady_ms() + LONG_MS; !breaker_is_closed(new_task());
         clock_sleep_us(1000))
        assert_true(clock_steady_ms() < end);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(an_upload_can_be_found_and_fetched),
        CASE(a_full_queue_refuses_more_and_loses_none),
        CASE(a_refused_upload_is_tried_once_and_is_no_outage),
        CASE(an_upload_waits_out_an_outage),
        CASE(a_flush_does_not_wait_out_an_outage),
        CASE(a_general_fault_opens_the_breaker_and_is_repeated_to_others),
        CASE(other_faults_open_it_only_three_in_a_row),
        CASE(slow_answers_open_it_unless_the_server_is_busy_for_us),
        CASE(executions_go_on_until_a_probe_confirms_the_outage),
        CASE(the_breaker_closes_by_itself)};
    /* The queue takes half of the descriptors that the process may have. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){2 * QUEUE_LIMIT, files.rlim_max}) ||
        !queue_start(&endpoint) || setrlimit(RLIMIT_NOFILE, &files))
        return 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
