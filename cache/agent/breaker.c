#include "cache/agent/breaker.h"

#include "cache/util/clock.h"

#include <stdio.h>

enum {
    MOST_STRIKES = 3,
    SLOW_DIVISOR = 3, /* A lookup is slow once it has used this part of its patience. */
    CHEAP_HOLD_MS = 250,
    FIRST_HOLD_MS = 5000,
    LONGEST_HOLD_MS = 300000,
    SILENCE_MS = 5000,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool is_open, is_confirmed;
    enum fault fault;
    char cause[512];
    unsigned strikes;
    uint64_t since_ms, opened_ms, hold_ms, next_probe_ms;
} state;
static _Atomic int operations;

void breaker_count_operation(int change) {
    operations += change;
}

unsigned breaker_operations(void) {
    return (unsigned)operations;
}

bool breaker_is_closed(struct task *task) {
    pthread_mutex_lock(&lock);
    bool closed = !state.is_open || task_fail(task, state.fault, state.cause);
    pthread_mutex_unlock(&lock);
    return closed;
}

uint64_t breaker_outage_ms(void) {
    pthread_mutex_lock(&lock);
    uint64_t lasted = state.is_open ? clock_steady_ms() - state.since_ms : 0;
    pthread_mutex_unlock(&lock);
    return lasted;
}

bool breaker_spares_operations(struct task *task) {
    pthread_mutex_lock(&lock);
    bool is_confirmed = state.is_confirmed;
    pthread_mutex_unlock(&lock);
    return !is_confirmed || breaker_is_closed(task);
}

static bool was_slow(const struct task *task) {
    return !task->expects_load &&
           clock_steady_ms() - task->started_ms > task->patience_ms / SLOW_DIVISOR;
}

/* With the lock held. */
static void open_for(const struct task *task) {
    uint64_t now = clock_steady_ms();
    bool was_cheap = task->fault == FAULT_UNREACHABLE &&
                     now - task->started_ms <= task->patience_ms / SLOW_DIVISOR;
    if (!state.is_open && !was_cheap) {
        bool recurs = state.hold_ms && now - state.opened_ms < 2 * (uint64_t)LONGEST_HOLD_MS;
        state.hold_ms = !recurs                               ? FIRST_HOLD_MS
                        : 2 * state.hold_ms < LONGEST_HOLD_MS ? 2 * state.hold_ms
                                                              : LONGEST_HOLD_MS;
        state.opened_ms = now;
    }
    state.since_ms = state.is_open ? state.since_ms : now;
    /* Each probe may run the credential helper, so they grow rarer as the outage goes on. */
    state.next_probe_ms = now + (was_cheap       ? CHEAP_HOLD_MS
                                 : state.is_open ? FIRST_HOLD_MS + (now - state.since_ms) / 4
                                                 : state.hold_ms);
    state.is_open = true;
    state.strikes = 0;
    state.fault = task->trouble ? task->fault : FAULT_SLOW;
    (void)snprintf(state.cause, sizeof state.cause, "%s",
                   task->trouble ? task->trouble : "the server is too slow to be worth asking");
}

void breaker_record(const struct task *task, bool timed) {
    bool is_outage = timed ? fault_is_general(task->fault) : task->fault == FAULT_UNREACHABLE;
    uint64_t heard_ms = traffic.last_heard_ms;
    /* A busy server that answers others is not down. */
    if (task->expects_load && task->fault == FAULT_SLOW &&
        clock_steady_ms() - heard_ms < task->patience_ms / 2)
        return;
    pthread_mutex_lock(&lock);
    if (timed && !task->abandoned)
        state.strikes = task->trouble || was_slow(task) ? state.strikes + 1 : 0;
    if (!state.is_open && (is_outage || state.strikes >= MOST_STRIKES))
        open_for(task);
    pthread_mutex_unlock(&lock);
}

void breaker_record_flaw(const struct task *task) {
    pthread_mutex_lock(&lock);
    if (!state.is_open && was_slow(task))
        open_for(task);
    pthread_mutex_unlock(&lock);
}

bool breaker_probe(struct task *task, struct server_status *server) {
    const struct backend *backend = task->backend;
    struct entry_key absent = backend->entry_key(&task->arena, cas_digest_of(bytes_of("")), 0);
    bool answers = backend->connect(task, true, server);
    task->started_ms = answers ? clock_steady_ms() : task->started_ms;
    answers = answers && backend->get_entries(task, &absent, 1, &(struct remote_entry){0});
    server->round_trip_ms = clock_steady_ms() - task->started_ms;
    if (task->fault == FAULT_SLOW && backend->reconnect)
        backend->reconnect();
    pthread_mutex_lock(&lock);
    state.is_confirmed = !answers && !task->abandoned;
    if (answers && !was_slow(task))
        state.is_open = false;
    else if (!task->abandoned && (!answers || state.is_open))
        open_for(task);
    pthread_mutex_unlock(&lock);
    return answers;
}

static bool is_probe_due(uint64_t last_probe_ms) {
    uint64_t heard_ms = traffic.last_heard_ms, now = clock_steady_ms();
    pthread_mutex_lock(&lock);
    bool due = state.is_open
                   ? now >= state.next_probe_ms
                   : operations &&
                         now - (heard_ms > last_probe_ms ? heard_ms : last_probe_ms) > SILENCE_MS;
    pthread_mutex_unlock(&lock);
    return due;
}

static void *keep_probing(void *endpoint) {
    for (uint64_t last_probe_ms = 0;; clock_sleep_us(1000 * (uint64_t)CHEAP_HOLD_MS)) {
        if (!is_probe_due(last_probe_ms))
            continue;
        struct task task = task_new(endpoint, -1);
        task.expects_load = operations;
        task.patience_ms *= task.expects_load ? BUSY_PATIENCE : 1;
        breaker_probe(&task, &(struct server_status){0});
        task_release(&task);
        last_probe_ms = clock_steady_ms();
    }
    return NULL;
}

bool breaker_start(const struct endpoint *endpoint) {
    return start_thread(keep_probing, (void *)endpoint);
}
