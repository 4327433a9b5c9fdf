#include "cache/agent/execute.h"

#include "cache/agent/breaker.h"
#include "cache/agent/entries.h"
#include "cache/agent/job_slots.h"
#include "cache/util/clock.h"

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };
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

/* Uploads the inputs of an execution. A file that many executions need is uploaded only once.
 *
 * The agent remembers for a few minutes which blobs the server has. An execution claims those that
 * are not known, asks the server, and uploads the missing ones; the others that need them wait.
 * The wrapper is asked for those that have no data, by index. Without `trusts_memory`, the server
 * is asked about all of them. */
static bool inputs_upload(struct task *task, const struct cas_blob *blobs, size_t count,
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

static bool is_wanted(struct task *task, const struct operation *operation) {
    if (operation->request->races)
        job_slot_offer(task);
    return breaker_spares_operations(task);
}

/* In a task of its own, since the first has failed. */
static void cancel(const struct task *task, const char *name) {
    struct task canceller = task_new(&(struct endpoint){task->settings, task->backend},
                                     task->abandoned ? -1 : task->wrapper);
    canceller.action_id = task->action_id;
    if (breaker_is_closed(&canceller))
        task->backend->cancel(&canceller, name);
    task_release(&canceller);
}

static bool upload_and_run(struct task *task, struct operation *operation, bool trusts_memory) {
    operation->blob_count = operation->request->inputs.count;
    task->backend->describe(task, operation);
    if (!inputs_upload(task, operation->blobs, operation->blob_count, trusts_memory))
        return false;
    bool done = task->backend->execute(task, operation);
    if (task->abandoned)
        job_slot_take(task, JOB_SLOT_NONE);
    if (operation->name)
        cancel(task, operation->name);
    return done;
}

static bool run(struct task *task, const struct execution *request, struct message *reply) {
    struct operation operation = {request, .is_wanted = is_wanted};
    for (size_t i = 0; i < request->inputs.count; i++) {
        const struct named_file *input = &request->inputs.items[i];
        *ARENA_PUSH(&task->arena, operation.blobs, operation.blob_count) = (struct cas_blob){
            .digest = input->digest,
            .data = input->content.size == input->digest.size ? input->content.data : NULL,
            .fd = -1};
    }
    if (!upload_and_run(task, &operation, true)) {
        if (!operation.may_work_next_time)
            return false;
        task_clear_failure(task);
        if (!upload_and_run(task, &operation, false))
            return false;
    }
    if (operation.exit_code == CANNOT_EXECUTE || operation.exit_code == NOT_FOUND)
        return task_fail(
            task, FAULT_WORKER,
            "the worker cannot run ccshim's program: it may be of another system or architecture");
    if (operation.exit_code)
        return task_fail(task, FAULT_OTHER,
                         arena_format(&task->arena,
                                      "the action was killed, or ended with exit code %d",
                                      operation.exit_code));
    return entry_download(task, &operation.outputs, reply);
}

bool execute(struct task *task, const struct execution *request, struct message *reply) {
    struct server_status server;
    job_slot_take(task, JOB_SLOT_NONE);
    task->patience_ms *= BUSY_PATIENCE;
    task->is_patient = task->expects_load = true;
    task->target_id = request->target;
    if (!breaker_is_closed(task) || !task->backend->connect(task, false, &server))
        return false;
    if (!server.executes)
        return task_fail(task, FAULT_REQUEST,
                         task->backend->execute
                             ? "the server does not offer execution"
                             : "this remote is only a cache: remote_exec needs a gRPC server");
    if (request->races)
        job_slot_offer(task);
    breaker_count_operation(1);
    bool done = run(task, request, reply);
    breaker_count_operation(-1);
    breaker_record(task, false);
    return done;
}
