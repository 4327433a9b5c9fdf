#include "wrapper/governor/governor.h"

#include "cache/util/clock.h"
#include "cache/util/os.h"
#include "cache/util/wait.h"
#include "wrapper/governor/policy.h"
#include "wrapper/process/process.h"
#include "wrapper/process/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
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
static uint64_t need_of(const struct admission *admission) {
    const struct peaks *peaks = &admission->peaks;
    uint64_t need = peaks->estimate + peaks->estimate / 32;
    return peaks->recorded ? need : MIN(need, admission->claim.limit - admission->claim.limit / 3);
}

/* A guess is halved again and again while no step starts or ends. A larger one is given longer,
 * since it would cost more to be wrong. */
static uint64_t need_after_standstill(const struct admission *admission, uint64_t standstill_ms) {
    enum { MIB = 1 << 20, HALF_LIFE_MS_PER_MIB = 125, LEAST_NEED = 16 * MIB };
    uint64_t need = need_of(admission);
    if (admission->peaks.recorded || need <= LEAST_NEED)
        return need;
    for (uint64_t halvings = standstill_ms / (need / MIB * HALF_LIFE_MS_PER_MIB);
         halvings && need > LEAST_NEED; halvings--)
        need /= 2;
    return need;
}

/* Others may count a waiting step's claim without checking its lock, so the claim is withdrawn. */
static void depart(struct admission *admission) {
    if (!(admission->claim.flags & CLAIM_RUNNING))
        reservations_write(&admission->reservations, &(struct claim){.flags = CLAIM_STUCK});
    reservations_close(&admission->reservations);
}

/* A retry has had to queue once already, so it goes ahead of all that wait for a first run. */
static void skip_the_queue(struct admission *admission) {
    reservations_read(&admission->reservations);
    for (size_t i = 0; i < admission->reservations.count; i++) {
        const struct claim *other = &admission->reservations.claims[i];
        if (!(other->flags & (CLAIM_RUNNING | CLAIM_ALONE)) &&
            other->arrived_ns <= admission->claim.arrived_ns)
            admission->claim.arrived_ns = other->arrived_ns - 1;
    }
}

/* Returns false if the step has no turn to wait for. */
static bool arrive(struct admission *admission, const struct step *step) {
    admission->peak = 0;
    admission->is_named =
        step->stage ? step->stage->is_governed : !compiler_is_nested() && !is_a_question(step);
    if (!admission->is_named)
        return false;
    peaks_open(&admission->peaks, step);
    admission->budget = budget_of(step->settings->of[SETTING_MEMORY].text);
    admission->patience_ms = uses_a_pipe(step) ? PIPE_PATIENCE_MS : PATIENCE_MS;
    admission->claim = (struct claim){.arrived_ns = clock_steady_ns(),
                                      .flags = admission->alone ? CLAIM_ALONE : 0,
                                      .ceiling = admission->budget.ceiling,
                                      .limit = budget_limit(&admission->budget, 0)};
    admission->claim.need = need_of(admission);
    if (getentropy(&admission->claim.id, sizeof admission->claim.id) != 0)
        admission->claim.id = admission->claim.arrived_ns;
    if (admission->budget.kind == BUDGET_OFF ||
        !reservations_open(&admission->reservations, &step->store->folder) ||
        !reservations_take_slot(&admission->reservations))
        return false;
    if (admission->alone)
        skip_the_queue(admission);
    return true;
}

static bool announce(struct admission *admission, bool running) {
    admission->claim.flags &= ~(uint64_t)CLAIM_RUNNING;
    admission->claim.flags |= running ? CLAIM_RUNNING : 0;
    return reservations_write(&admission->reservations, &admission->claim);
}

/* If the reservations cannot be written, the step does not wait. */
static bool has_room(struct admission *admission, bool running) {
    struct reservations *reservations = &admission->reservations;
    struct claim *claim = &admission->claim;
    if (!announce(admission, running))
        return true;
    reservations_read(reservations);
    claim->limit =
        budget_limit(&admission->budget,
                     policy_in_use(reservations->claims, reservations->count, claim->ceiling));
    reservations->claims[reservations->count] = *claim;
    return policy_admits(reservations->claims, ++reservations->count, claim);
}

/* It claims to run and then looks, so that two steps never take the same room. */
static bool try_to_start(struct admission *admission) {
    if (has_room(admission, true))
        return true;
    announce(admission, false);
    return false;
}

static bool is_interrupted(struct admission *admission) {
    bool from_parent;
    for (int number; (number = signals_next(&from_parent));)
        admission->interrupted_by = number == SIGCHLD ? admission->interrupted_by : number;
    return admission->interrupted_by;
}

static void pause_for(int signals, uint64_t milliseconds) {
    poll(&(struct pollfd){signals, POLLIN, 0}, 1, (int)milliseconds);
}

/* Steps far back in the queue look less often, so that a long queue costs little. */
static uint64_t next_pause_ms(const struct admission *admission) {
    enum { SHORTEST_MS = 5, PER_STEP_AHEAD_MS = 4 };
    uint64_t pause = SHORTEST_MS;
    for (size_t i = 0; i < admission->reservations.count; i++) {
        const struct claim *other = &admission->reservations.claims[i];
        if (!(other->flags & CLAIM_RUNNING) && other->arrived_ns < admission->claim.arrived_ns)
            pause += PER_STEP_AHEAD_MS;
    }
    return pause < SINGLE_FLIGHT_HEARTBEAT_MS ? pause : SINGLE_FLIGHT_HEARTBEAT_MS;
}

/* A number that changes whenever a step starts or ends. */
static uint64_t running_mark(const struct admission *admission) {
    uint64_t mark = 0;
    for (size_t i = 0; i < admission->reservations.count; i++) {
        const struct claim *other = &admission->reservations.claims[i];
        mark += (other->flags & CLAIM_RUNNING) && other->id != admission->claim.id ? other->id : 0;
    }
    return mark;
}

static void estimate_anew(struct admission *admission, uint64_t standstill_ms) {
    peaks_estimate(&admission->peaks);
    admission->claim.need = need_after_standstill(admission, standstill_ms);
}

/* The step that made room may have recorded its peak since the estimate before. */
static bool takes_its_turn(struct admission *admission, uint64_t standstill_ms) {
    estimate_anew(admission, standstill_ms);
    if (!has_room(admission, false))
        return false;
    estimate_anew(admission, standstill_ms);
    return try_to_start(admission);
}

static void wait_for_room(struct admission *admission, struct single_flight *flight) {
    int signals = signals_catch();
    struct wait_timer wait = wait_begin();
    uint64_t looked_at = clock_steady_ms(), moved_at = looked_at, mark = running_mark(admission);
    do {
        if (wait_turns_long(&wait))
            wait_explain(governor_describe_wait(admission));
        pause_for(signals, next_pause_ms(admission));
        if (flight)
            single_flight_heartbeat(flight);
        if (clock_steady_ms() - looked_at > GAP_MS && announce(admission, false)) {
            pause_for(signals, RECOVERY_MS);
            mark = 0;
        }
        looked_at = clock_steady_ms();
        moved_at = running_mark(admission) == mark ? moved_at : looked_at;
        mark = running_mark(admission);
        budget_refresh(&admission->budget);
    } while (!is_interrupted(admission) && !takes_its_turn(admission, looked_at - moved_at));
    signals_stop_catching();
    is_interrupted(admission);
}

/* A nested call that has lost CCSHIM_INSIDE: the step around it accounts for its memory. */
static bool starts_now(struct admission *admission, const struct step *step) {
    if (!arrive(admission, step) || try_to_start(admission))
        return true;
    admission->is_inside_another =
        !step->stage && reservations_has_ancestor(&admission->reservations);
    if (!admission->is_inside_another)
        return false;
    depart(admission);
    return true;
}

static void begin(struct admission *admission) {
    admission->is_admitted = true;
    admission->busy_at_ms = admission->grew_at_ms = clock_steady_ms();
    admission->level = 0;
    admission->full_need = need_of(admission);
    /* It may have got in on a lowered guess, and those behind it must not do so all at once. */
    if (admission->claim.need < admission->full_need) {
        admission->claim.need = admission->full_need;
        reservations_write(&admission->reservations, &admission->claim);
    }
    admission->window = (struct window){.opened_ms = admission->busy_at_ms};
}

void governor_admit(struct admission *admission, const struct step *step,
                    struct single_flight *flight) {
    if (admission->is_admitted)
        return;
    if (!starts_now(admission, step)) {
        uint64_t since_ns = clock_steady_ns();
        wait_for_room(admission, flight);
        admission->waited_us += (clock_steady_ns() - since_ns) / NS_PER_US;
    }
    begin(admission);
}

bool governor_try_admit(struct admission *admission, const struct step *step) {
    if (admission->is_admitted)
        return true;
    if (starts_now(admission, step))
        begin(admission);
    else
        governor_leave(admission, NULL);
    return admission->is_admitted;
}

static uint64_t spare_bytes(const struct admission *admission) {
    const struct reservations *list = &admission->reservations;
    uint64_t limit = admission->claim.limit, claimed = admission->claim.need;
    struct os_memory memory;
    if (!list->copy_count) {
        limit = os_read_memory(&memory) ? memory.available : 0;
        claimed = admission->is_named ? admission->peaks.estimate : 0;
    }
    for (size_t i = 0; list->copy_count && i < list->count; i++) {
        const struct claim *other = &list->claims[i];
        if (other->id == admission->claim.id)
            continue;
        if (!(other->flags & CLAIM_RUNNING))
            return 0;
        claimed += MIN(other->need, limit);
    }
    return limit > claimed ? limit - claimed : 0;
}

bool governor_has_room_for(const struct admission *admission, uint64_t extra_bytes) {
    return admission->is_admitted && !admission->alone && spare_bytes(admission) > extra_bytes &&
           !os_has_memory_pressure();
}

static bool has_idle_core(const struct step *step, unsigned cores) {
    struct reservations list = {0};
    unsigned running = 0;
    if (!reservations_open(&list, &step->store->folder))
        return false;
    reservations_read(&list);
    for (size_t i = 0; i < list.count; i++)
        running += (list.claims[i].flags & (CLAIM_RUNNING | CLAIM_IDLE)) == CLAIM_RUNNING;
    reservations_close(&list);
    return running < cores;
}

void governor_await_core(const struct step *step, struct single_flight *flight) {
    enum { PAUSE_US = 25000 };
    if (step->stage->core_lock < 0)
        return;
    for (unsigned cores = os_count_cores();
         fcntl(step->stage->core_lock, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 &&
         (errno == EAGAIN || errno == EACCES);) {
        /* The stage that has the lock may be about to make its claim. */
        clock_sleep_us(PAUSE_US);
        single_flight_heartbeat(flight);
        if (has_idle_core(step, cores))
            return;
    }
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

static void revise_need(struct admission *admission, const struct usage *usage, uint64_t now) {
    /* It has outgrown its estimate, and the wrapper may not live to record that. */
    if (usage->memory > admission->full_need) {
        admission->full_need = usage->memory + usage->memory / 8;
        peaks_raise(&admission->peaks, usage->memory);
    }
    if (!usage->is_known || usage->memory > admission->level + admission->level / 8) {
        admission->level = usage->memory;
        admission->grew_at_ms = now;
    }
    bool is_settled = !admission->peaks.recorded && now - admission->grew_at_ms >= SETTLED_MS;
    admission->claim.need = is_settled
                                ? MIN(admission->full_need, admission->peak + admission->peak / 2)
                                : admission->full_need;
}

/* What it has taken so far is all that it will be expected to take. */
static bool yields_to_stages(struct admission *admission) {
    if (!admission->has_stages || !*admission->has_stages)
        return false;
    if (admission->is_named && admission->peak)
        peaks_learn(&admission->peaks, admission->peak);
    admission->is_named = false;
    depart(admission);
    return true;
}

void governor_heartbeat(void *context) {
    struct admission *admission = context;
    if (yields_to_stages(admission))
        return;
    struct usage usage = process_usage();
    struct claim *claim = &admission->claim;
    uint64_t now = clock_steady_ms();
    admission->peak = MAX(admission->peak, usage.memory);
    if (is_busy(&admission->window, &usage, now))
        admission->busy_at_ms = now;
    if (admission->is_named)
        revise_need(admission, &usage, now);
    uint64_t idle_ms = now - admission->busy_at_ms;
    claim->in_use = usage.memory;
    claim->flags &= ~(uint64_t)(CLAIM_IDLE | CLAIM_STUCK);
    claim->flags |= idle_ms > IDLE_MS ? CLAIM_IDLE : 0;
    if (idle_ms > admission->patience_ms || (usage.any_stopped && idle_ms > IDLE_MS))
        claim->flags |= CLAIM_STUCK;
    reservations_write(&admission->reservations, claim);
}

void governor_attach(struct admission *admission, struct launch *launch) {
    launch->tick = governor_heartbeat;
    launch->tick_context = admission;
    launch->interrupted_by = admission->interrupted_by;
}

void governor_leave(struct admission *admission, const struct report *report) {
    yields_to_stages(admission);
    if (report)
        admission->peak = MAX(admission->peak, report->peak_memory);
    /* A step that failed may have stopped early, and a retry must not undo what was raised. */
    if (admission->is_named && report && report_succeeded(report) && !admission->alone)
        peaks_learn(&admission->peaks, admission->peak);
    else if (admission->is_named && report &&
             (admission->alone || admission->peak > admission->peaks.estimate))
        peaks_raise(&admission->peaks, admission->peak);
    peaks_close(&admission->peaks);
    depart(admission);
    admission->is_admitted = false;
}

void governor_raise(struct admission *admission) {
    uint64_t known = MAX(admission->peak, admission->peaks.estimate);
    if (admission->is_named)
        peaks_raise(&admission->peaks, known + known / 2);
    peaks_close(&admission->peaks);
}
