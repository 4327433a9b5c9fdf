/* Runs each transfer on a thread of its own, since a call on a mount that hangs never returns.
 *
 * The task gives up on threads that stall, and leaves them behind. So a worker has copies of what
 * it needs, and reaches its transfer only through the functions here, which fail from then on. */
#pragma once

#include "cache/agent/keyed/transfer.h"

#include <limits.h>

struct worker {
    char folder[PATH_MAX]; /* The shared one's path. */
    uint64_t max_size;
    char name[72];
    uint64_t upload_size;

    /* The rest is not for `work`. */
    struct batch *batch;
    struct transfer *transfer;
};

bool workers_run(struct task *task, void (*work)(struct worker *worker), struct transfer *transfers,
                 size_t count);

/* For a download: says that it is found, and then adds to it. Both fail if no more is wanted. */
bool worker_begin(struct worker *worker);
bool worker_add(struct worker *worker, struct bytes bytes);
/* Reads a piece of an upload. */
bool worker_read(struct worker *worker, uint64_t offset, char *into, size_t size);
/* Call often during long work that moves no bytes. */
void worker_is_alive(struct worker *worker);
/* Makes errno the task's failure. `doing` is a constant such as "write to". */
void worker_fail(struct worker *worker, const char *doing);
