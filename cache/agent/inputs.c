#include "cache/agent/inputs.h"

#include "cache/agent/job_slots.h"
#include "cache/util/clock.h"

enum { PLACES = 1 << 16, WAYS = 4, TRUST_MS = 5 * 60 * 1000, SUPPLY_WAIT_MS = 30000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t settled = PTHREAD_COND_INITIALIZER;
static struct note {
    unsigned char hash[SHA256_SIZE];
    const struct task *claimant;
    uint64_t trusted_until_ms;
} notes[PLACES];

/* The blob's note, or the least valuable one in its place, or NULL if all those are claimed. */
static struct note *find_note(const struct cas_digest *digest) {
    struct note *set = &notes[word_load(digest->hash) % (PLACES / WAYS) * WAYS], *victim = NULL;
    for (struct note *note = set; note < set + WAYS; note++) {
        if (!memcmp(note->hash, digest->hash, SHA256_SIZE))
            return note;
        if (!note->claimant && (!victim || note->trusted_until_ms < victim->trusted_until_ms))
            victim = note;
    }
    if (victim) {
        *victim = (struct note){.claimant = NULL};
        memcpy(victim->hash, digest->hash, SHA256_SIZE);
    }
    return victim;
}

struct claims {
    struct cas_blob *blobs;
    size_t *indexes;
    size_t count;
};

/* With the lock held. Returns whether another action is at work on some of the rest. */
static bool claim(struct task *task, const struct cas_blob *blobs, size_t count, bool *dealt_with,
                  struct claims *claims) {
    uint64_t now = clock_steady_ms();
    bool must_wait = false;
    claims->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct note *note = dealt_with[i] ? NULL : find_note(&blobs[i].digest);
        if (note && note->claimant && note->claimant != task) {
            must_wait = true;
            continue;
        }
        if (!dealt_with[i] && (!note || (!note->claimant && note->trusted_until_ms <= now))) {
            claims->indexes[claims->count] = i;
            claims->blobs[claims->count++] = blobs[i];
            if (note)
                note->claimant = task;
        }
        dealt_with[i] = true;
    }
    return must_wait;
}

static void settle(const struct task *task, const struct claims *claims, bool uploaded) {
    uint64_t until = uploaded ? clock_steady_ms() + TRUST_MS : 0;
    for (size_t i = 0; i < claims->count; i++) {
        struct note *note = find_note(&claims->blobs[i].digest);
        if (note && note->claimant == task) {
            note->claimant = NULL;
            note->trusted_until_ms = until;
        }
    }
    pthread_cond_broadcast(&settled);
}

/* `supply` gets the spool. */
static bool ask_wrapper(struct task *task, const struct claims *claims, struct message *supply) {
    struct message request = {.kind = MESSAGE_NEED};
    for (size_t i = 0; i < claims->count; i++)
        if (!claims->blobs[i].done && !claims->blobs[i].data)
            *ARENA_PUSH(&task->arena, request.need.indexes, request.need.count) =
                claims->indexes[i];
    if (!request.need.count)
        return true;
    if (!task_tell(task, &request) ||
        !message_receive(&task->arena, task->wrapper, supply, SUPPLY_WAIT_MS) ||
        supply->kind != MESSAGE_SUPPLY || supply->fd_count != 1) {
        task->abandoned = true;
        return task_fail(task, FAULT_OTHER, "the wrapper has gone");
    }
    uint64_t offset = 0;
    for (struct cas_blob *blob = claims->blobs; blob < claims->blobs + claims->count; blob++) {
        if (blob->done || blob->data)
            continue;
        blob->fd = supply->fds[0];
        blob->offset = offset;
        offset += blob->digest.size;
    }
    return true;
}

/* A job slot limits the memory in batches. A racing wrapper keeps the slot that it has. */
static bool upload_claimed(struct task *task, const struct claims *claims) {
    struct message supply = {.fd_count = 0};
    bool needs_job_slot = task->job_slot != JOB_SLOT_COMPILE;
    bool done = task->backend->has_blobs(task, claims->blobs, claims->count) &&
                (!needs_job_slot || job_slot_take(task, JOB_SLOT_UPLOAD)) &&
                ask_wrapper(task, claims, &supply) &&
                task->backend->put_blobs(task, claims->blobs, claims->count);
    if (needs_job_slot)
        job_slot_take(task, JOB_SLOT_NONE);
    message_close_files(&supply);
    return done;
}

bool inputs_upload(struct task *task, const struct cas_blob *blobs, size_t count,
                   bool trusts_memory) {
    struct arena arena = {0};
    bool *dealt_with = ARENA_NEW(&arena, bool, count), done = true;
    struct claims claims = {ARENA_NEW(&arena, struct cas_blob, count),
                            ARENA_NEW(&arena, size_t, count), 0};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; !trusts_memory && i < count; i++) {
        struct note *note = find_note(&blobs[i].digest);
        if (note)
            note->trusted_until_ms = 0;
    }
    for (bool must_wait = true; done && must_wait;) {
        must_wait = claim(task, blobs, count, dealt_with, &claims);
        if (claims.count) {
            pthread_mutex_unlock(&lock);
            done = upload_claimed(task, &claims);
            pthread_mutex_lock(&lock);
            settle(task, &claims, done);
        } else if (must_wait) {
            done = task_wait(task, &settled, &lock);
        }
    }
    pthread_mutex_unlock(&lock);
    arena_release(&arena);
    return done;
}
