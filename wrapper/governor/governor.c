#include "wrapper/governor/governor.h"

#include "cache/util/clock.h"
#include "cache/util/os.h"
#include "cache/util/wait.h"
#include "wrapper/governor/policy.h"
#include "wrapper/governor/running.h"
#include "wrapper/governor/traits.h"
#include "wrapper/process/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

/* After being stopped together, running steps get this long to renew their claims. */
enum { GAP_MS = 2000, RECOVERY_MS = 3 * RUN_TICK_MS };

/* No two runs of a step take quite the same. A guess leaves room for a light step beside it, but
 * not for another like itself. */
static uint64_t need_for(const struct admission *admission, uint64_t estimate) {
    uint64_t need = estimate + estimate / 32, limit = policy_tightest(&admission->claim)->limit;
    return MAX(admission->least_need,
               admission->peaks.recorded ? need : MIN(need, limit - limit / 3));
}

static uint64_t need_of(const struct admission *admission) {
    return need_for(admission, admission->peaks.estimate);
}

/* A guess is halved again and again while no step starts or ends. A larger one is given longer,
 * since it would cost more to be wrong. */
static uint64_t need_after_standstill(const struct admission *admission, uint64_t standstill_ms) {
    enum { MIB = 1 << 20, HALF_LIFE_MS_PER_MIB = 125, LEAST_NEED = 16 * MIB };
    uint64_t need = need_of(admission);
    if (admission->peaks.recorded || admission->restarts || need <= LEAST_NEED)
        return need;
    for (uint64_t halvings = standstill_ms / (need / MIB * HALF_LIFE_MS_PER_MIB);
         halvings && need > LEAST_NEED; halvings--)
        need /= 2;
    return need;
}

static void set_need(struct admission *admission, uint64_t standstill_ms) {
    admission->claim.need = need_after_standstill(admission, standstill_ms);
    admission->claim.expected =
        MIN(admission->claim.need, need_for(admission, admission->peaks.typical));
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
    admission->peak = admission->least_need = 0;
    admission->has_judged_command = false;
    admission->is_named =
        step->stage ? step->stage->is_governed : !compiler_is_nested() && !step_is_a_question(step);
    if (!admission->is_named)
        return false;
    peaks_open(&admission->peaks, step, admission->remote_peak);
    admission->budget = budget_of(step->settings->of[SETTING_MEMORY].text);
    admission->claim = (struct claim){.arrived_ns = clock_steady_ns(),
                                      .flags = (admission->alone ? CLAIM_ALONE : 0) |
                                               (step_uses_a_pipe(step) ? CLAIM_PIPED : 0)};
    budget_allow(&admission->budget, &admission->claim, NULL, 0);
    set_need(admission, 0);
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
    admission->claim.started_ns = clock_steady_ns();
    return reservations_write(&admission->reservations, &admission->claim);
}

static bool has_idle_core_now(struct admission *admission) {
    const struct reservations *list = &admission->reservations;
    admission->cores = admission->cores ? admission->cores : os_count_cores();
    return policy_count_busy(list->claims, list->count, &admission->claim) < admission->cores;
}

/* A wrong estimate costs little if the step can be restarted, and its core would be idle anyway.
 * With every core busy, a guess gains nothing by starting, and would slow the steps whose memory it
 * may come to need. So then it must have room to be wrong. */
static bool fits(struct admission *admission) {
    enum { GUESS_MARGIN = 3 };
    struct reservations *list = &admission->reservations;
    const struct claim *claim = &admission->claim;
    struct claim doubted = *claim;
    doubted.need *= admission->peaks.recorded ? 1 : GUESS_MARGIN;
    if (policy_admits(list->claims, list->count, &doubted, false))
        return true;
    bool is_safe = policy_admits(list->claims, list->count, claim, false);
    if (!is_safe && (admission->restarts || !policy_admits(list->claims, list->count, claim, true)))
        return false;
    if (is_safe == has_idle_core_now(admission))
        return is_safe;
    bool can_restart = !step_family(admission->peaks.step)->has_stages &&
                       running_may_be_repeated(admission, REPEAT_UNOBSERVED);
    return can_restart ? !is_safe : is_safe;
}

/* If the reservations cannot be written, the step does not wait. */
static bool has_room(struct admission *admission, bool running) {
    struct reservations *reservations = &admission->reservations;
    struct claim *claim = &admission->claim;
    if (!announce(admission, running))
        return true;
    reservations_read(reservations);
    budget_allow(&admission->budget, claim, reservations->claims, reservations->count);
    reservations->claims[reservations->count++] = *claim;
    return fits(admission);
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
        if (number != SIGCHLD && number != SIGNAL_TO_GIVE_WAY)
            admission->interrupted_by = number;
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
    /* Its own record says only how far it had got. */
    if (admission->least_need)
        admission->peaks.estimate = admission->peaks.typical =
            MAX(admission->peaks.estimate, peaks_of_others(&admission->peaks));
    set_need(admission, standstill_ms);
}

/* The step that made room may have recorded its peak since the estimate before. */
static bool takes_its_turn(struct admission *admission, uint64_t standstill_ms) {
    estimate_anew(admission, standstill_ms);
    if (!has_room(admission, false))
        return false;
    estimate_anew(admission, standstill_ms);
    return try_to_start(admission);
}

static void wait_for_room(struct admission *admission) {
    uint64_t since_ns = clock_steady_ns();
    int signals = signals_catch();
    struct wait_timer wait = wait_begin();
    uint64_t looked_at = clock_steady_ms(), moved_at = looked_at, mark = running_mark(admission);
    do {
        if (!admission->has_explained && wait_turns_long(&wait)) {
            admission->has_explained = true;
            wait_explain(governor_describe_wait(admission));
        }
        pause_for(signals, next_pause_ms(admission));
        if (admission->flight)
            single_flight_heartbeat(admission->flight);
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
    admission->waited_us += (clock_steady_ns() - since_ns) / NS_PER_US;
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
    uint64_t full_need = need_of(admission);
    admission->is_admitted = true;
    /* It may have got in on a lowered guess, and those behind it must not do so all at once. */
    if (admission->claim.need < full_need) {
        admission->claim.need = full_need;
        reservations_write(&admission->reservations, &admission->claim);
    }
    running_begin(admission, full_need);
}

/* It keeps its place in the queue. What it needs rises each time, so that this cannot go on. */
static int queue_again(struct throttle *throttle) {
    struct admission *admission = (struct admission *)throttle;
    admission->restarts++;
    if (!admission->run.is_known)
        admission->least_need =
            MAX(admission->claim.expected, admission->peak + admission->peak / 2);
    admission->claim.in_use = 0;
    admission->claim.flags &= CLAIM_ALONE | CLAIM_PIPED;
    estimate_anew(admission, 0);
    announce(admission, false);
    wait_for_room(admission);
    begin(admission);
    return admission->interrupted_by;
}

void governor_admit(struct admission *admission, const struct step *step,
                    struct single_flight *flight) {
    admission->flight = flight;
    if (admission->is_admitted)
        return;
    if (!starts_now(admission, step))
        wait_for_room(admission);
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

/* Pressure is read only where memory is low enough for there to be any. */
bool governor_has_room_for(const struct admission *admission, uint64_t extra_bytes) {
    const struct reservations *list = &admission->reservations;
    struct os_memory memory = admission->budget.memory;
    bool is_low = false;
    if (!admission->is_admitted || admission->alone)
        return false;
    if (list->copy_count ? policy_spare(list->claims, list->count, &admission->claim) <= extra_bytes
                         : !os_read_memory(&memory))
        return false;
    extra_bytes += admission->is_named ? admission->peaks.estimate : 0;
    for (size_t i = 0; i <= memory.group_count; i++) {
        const struct os_pool *pool = i ? &memory.groups[i - 1] : &memory.machine;
        if (!list->copy_count && pool->available <= extra_bytes)
            return false;
        is_low |= pool->available < pool->total / 2;
    }
    return !is_low || !os_has_memory_pressure(&memory, &(struct os_pressure){0});
}

static bool has_idle_core(const struct step *step, unsigned cores) {
    struct reservations list = {0};
    if (!reservations_open(&list, &step->store->folder))
        return false;
    reservations_read(&list);
    reservations_close(&list);
    return policy_count_busy(list.claims, list.count, &(struct claim){0}) < cores;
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

void governor_attach(struct admission *admission, struct launch *launch) {
    admission->throttle.tick = running_tick;
    admission->throttle.await_turn = queue_again;
    launch->throttle = &admission->throttle;
    launch->interrupted_by = admission->interrupted_by;
}

void governor_leave(struct admission *admission, const struct report *report) {
    running_yields_to_stages(admission);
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
    admission->waited_us += admission->throttle.paused_us;
    admission->throttle.paused_us = 0;
    admission->is_admitted = false;
}

void governor_raise(struct admission *admission) {
    uint64_t known = MAX(admission->peak, admission->peaks.estimate);
    if (admission->is_named)
        peaks_raise(&admission->peaks, known + known / 2);
    peaks_close(&admission->peaks);
}

/* nvcc's peak is that of its largest stage, and its stages have records of their own. */
void governor_learn(const struct step *step, uint64_t remote_peak) {
    struct peaks peaks;
    if (!remote_peak || (step_family(step)->has_stages && !step->stage))
        return;
    peaks_adopt(&peaks, step, remote_peak);
    peaks_close(&peaks);
}
