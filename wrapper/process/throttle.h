/* Lets another module pause a running program, or have it ended and started again later.
 *
 * A pause is SIGSTOP to every process of the program. To end it, the wrapper asks the monitor,
 * which alone knows whether it has had a side effect. If it has, it only stays paused. */
#pragma once

#include "wrapper/process/job_keeper.h"
#include "wrapper/process/process.h"

enum { RUN_TICK_MS = 100 };

enum run_order { RUN_ON, RUN_PAUSED, RUN_LATER };

/* Whether the program could be ended and started again, as far as is known so far. */
enum repetition { REPEAT_UNSAFE, REPEAT_SAFE, REPEAT_UNOBSERVED };

struct throttle {
    /* Called while the program runs, and not once a signal has come to end it. */
    enum run_order (*tick)(struct throttle *self, enum repetition repetition);
    /* After RUN_LATER has ended the program: waits until it may start again. Returns 0, or the
     * signal that ended the wait. */
    int (*await_turn)(struct throttle *self);
    uint64_t tick_ms; /* Until the next tick; at most RUN_TICK_MS. Its owner keeps it up to date. */

    uint64_t paused_us; /* run_program adds to this. */
};

/* The state of one run. Start with the first two set and the rest zero. */
struct throttled {
    struct throttle *throttle; /* Or NULL, and then the calls below do nothing. */
    pid_t monitor;
    enum run_order order;
    bool has_asked; /* The monitor is to end it, and has not refused. */
    uint64_t paused_at_ns, paused_us;
    struct stopped_processes stopped;
    struct job_keeper keeper;
};

void throttle_tick(struct throttled *run, enum repetition repetition);
/* Lets the program go on, and never pauses it again. */
void throttle_release(struct throttled *run);
