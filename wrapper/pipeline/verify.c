/* The stages of `cache = verify`. */
#include "cache/util/clock.h"
#include "wrapper/pipeline/stages.h"
#include "wrapper/print/message.h"

#include <fcntl.h>
#include <unistd.h>

/* How often the compiler must repeat a result before the stored one is taken to be wrong. */
enum { CONFIRMING_RUNS = 2 };

/* A result, as a digest of each of its parts: these three, and then each file. */
enum { PART_EXIT_STATUS = STREAM_COUNT, PART_OTHER_FILES, PART_FILES };

struct verification {
    struct entry_id id;
    bool is_remote;
    struct strvec names; /* Of the parts. */
    uint64_t *expected;
    uint64_t *actual; /* The first run's, except that a part that varies is taken as expected. */
    int reruns;
};

static uint64_t digest_part(struct digest digest, uint64_t size, mode_t mode) {
    uint64_t values[] = {size ? digest.low : 0, size ? digest.high : 0, mode & (S_IFMT | S_IXUSR)};
    return hash_of(values, sizeof values, 0);
}

static uint64_t expected_part(const struct restored_file *file, mode_t mode) {
    /* A dependency file has been adapted to this step, and no longer has its blob's digest. */
    return file->data
               ? digest_part(digest_of((struct bytes){file->data, file->size}, 0), file->size, mode)
               : digest_part(file->effect.blob.digest, file->effect.blob.size, mode);
}

enum attempt_state verify_expect(struct attempt *attempt, bool is_remote) {
    struct arena *arena = attempt->step.arena;
    const struct hit *hit = &attempt->hit;
    struct verification *check = attempt->verification = ARENA_NEW(arena, struct verification, 1);
    const char *names[] = {"standard output", "standard error", "the exit status",
                           "the set of files written", NULL};
    *check =
        (struct verification){hit->id, is_remote, strvec_of(arena, names),
                              .expected = ARENA_NEW(arena, uint64_t, PART_FILES + hit->file_count)};
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        check->expected[stream] = expected_part(&hit->streams[stream], 0);
    check->expected[PART_EXIT_STATUS] = (uint64_t)exit_status(hit->exit_code);
    for (size_t i = 0; i < hit->file_count; i++) {
        const struct effect *effect = &hit->files[i].effect;
        mode_t mode = effect->kind == EFFECT_WRITE   ? S_IFREG | effect->mode
                      : effect->kind == EFFECT_MKDIR ? S_IFDIR
                                                     : 0;
        check->expected[check->names.count] = expected_part(&hit->files[i], mode);
        strvec_push(arena, &check->names, effect->path);
    }
    result_close(&attempt->remote_result);
    /* A result is uploaded only if it differs, by the runs that confirm that. */
    attempt->skips_upload = true;
    return MISSED;
}

static uint64_t actual_file(const struct report *report, const char *path) {
    struct stat status, original;
    struct digest digest = {0};
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return digest_part(digest, 0, access(path, F_OK) == 0 ? S_IFDIR : 0);
    /* Results are compared as they are stored, with any fixed names. */
    for (size_t i = 0; report->originals && i < report->recording.effect_count; i++)
        if (!strcmp(report->recording.effects[i].path, path) && report->originals[i] >= 0 &&
            fstat(report->originals[i], &original) == 0 &&
            digest_file(report->originals[i], &digest))
            return digest_part(digest, (uint64_t)original.st_size, status.st_mode);
    int fd = open_regular(AT_FDCWD, path, &status);
    if (fd >= 0)
        digest_file(fd, &digest);
    close_fd(&fd);
    return digest_part(digest, (uint64_t)status.st_size, status.st_mode);
}

static uint64_t *actual_parts(const struct attempt *attempt) {
    struct strvec names = attempt->verification->names;
    struct strvec files = {names.items + PART_FILES, names.count - PART_FILES};
    uint64_t *parts = ARENA_NEW(attempt->step.arena, uint64_t, names.count);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        const struct channel *channel = &attempt->capture.channels[stream];
        struct digest digest = {0};
        if (channel->size)
            digest_file(channel->copy, &digest);
        parts[stream] = digest_part(digest, channel->size, 0);
    }
    parts[PART_EXIT_STATUS] = (uint64_t)attempt->record.wait_status;
    for (size_t i = 0; i < attempt->recording->effect_count; i++) {
        const struct effect *effect = &attempt->recording->effects[i];
        if (effect->kind != EFFECT_REMOVE && !strvec_has(files, effect->path))
            parts[PART_OTHER_FILES] += hash_of(effect->path, strlen(effect->path), 0);
    }
    for (size_t i = 0; i < files.count; i++)
        parts[PART_FILES + i] = actual_file(&attempt->report, files.items[i]);
    return parts;
}

/* A run that crashed, was interrupted or had an input change under it proves nothing. */
static bool is_comparable(const struct attempt *attempt) {
    return attempt->recording && !attempt->interrupted &&
           (attempt->record.outcome == OUTCOME_MISS ||
            (attempt->unstorable.reason &&
             attempt->record.bypass.reason == attempt->unstorable.reason));
}

/* Another run changes nothing unless the step builds on what is at its outputs. */
static bool may_run_again(const struct attempt *attempt) {
    for (size_t i = 0; i < attempt->recording->effect_count; i++)
        if (!attempt->recording->effects[i].suits_plain)
            return false;
    return true;
}

/* Some formats hold the time in whole seconds. */
static void await_next_second(void) {
    clock_sleep_us(
        (unsigned)((NS_PER_SECOND - clock_wall_ns() % NS_PER_SECOND) / NS_PER_US + 20000));
}

static enum attempt_state prepare_rerun(struct attempt *attempt) {
    attempt->verification->reruns++;
    attempt->recording = NULL;
    attempt->skips_upload = false;
    /* A successful run's text has gone out, and is not to be added to. */
    attempt->capture.withheld = !attempt->record.wait_status;
    await_next_second();
    return TO_RUN_AGAIN;
}

static void end_rerun(struct attempt *attempt) {
    if (attempt->verification->reruns && attempt->record.wait_status)
        attempt->capture.withheld = false;
}

static const char *first_difference(const struct verification *check) {
    for (size_t i = check->names.count; i--;)
        if (check->actual[i] != check->expected[i])
            return check->names.items[i];
    return NULL;
}

static void drop_entry(const struct attempt *attempt) {
    if (!attempt->verification->is_remote)
        store_remove(attempt->step.store, &attempt->verification->id);
}

enum attempt_state verify_give_up(struct attempt *attempt) {
    end_rerun(attempt);
    drop_entry(attempt);
    attempt->record.why =
        "the stored result differed, and the step could not be repeated to see why";
    return FINISHED;
}

static void record_comparison(struct attempt *attempt) {
    const struct verification *check = attempt->verification;
    const struct argument *source = attempt->step.command.source;
    struct call_record *record = &attempt->record;
    const char *difference = first_difference(check);
    record->outcome = OUTCOME_HIT;
    record->is_remote = check->is_remote;
    record->is_verified = true;
    record->why =
        check->reruns ? "verified, except for what the compiler makes at random" : "verified";
    if (!difference)
        return;
    record->is_mismatch = true;
    record->why = arena_format(attempt->step.arena,
                               "mismatch: the %s cache's result differs from the compiler's in %s",
                               check->is_remote ? "remote" : "local", difference);
    say(attempt->step.arena, "%s: %s; the compiler's result is used",
        source ? source->value : attempt->step.compiler.path, record->why);
    drop_entry(attempt);
}

/* After a difference the compiler is run again, to see which parts it varies by itself. */
enum attempt_state verify_compare(struct attempt *attempt) {
    struct verification *check = attempt->verification;
    end_rerun(attempt);
    if (!is_comparable(attempt))
        return check->reruns ? verify_give_up(attempt) : FINISHED;
    uint64_t *parts = actual_parts(attempt);
    if (!check->reruns)
        check->actual = parts;
    for (size_t i = 0; i < check->names.count; i++)
        if (check->actual[i] != parts[i])
            check->actual[i] = check->expected[i];
    if (first_difference(check) && check->reruns < CONFIRMING_RUNS)
        return may_run_again(attempt) ? prepare_rerun(attempt) : verify_give_up(attempt);
    record_comparison(attempt);
    return FINISHED;
}
