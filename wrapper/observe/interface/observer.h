/* An observer finds out what a step reads and writes. Each kind has its own folder beside this one,
 * and a row in wrapper/observe/observers.c.
 *
 *     struct observed_run run = {arena, step};
 *     if (observer->prepare(&run, step, &bypass)) {
 *         ... look the step up; on a miss:
 *         observer_run(observer, &run, &launch, &report);
 *     } */
#pragma once

#include "wrapper/observe/interface/redirect.h"
#include "wrapper/step/step.h"

struct observed_run {
    struct arena *arena;
    const struct step *step; /* NULL on a remote worker. */
    void *state;             /* The observer's own. */

    /* These need an observer with `sees_every_path`. */
    bool gives_up; /* Kill the program once it proves uncacheable, and do not run it again. */
    struct redirect *redirect; /* Or NULL. Needs `gives_up`. */

    /* For a launch with fixed names, which needs an observer with `fixes_names`. Unless this is
     * set, the run ends with RERUN_AT_REAL_NAMES before it does anything that must not be done
     * twice. */
    bool fixed_only;
};

struct observer {
    /* Before the lookup. Fails if it cannot observe such a step. */
    bool (*prepare)(struct observed_run *run, struct step *step, struct bypass *bypass);
    /* Runs the program. It may do so more than once, but repeats no side effect and no text. The
     * report says ENDING_NO_OBSERVER if this observer does not work here. */
    void (*run)(struct observed_run *run, struct launch *launch, struct report *report);
    /* Completes the report, with a recording or the reason why there is none. */
    void (*finish)(struct observed_run *run, struct report *report);
    /* For `doctor`: tries it here, on known compilers or on any program. Takes only the arena,
     * settings and directory from `step`. */
    bool (*works)(const struct step *step, bool on_any_program);

    /* What it can vouch for. */
    bool sees_every_path; /* Even those not found, as remote execution requires. */
    bool fixes_names;     /* It can make fixed names work: see wrapper/process/fixed_names.h. */
};

static inline void observer_run(const struct observer *observer, struct observed_run *run,
                                struct launch *launch, struct report *report) {
    observer->run(run, launch, report);
    observer->finish(run, report);
}
