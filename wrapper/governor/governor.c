#include "wrapper/governor/governor.h"

#include "cache/util/clock.h"
#include "cache/util/paths.h"
#include "cache/util/wait.h"
#include "wrapper/governor/policy.h"
#include "wrapper/process/process.h"
#include "wrapper/process/signals.h"

#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    /* An idle step may be waiting for another. */
    IDLE_MS = 5000,
    PATIENCE_MS = 60000,
    PIPE_PATIENCE_MS = 1000,
    /* After being stopped together, running steps get this long to renew their claims. */
    GAP_MS = 2000,
    RECOVERY_MS = 3 * RUN_TICK_MS,
    /* A running step that has not grown for this long has shown its size better than a guess. */
    SETTLED_MS = 3000,
};

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static bool is_pipe(const char *path) {
    struct stat status;
    return !strcmp(path, "-") || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
}

/* The other end may be a step that waits for this one's memory. */
static bool uses_a_pipe(const struct step *step) {
    const struct command *command = &step->command;
    const struct argument *output = command_find(command, ROLE_OUTPUT, NULL);
    return (output ? is_pipe(output->value) : command->mode == MODE_PREPROCESS) ||
           (command->source && step->stdin_fd < 0 && is_pipe(command->source->value)) ||
           step_uses_descriptors(step);
}

/* Such as --version, which a build may ask while everything else waits. */
static bool is_a_question(const struct step *step) {
    return !step->command.source && !command_find(&step->command, ROLE_OUTPUT, NULL);
}

/* No two runs of a step take quite the same. A guess leaves room for a light step beside it, but
 * not for another like itself. */
static uint64_t need_of(const struct share *share) {
    const struct peaks *peaks = &share->peaks;
    uint64_t need = peaks->estimate + peaks->estimate / 32;
    return peaks->recorded ? need : smaller(need, share->claim.limit - share->claim.limit / 3);
}

/* A guess is halved again and again while no step starts or ends. A larger one is given longer,
 * since it would cost more to be wrong. */
static uint64_t need_after_standstill(const struct share *share, uint64_t standstill_ms) {
    enum { MIB = 1 << 20, HALF_LIFE_MS_PER_MIB = 125, LEAST_NEED = 16 * MIB };
    uint64_t need = need_of(share);
    if (share->peaks.recorded || need <= LEAST_NEED)
        return need;
    for (uint64_t halvings = standstill_ms / (need / MIB * HALF_LIFE_MS_PER_MIB);
         halvings && need > LEAST_NEED; halvings--)
        need /= 2;
    return need;
}

/* Others may take a waiting step's word for it that it is there, so that is taken back. */
static void depart(struct share *share) {
    if (!(share->claim.flags & CLAIM_RUNNING))
        reservations_write(&share->reservations, &(struct claim){.flags = CLAIM_STUCK});
    reservations_close(&share->reservations);
}

/* A retry has had to queue once already, so it goes ahead of all that wait for a first run. */
static void skip_the_queue(struct share *share) {
    reservations_read(&share->reservations);
    for (size_t i = 0; i < share->reservations.count; i++) {
        const struct claim *other = &share->reservations.claims[i];
        if (!(other->flags & (CLAIM_RUNNING | CLAIM_ALONE)) &&
            other->arrived_ns <= share->claim.arrived_ns)
            share->claim.arrived_ns = other->arrived_ns - 1;
    }
}

/* Returns false if the step has no turn to wait for. */
static bool arrive(struct share *share, const struct step *step) {
    share->peak = 0;
    share->is_named = !compiler_is_nested() && !is_a_question(step);
    if (!share->is_named)
        return false;
    peaks_open(&share->peaks, step);
    share->budget = budget_of(step->settings->of[SETTING_MEMORY].text);
    share->patience_ms = uses_a_pipe(step) ? PIPE_PATIENCE_MS : PATIENCE_MS;
    share->claim = (struct claim){.arrived_ns = clock_steady_ns(),
                                  .flags = share->alone ? CLAIM_ALONE : 0,
                                  .ceiling = share->budget.ceiling,
                                  .limit = budget_limit(&share->budget, 0)};
    share->claim.need = need_of(share);
    if (getentropy(&share->claim.id, sizeof share->claim.id) != 0)
        share->claim.id = share->claim.arrived_ns;
    if (share->budget.kind == BUDGET_OFF ||
        !reservations_open(&share->reservations, &step->store->folder) ||
        !reservations_take_slot(&share->reservations))
        return false;
    if (share->alone)
        skip_the_queue(share);
    return true;
}

static bool announce(struct share *share, bool running) {
    share->claim.flags &= ~(uint64_t)CLAIM_RUNNING;
    share->claim.flags |= running ? CLAIM_RUNNING : 0;
    return reservations_write(&share->reservations, &share->claim);
}

/* A roster that fails holds no one up. */
static bool has_room(struct share *share, bool running) {
    struct reservations *reservations = &share->reservations;
    struct claim *claim = &share->claim;
    if (!announce(share, running))
        return true;
    reservations_read(reservations);
    claim->limit = budget_limit(
        &share->budget, policy_in_use(reservations->claims, reservations->count, claim->ceiling));
    reservations->claims[reservations->count] = *claim;
    return policy_admits(reservations->claims, ++reservations->count, claim);
}

/* It claims to run and then looks, so that two steps never take the same room. */
static bool try_to_start(struct share *share) {
    if (has_room(share, true))
        return true;
    announce(share, false);
    return false;
}

static bool is_interrupted(struct share *share) {
    bool from_parent;
    for (int number; (number = signals_next(&from_parent));)
        share->interrupted_by = number == SIGCHLD ? share->interrupted_by : number;
    return share->interrupted_by;
}

static void pause_for(int signals, uint64_t milliseconds) {
    poll(&(struct pollfd){signals, POLLIN, 0}, 1, (int)milliseconds);
}

/* Steps far back in the queue look less often, so that a long queue costs little. */
static uint64_t next_pause_ms(const struct share *share) {
    enum { SHORTEST_MS = 5, PER_ELDER_MS = 4 };
    uint64_t pause = SHORTEST_MS;
    for (size_t i = 0; i < share->reservations.count; i++) {
        const struct claim *other = &share->reservations.claims[i];
        if (!(other->flags & CLAIM_RUNNING) && other->arrived_ns < share->claim.arrived_ns)
            pause += PER_ELDER_MS;
    }
    return pause < SINGLE_FLIGHT_HEARTBEAT_MS ? pause : SINGLE_FLIGHT_HEARTBEAT_MS;
}

/* A number that changes whenever a step starts or ends. */
static uint64_t running_mark(const struct share *share) {
    uint64_t mark = 0;
    for (size_t i = 0; i < share->reservations.count; i++) {
        const struct claim *other = &share->reservations.claims[i];
        mark += (other->flags & CLAIM_RUNNING) && other->id != share->claim.id ? other->id : 0;
    }
    return mark;
}

static void wait_for_room(struct share *share, struct single_flight *single_flight) {
    int signals = signals_catch();
    struct wait_timer wait = wait_begin();
    uint64_t looked_at = clock_steady_ms(), moved_at = looked_at, mark = running_mark(share);
    do {
        if (wait_turns_long(&wait))
            wait_explain(governor_describe_wait(share));
        pause_for(signals, next_pause_ms(share));
        if (single_flight)
            single_flight_heartbeat(single_flight);
        if (clock_steady_ms() - looked_at > GAP_MS && announce(share, false)) {
            pause_for(signals, RECOVERY_MS);
            mark = 0;
        }
        looked_at = clock_steady_ms();
        moved_at = running_mark(share) == mark ? moved_at : looked_at;
        mark = running_mark(share);
        budget_refresh(&share->budget);
        peaks_estimate(&share->peaks);
        share->claim.need = need_after_standstill(share, looked_at - moved_at);
    } while (!is_interrupted(share) && !(has_room(share, false) && try_to_start(share)));
    signals_stop_catching();
    is_interrupted(share);
}

/* A nested call that has lost CCSHIM_INSIDE: the step around it accounts for its memory. */
static bool starts_now(struct share *share, const struct step *step) {
    if (!arrive(share, step) || try_to_start(share))
        return true;
    if (!reservations_has_ancestor(&share->reservations))
        return false;
    depart(share);
    return true;
}

static void begin(struct share *share) {
    share->is_admitted = true;
    share->busy_at_ms = share->grew_at_ms = clock_steady_ms();
    share->level = 0;
    share->full_need = need_of(share);
    /* It may have got in on a lowered guess, and those behind it must not do so all at once. */
    if (share->claim.need < share->full_need) {
        share->claim.need = share->full_need;
        reservations_write(&share->reservations, &share->claim);
    }
    share->window = (struct window){.opened_ms = share->busy_at_ms};
}

void governor_admit(struct share *share, const struct step *step,
                    struct single_flight *single_flight) {
    if (share->is_admitted)
        return;
    if (!starts_now(share, step)) {
        uint64_t since_ns = clock_steady_ns();
        wait_for_room(share, single_flight);
        share->waited_us += (clock_steady_ns() - since_ns) / NS_PER_US;
    }
    begin(share);
}

bool governor_try_admit(struct share *share, const struct step *step) {
    if (share->is_admitted)
        return true;
    if (starts_now(share, step))
        begin(share);
    else
        governor_leave(share, NULL);
    return share->is_admitted;
}

/* A step that is short of a processor, or swapping, is busy. One that only polls is not. */
static bool is_busy(struct window *window, const struct usage *usage, uint64_t now) {
    enum { WINDOW_MS = 1000, WORK_MS = 200, ACTIVE_HEARTBEATS = 5 };
    window->active_heartbeats += usage->any_active;
    bool busy = !usage->is_known || window->active_heartbeats >= ACTIVE_HEARTBEATS ||
                usage->processor_ms >= window->processor_ms + WORK_MS;
    if (busy || now - window->opened_ms >= WINDOW_MS)
        *window = (struct window){now, usage->processor_ms, 0};
    return busy;
}

static void revise_need(struct share *share, const struct usage *usage, uint64_t now) {
    /* It has outgrown its estimate, and the wrapper may not live to record that. */
    if (usage->memory > share->full_need) {
        share->full_need = usage->memory + usage->memory / 8;
        peaks_raise(&share->peaks, usage->memory);
    }
    if (!usage->is_known || usage->memory > share->level + share->level / 8) {
        share->level = usage->memory;
        share->grew_at_ms = now;
    }
    bool is_settled = !share->peaks.recorded && now - share->grew_at_ms >= SETTLED_MS;
    share->claim.need =
        is_settled ? smaller(share->full_need, share->peak + share->peak / 2) : share->full_need;
}

void governor_heartbeat(void *context) {
    struct share *share = context;
    struct usage usage = process_usage();
    struct claim *claim = &share->claim;
    uint64_t now = clock_steady_ms();
    share->peak = larger(share->peak, usage.memory);
    if (is_busy(&share->window, &usage, now))
        share->busy_at_ms = now;
    if (share->is_named)
        revise_need(share, &usage, now);
    uint64_t idle_ms = now - share->busy_at_ms;
    claim->in_use = usage.memory;
    claim->flags &= ~(uint64_t)(CLAIM_IDLE | CLAIM_STUCK);
    claim->flags |= idle_ms > IDLE_MS ? CLAIM_IDLE : 0;
    if (idle_ms > share->patience_ms || (usage.any_stopped && idle_ms > IDLE_MS))
        claim->flags |= CLAIM_STUCK;
    reservations_write(&share->reservations, claim);
}

void governor_attach(struct share *share, struct launch *launch) {
    launch->tick = governor_heartbeat;
    launch->tick_context = share;
    launch->interrupted_by = share->interrupted_by;
}

void governor_leave(struct share *share, const struct report *report) {
    if (report)
        share->peak = larger(share->peak, report->peak_memory);
    /* A step that failed may have stopped early, and a retry must not undo what was raised. */
    if (share->is_named && report && report_succeeded(report) && !share->alone)
        peaks_learn(&share->peaks, share->peak);
    else if (share->is_named && report && (share->alone || share->peak > share->peaks.estimate))
        peaks_raise(&share->peaks, share->peak);
    peaks_close(&share->peaks);
    depart(share);
    share->is_admitted = false;
}

void governor_raise(struct share *share) {
    uint64_t known = larger(share->peak, share->peaks.estimate);
    if (share->is_named)
        peaks_raise(&share->peaks, known + known / 2);
    peaks_close(&share->peaks);
}
