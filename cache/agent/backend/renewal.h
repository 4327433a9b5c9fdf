/* Credentials that all tasks share, and that one task at a time gets afresh.
 *
 * Getting them may run a slow program. A task waits for that only if it cannot use the old ones, so
 * lookups go on while an upload that a read-only store has refused asks for better ones. */
#pragma once

#include "cache/agent/backend/task.h"

struct grant {
    struct arena arena; /* Holds the rest. */
    const void *value;
    const char *problem; /* If set, `value` must not be used. */
    const char *expiry;  /* A time as in RFC 3339, or NULL. */
};

struct renewal {
    pthread_mutex_t lock;
    pthread_cond_t renewed;
    struct grant grant;
    int64_t expires;
    uint64_t edition, stamp;
    bool is_coming;
};
#define RENEWAL_INITIALIZER                                                                        \
    { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .edition = 0 }

struct renewal_need {
    /* Fills in a grant that starts zeroed. */
    void (*get)(struct task *task, const char *subject, struct grant *grant);
    const char *subject;
    uint64_t refused; /* An edition that will not do, or 0. */
    uint64_t stamp;   /* Changes when what the credentials are read from does. */
};

/* Renews the grant if need be. On success the lock is held: copy the value, and then unlock it. */
bool renewal_lock(struct task *task, struct renewal *renewal, struct renewal_need need);
/* Runs a program for a grant, and returns NULL or what went wrong. `input` may be empty. */
const char *renewal_run(struct task *task, const char *const *argv, struct bytes input,
                        struct buffer *output);
