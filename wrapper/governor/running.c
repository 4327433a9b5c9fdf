#include "wrapper/governor/running.h"

#include "cache/util/clock.h"
#include "wrapper/governor/policy.h"
#include "wrapper/governor/traits.h"

#include <sys/param.h>

enum {
    /* An idle step may be waiting for another. */
    IDLE_MS = 5000,
    PATIENCE_MS = 60000,
    PIPE_PATIENCE_MS = 1000,
    /* A running step that has not grown for this long has shown its size better than a guess. */
    SETTLED_MS = 3000,
    /* It looks at the other steps before any could have filled the budget, at this rate. */
    GROWTH_PER_MS = 1 << 20,
    SOONEST_LOOK_MS = 15,
    LATEST_LOOK_MS = 1000,
    /* A compile is measured before it could have filled this part of its room. */
    UNMEASURED_SHARE = 8,
    LONGEST_INTERVAL_MS = 400,
    PRESSURE_WINDOW_MS = 900,
};

static void set_flag(struct claim *claim, enum claim_flag flag, bool is_set) {
    claim->flags = is_set ? claim->flags | flag : claim->flags & ~(uint64_t)flag;
}

/* Its processes run one after another, so the system reports its peak when it ends. */
static bool is_one_compile(const struct admission *admission) {
    const struct step *step = admission->peaks.step;
    return admission->is_named && !step->opaque && step->command.mode != MODE_LINK &&
           !step_family(step)->has_stages;
}

/* `cost_us` is what measuring took, which is much for a large step with many processes. */
static void plan_next_look(struct admission *admission, struct ruling ruling, uint64_t now,
                           uint64_t cost_us) {
    uint64_t soonest = ruling.has_company ? MAX(SOONEST_LOOK_MS, cost_us / 100) : RUN_TICK_MS;
    uint64_t delay = MAX(soonest, MIN(ruling.room_each / GROWTH_PER_MS, LATEST_LOOK_MS));
    admission->throttle.tick_ms = MIN(delay, RUN_TICK_MS);
    admission->run.look_at_ms = delay > RUN_TICK_MS && ruling.order == RUN_ON ? now + delay : now;
    uint64_t interval =
        MIN(ruling.room_each / GROWTH_PER_MS / UNMEASURED_SHARE, LONGEST_INTERVAL_MS);
    bool may_skip = interval > RUN_TICK_MS && ruling.order == RUN_ON && is_one_compile(admission);
    admission->run.interval_ms = may_skip ? interval : 0;
}

void running_begin(struct admission *admission, uint64_t full_need) {
    struct reservations *list = &admission->reservations;
    uint64_t now = clock_steady_ms();
    admission->run = (struct running){.full_need = full_need,
                                      .first_expected = admission->claim.expected,
                                      .is_known = admission->peaks.recorded,
                                      .busy_at_ms = now,
                                      .grew_at_ms = now,
                                      .measured_ms = now,
                                      .window.opened_ms = now,
                                      .pressure_read_ms = now};
    admission->throttle.tick_ms = RUN_TICK_MS;
    if (list->copy_count)
        plan_next_look(admission, policy_rule(list->claims, list->count, &admission->claim), now,
                       0);
}

/* A step that is short of a processor, or swapping, is busy. One that only polls is not. */
static bool is_busy(struct window *window, const struct usage *usage, uint64_t interval_ms,
                    uint64_t now) {
    enum { WINDOW_MS = 1000, WORK_MS = 200, ACTIVE_MS = 5 * RUN_TICK_MS };
    window->active_ms +=
        usage->any_active ? MIN(now - window->seen_ms, MAX(interval_ms, RUN_TICK_MS)) : 0;
    window->seen_ms = now;
    bool busy = !usage->is_known || window->active_ms >= ACTIVE_MS ||
                usage->processor_ms >= window->processor_ms + WORK_MS;
    if (busy || now - window->opened_ms >= WINDOW_MS)
        *window = (struct window){now, now, usage->processor_ms, 0};
    return busy;
}

static void note_activity(struct admission *admission, const struct usage *usage, uint64_t now) {
    enum { WORK_BYTES = 16 << 20 };
    struct running *run = &admission->run;
    struct claim *claim = &admission->claim;
    if (is_busy(&run->window, usage, run->interval_ms, now) || (claim->flags & CLAIM_PAUSED) ||
        usage->memory > claim->in_use + WORK_BYTES)
        run->busy_at_ms = now;
    uint64_t idle_ms = now - run->busy_at_ms;
    set_flag(claim, CLAIM_IDLE, idle_ms > IDLE_MS);
    set_flag(claim, CLAIM_STUCK,
             idle_ms > (claim->flags & CLAIM_PIPED ? PIPE_PATIENCE_MS : PATIENCE_MS) ||
                 (usage->any_stopped && idle_ms > IDLE_MS));
}

static void revise_need(struct admission *admission, const struct usage *usage, uint64_t now) {
    struct running *run = &admission->run;
    struct claim *claim = &admission->claim;
    uint64_t with_growth = usage->memory + usage->memory / 8;
    /* It has outgrown its estimate, and the wrapper may not live to record that. */
    if (usage->memory > run->full_need) {
        run->full_need = with_growth;
        run->is_known = false;
        peaks_raise(&admission->peaks, usage->memory);
    }
    if (!usage->is_known || usage->memory > run->level + run->level / 8 ||
        (claim->flags & CLAIM_PAUSED)) {
        run->level = usage->memory;
        run->grew_at_ms = now;
    }
    bool is_settled = !admission->peaks.recorded && now - run->grew_at_ms >= SETTLED_MS;
    claim->need =
        is_settled ? MIN(run->full_need, admission->peak + admission->peak / 2) : run->full_need;
    claim->expected = MAX(MIN(run->first_expected, claim->need), run->is_known ? 0 : with_growth);
    claim->need = MAX(claim->need, claim->expected);
}

/* What it has taken so far is all that it will be expected to take. */
bool running_yields_to_stages(struct admission *admission) {
    if (!admission->has_stages || !*admission->has_stages)
        return false;
    if (admission->is_named && admission->peak)
        peaks_learn(&admission->peaks, admission->peak);
    admission->is_named = false;
    reservations_close(&admission->reservations);
    return true;
}

bool running_may_be_repeated(struct admission *admission, enum repetition repetition) {
    if (repetition == REPEAT_UNSAFE || admission->has_stages ||
        (admission->claim.flags & CLAIM_PIPED))
        return false;
    if (repetition == REPEAT_SAFE)
        return true;
    if (!admission->has_judged_command)
        admission->only_compiles = step_only_compiles(admission->peaks.step);
    admission->has_judged_command = true;
    return admission->only_compiles;
}

static void read_the_machine(struct admission *admission, uint64_t now) {
    struct running *run = &admission->run;
    const struct reservations *list = &admission->reservations;
    if (now - run->refreshed_ms < RUN_TICK_MS)
        return;
    run->refreshed_ms = now;
    budget_refresh(&admission->budget);
    budget_allow(&admission->budget, &admission->claim, list->claims, list->count);
    set_flag(&admission->claim, CLAIM_MEASURED, true);
    if (now - run->pressure_read_ms < PRESSURE_WINDOW_MS)
        return;
    run->pressure_read_ms = now;
    set_flag(&admission->claim, CLAIM_PRESSED,
             os_has_memory_pressure(&admission->budget.memory, &run->pressure));
}

static struct ruling look_around(struct admission *admission, enum repetition repetition,
                                 uint64_t now) {
    struct reservations *list = &admission->reservations;
    struct claim *claim = &admission->claim;
    reservations_read(list);
    read_the_machine(admission, now);
    list->claims[list->count++] = *claim;
    struct ruling ruling = policy_rule(list->claims, list->count, claim);
    /* An observer that gave up did so because the step does more than compile. */
    bool was_abandoned = repetition == REPEAT_UNOBSERVED && admission->is_observed;
    if (ruling.order != RUN_ON &&
        (was_abandoned || !running_may_be_repeated(admission, repetition))) {
        set_flag(claim, CLAIM_UNREPEATABLE, true);
        ruling = policy_rule(list->claims, list->count, claim);
    }
    return ruling;
}

static void note_pause(struct admission *admission, bool is_paused) {
    if (is_paused && !(admission->claim.flags & CLAIM_PAUSED))
        admission->run.pause = wait_begin();
    set_flag(&admission->claim, CLAIM_PAUSED, is_paused);
    if (is_paused && !admission->has_explained && wait_turns_long(&admission->run.pause)) {
        admission->has_explained = true;
        wait_explain(governor_describe_pause(admission));
    }
}

enum run_order running_tick(struct throttle *throttle, enum repetition repetition) {
    struct admission *admission = (struct admission *)throttle;
    if (running_yields_to_stages(admission)) {
        throttle->tick_ms = RUN_TICK_MS;
        return RUN_ON;
    }
    if (clock_steady_ms() - admission->run.measured_ms < admission->run.interval_ms) {
        reservations_write(&admission->reservations, &admission->claim);
        return RUN_ON;
    }
    uint64_t began_ns = clock_steady_ns();
    struct usage usage = process_usage();
    uint64_t now = clock_steady_ms(), cost_us = (clock_steady_ns() - began_ns) / NS_PER_US;
    struct ruling ruling = {.order = RUN_ON};
    admission->run.measured_ms = now;
    admission->peak = MAX(admission->peak, usage.memory);
    note_activity(admission, &usage, now);
    if (admission->is_named)
        revise_need(admission, &usage, now);
    admission->claim.in_use = usage.memory;
    if (admission->reservations.copy_count && now >= admission->run.look_at_ms) {
        ruling = look_around(admission, repetition, now);
        plan_next_look(admission, ruling, now, cost_us);
        note_pause(admission, ruling.order != RUN_ON);
    }
    reservations_write(&admission->reservations, &admission->claim);
    return ruling.order;
}
