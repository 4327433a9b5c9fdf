#include "wrapper/process/throttle.h"

#include "cache/util/clock.h"
#include "wrapper/process/signals.h"

static void resume(struct throttled *run) {
    uint64_t paused_us = (clock_steady_ns() - run->paused_at_ns) / NS_PER_US;
    process_continue(&run->stopped, run->monitor);
    run->paused_us += paused_us;
    run->throttle->paused_us += paused_us;
}

void throttle_tick(struct throttled *run, enum repetition repetition) {
    if (!run->throttle)
        return;
    enum run_order order = run->throttle->tick(run->throttle, repetition);
    if (order == RUN_ON && run->order != RUN_ON)
        resume(run);
    if (order != RUN_ON && run->order == RUN_ON) {
        run->paused_at_ns = clock_steady_ns();
        job_keeper_start(&run->keeper);
    }
    /* Each time, since a process may have been forking, and a shell's `fg` continues them all. */
    if (order != RUN_ON && !run->has_asked)
        process_stop(&run->stopped, run->monitor);
    run->order = order;
    run->has_asked = repetition != REPEAT_UNSAFE && (run->has_asked || order == RUN_LATER);
    /* The monitor ignores this until it has started the program, so it too is repeated. */
    if (run->has_asked)
        kill(run->monitor, SIGNAL_TO_GIVE_WAY);
}

void throttle_release(struct throttled *run) {
    if (run->throttle && run->order != RUN_ON)
        resume(run);
    job_keeper_dismiss(&run->keeper);
    run->order = RUN_ON;
    run->throttle = NULL;
}
