#include "cache/agent/folder/workers.h"

#include "cache/config/address.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_LEFT_BEHIND = 256 };

/* Freed by whoever is last to leave it: the task, or a worker. */
struct batch {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    void (*work)(struct worker *worker);
    struct pace pace;
    size_t running;
    bool is_given_up;
    const char *doing; /* At the first failure, or NULL. */
    int error;
    struct worker workers[];
};

static _Atomic size_t left_behind;

/* Takes the lock, and says whether the transfers may still be used. */
static bool enter(const struct worker *worker) {
    pthread_mutex_lock(&worker->batch->lock);
    return !worker->batch->is_given_up;
}

static bool leave(const struct worker *worker, size_t bytes, bool result) {
    pace_note(&worker->batch->pace, bytes);
    pthread_mutex_unlock(&worker->batch->lock);
    return result;
}

bool worker_begin(struct worker *worker) {
    bool is_wanted = enter(worker);
    if (is_wanted) {
        worker->transfer->found = true;
        transfer_begin(worker->transfer);
    }
    return leave(worker, 0, is_wanted);
}

bool worker_add(struct worker *worker, struct bytes bytes) {
    return leave(worker, bytes.size, enter(worker) && transfer_add(worker->transfer, bytes));
}

bool worker_read(struct worker *worker, uint64_t offset, char *into, size_t size) {
    return leave(worker, size,
                 enter(worker) && cas_blob_read(worker->transfer->upload, offset, into, size));
}

void worker_is_alive(struct worker *worker) {
    struct pace *pace = &worker->batch->pace;
    enter(worker);
    pace_note(pace, 0);
    pace->started_ms = pace->moved_ms;
    leave(worker, 0, true);
}

void worker_fail(struct worker *worker, const char *doing) {
    struct batch *batch = worker->batch;
    int error = errno;
    enter(worker);
    if (!batch->doing) {
        batch->doing = doing;
        batch->error = error;
    }
    leave(worker, 0, true);
}

/* Called with the lock held. */
static void let_go(struct batch *batch) {
    bool is_last = batch->is_given_up && !batch->running;
    pthread_mutex_unlock(&batch->lock);
    if (is_last) {
        pthread_cond_destroy(&batch->ended);
        pthread_mutex_destroy(&batch->lock);
        free(batch);
    }
}

static void *run_worker(void *argument) {
    struct worker *worker = argument;
    struct batch *batch = worker->batch;
    batch->work(worker);
    left_behind -= !enter(worker);
    if (!--batch->running)
        pthread_cond_signal(&batch->ended);
    let_go(batch);
    return NULL;
}

static enum fault fault_of(int error) {
    switch (error) {
    case EACCES:
    case EPERM:
    case EROFS:
        return FAULT_CREDENTIALS;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case EISDIR:
    case ELOOP:
    case ENOTDIR:
    case EAGAIN:
        return FAULT_OTHER;
    default:
        return FAULT_UNREACHABLE;
    }
}

bool workers_run(struct task *task, void (*work)(struct worker *worker), struct transfer *transfers,
                 size_t count) {
    const struct setting *of = task->settings->of;
    const char *folder = address_folder(&task->arena, of[SETTING_REMOTE].text);
    const char *silence = arena_concat(&task->arena, folder, " did not answer in time");
    if (left_behind >= MOST_LEFT_BEHIND)
        return task_fail(task, FAULT_SLOW, silence);
    struct batch *batch = malloc(sizeof *batch + count * sizeof *batch->workers);
    if (!batch)
        return task_fail_with_errno(task, "start a transfer");
    *batch = (struct batch){.work = work, .pace = pace_of(transfers, count)};
    pthread_mutex_init(&batch->lock, NULL);
    pthread_cond_init(&batch->ended, NULL);
    pthread_mutex_lock(&batch->lock);
    bool done = true;
    for (size_t i = 0; done && i < count; i++) {
        struct worker *worker = &batch->workers[i];
        *worker = (struct worker){.max_size = of[SETTING_REMOTE_MAX_SIZE].number,
                                  .batch = batch,
                                  .transfer = &transfers[i]};
        worker->upload_size = transfers[i].upload ? transfers[i].upload->digest.size : 0;
        (void)snprintf(worker->folder, sizeof worker->folder, "%s", folder);
        (void)snprintf(worker->name, sizeof worker->name, "%s", transfers[i].name);
        done = start_thread(run_worker, worker) ||
               task_fail(task, FAULT_OTHER, "the agent could not start a thread");
        batch->running += done;
        traffic.calls++;
    }
    while (done && batch->running)
        done = pace_has_stalled(&batch->pace, task) ? task_fail(task, FAULT_SLOW, silence)
                                                    : task_wait(task, &batch->ended, &batch->lock);
    if (batch->doing)
        done = task_fail(task, fault_of(batch->error),
                         arena_format(&task->arena, "cannot %s %s: %s", batch->doing, folder,
                                      strerror(batch->error)));
    batch->is_given_up = true;
    left_behind += batch->running;
    let_go(batch);
    return done;
}
