/* Makes a step wait until there is memory for it. All of the user's builds share one budget.
 *
 *     struct admission admission = {0};
 *     governor_admit(&admission, step, NULL);
 *     governor_attach(&admission, &launch);
 *     run_program(arena, &launch, &report);
 *     governor_leave(&admission, &report);
 *
 * Nothing here fails: if no reservation can be written, the step starts at once. A process holds
 * one admission at a time, and a forked child does not inherit it. */
#pragma once

#include "wrapper/governor/budget.h"
#include "wrapper/governor/peaks.h"
#include "wrapper/governor/reservations.h"

/* Starts as zeros, must not move, and may be used again after leaving. */
struct admission {
    bool alone; /* Set it beforehand to run with no other step, and before those that wait. */
    /* Or NULL. Once this turns true the step gives up its claim, since its stages make their own.
     */
    const volatile bool *has_stages;
    bool is_inside_another; /* That step accounts for its memory. */
    uint64_t waited_us, peak;
    int interrupted_by; /* A signal that ended the wait, or 0. */

    /* The rest is the governor's own. */
    bool is_admitted, is_named;
    struct peaks peaks;
    struct budget budget;
    struct reservations reservations;
    struct claim claim;
    uint64_t patience_ms; /* For which it keeps its claim while idle. */
    uint64_t busy_at_ms;
    uint64_t full_need;         /* What it claims while it is still growing. */
    uint64_t level, grew_at_ms; /* Its memory when it last grew by much, and the time. */
    struct window {
        uint64_t opened_ms, processor_ms, active_heartbeats;
    } window; /* In which it has yet to show that it is busy. */
};

/* Waits for room, unless it is admitted already. `flight` gets heartbeats, or is NULL. If a
 * signal ends the wait, run_program starts nothing and reports that signal. */
void governor_admit(struct admission *admission, const struct step *step,
                    struct single_flight *flight);
/* Admits the step only if it need not wait. It takes no room that is due to another. */
bool governor_try_admit(struct admission *admission, const struct step *step);
/* Whether an admitted step could take this much more than its claim at no cost to another: the
 * budget has it to spare, no step waits, and there is no memory pressure. With no budget, the
 * memory that is available decides. */
bool governor_has_room_for(const struct admission *admission, uint64_t extra_bytes);
/* For a stage: waits until its call's own core is free, or fewer steps run than there are cores. */
void governor_await_core(const struct step *step, struct single_flight *flight);
/* Measures this process's descendants and renews the claim of the admission at `context`. */
void governor_heartbeat(void *context);
/* Has run_program call that while the step runs. */
void governor_attach(struct admission *admission, struct launch *launch);
/* Frees the room, sets `peak` and learns from it. `report` is NULL if nothing was run. */
void governor_leave(struct admission *admission, const struct report *report);
/* After leaving: the step died for lack of memory, so it needs more than it was seen to take. */
void governor_raise(struct admission *admission);

/* Why a step that has just looked for room found none, to follow "is waiting for". */
const char *governor_describe_wait(const struct admission *admission);

/* For `doctor`: one line on the budget in force, where it came from and who shares it. `*problem`
 * is NULL, or says why it is not enforced as it should be and what to do. */
const char *governor_describe(const struct settings *settings, const struct folder *folder,
                              const char **problem);
