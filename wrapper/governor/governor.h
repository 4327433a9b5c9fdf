/* Makes a step wait until there is memory for it, and pauses or restarts it if the running steps
 * outgrow their estimates. All of the user's builds share one budget.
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

#include "cache/util/wait.h"
#include "wrapper/governor/budget.h"
#include "wrapper/governor/peaks.h"
#include "wrapper/governor/reservations.h"

/* What is known of a step since it last started. */
struct running {
    uint64_t full_need; /* What it claims while it is still growing. */
    uint64_t first_expected;
    bool is_known;              /* It has kept within a record of its own. */
    uint64_t level, grew_at_ms; /* Its memory when it last grew by much, and the time. */
    uint64_t busy_at_ms, look_at_ms, refreshed_ms, pressure_read_ms;
    uint64_t measured_ms, interval_ms; /* It is not measured again within this interval. */
    struct window {
        uint64_t opened_ms, seen_ms, processor_ms, active_ms;
    } window; /* In which it has yet to show that it is busy. */
    struct os_pressure pressure;
    struct wait_timer pause;
};

/* Starts as zeros, must not move, and may be used again after leaving. */
struct admission {
    struct throttle throttle; /* First, so that a pointer to it is a pointer to this. */

    /* These may be set beforehand. */
    bool alone;           /* To run with no other step, and before those that wait. */
    bool is_observed;     /* The observer sees its side effects, for as long as it can cache it. */
    uint64_t remote_peak; /* What it took on another machine, or 0. */
    /* Or NULL. Once this turns true the step gives up its claim, since its stages make their own.
     */
    const volatile bool *has_stages;

    bool is_inside_another; /* That step accounts for its memory. */
    uint64_t waited_us, peak;
    unsigned restarts;
    int interrupted_by; /* A signal that ended the wait, or 0. */

    /* The rest is the governor's own. */
    bool is_admitted, is_named, has_explained;
    bool has_judged_command, only_compiles;
    uint64_t least_need; /* After it has been ended for growing too large. */
    unsigned cores;      /* 0 until it is needed. */
    struct single_flight *flight;
    struct peaks peaks;
    struct budget budget;
    struct reservations reservations;
    struct claim claim;
    struct running run;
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
/* Has run_program renew the claim while the step runs, and pause or restart it when told to. */
void governor_attach(struct admission *admission, struct launch *launch);
/* Frees the room, sets `peak` and learns from it. `report` is NULL if nothing was run. */
void governor_leave(struct admission *admission, const struct report *report);
/* After leaving: the step died for lack of memory, so it needs more than it was seen to take. */
void governor_raise(struct admission *admission);

/* The step was not run here, and took this much on another machine. */
void governor_learn(const struct step *step, uint64_t remote_peak);

/* Why a step that has just looked for room found none, to follow "is waiting for". */
const char *governor_describe_wait(const struct admission *admission);
/* The same for one that is paused. */
const char *governor_describe_pause(const struct admission *admission);

/* For `doctor`: one line on the budget in force, where it came from and who shares it. `*problem`
 * is NULL, or says why it is not enforced as it should be and what to do. */
const char *governor_describe(const struct settings *settings, const struct folder *folder,
                              const char **problem);
