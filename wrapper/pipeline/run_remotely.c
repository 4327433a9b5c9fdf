/* The stages of remote execution: running a step on a worker, alone or in a race with this machine.
 */
#include "wrapper/pipeline/nvcc_stage.h"
#include "wrapper/pipeline/stages.h"

/* Once the local compiler's text has gone out, it is too late for the worker's. */
static void hear_worker(struct race *race) {
    struct attempt *attempt = race->context;
    const struct channel *channels = attempt->capture.channels;
    remote_exec_advance(attempt->remote_exec);
    race->has_won = attempt->remote_exec->state == REMOTE_EXEC_DONE &&
                    !channels[STREAM_OUT].forwarded && !channels[STREAM_ERR].forwarded;
    race->fd = attempt->remote_exec->state == REMOTE_EXEC_RUNNING ? race->fd : -1;
}

static void end_remote_exec(struct attempt *attempt) {
    remote_exec_end(attempt->remote_exec);
    attempt->record.why_local = attempt->remote_exec->why_local;
    attempt->race = NULL;
}

static void cancel_worker(struct race *race) {
    end_remote_exec(race->context);
}

static struct remote_exec *remote_exec_of(struct attempt *attempt) {
    struct remote_exec *exec = ARENA_NEW(attempt->step.arena, struct remote_exec, 1);
    *exec = (struct remote_exec){attempt->call->remote, &attempt->step, .flight = &attempt->flight};
    return exec;
}

/* For a step that no worker can be given: notes why, and waits for a core. */
static void stay_here(struct attempt *attempt, const char *why) {
    struct call_record *record = &attempt->record;
    if (!attempt_has_workers(attempt))
        return;
    record->why_local = record->why_local ? record->why_local : why;
    /* One that reads a pipe may be waiting for another that needs the core. */
    if (record->bypass.reason != REASON_STDIN && record->bypass.reason != REASON_DESCRIPTOR)
        remote_exec_await_core(remote_exec_of(attempt));
}

void await_core_for_bare_run(struct attempt *attempt) {
    stay_here(attempt, "what cannot be cached cannot be run elsewhere");
}

enum attempt_state run_on_worker(struct attempt *attempt) {
    /* Its stages go to the workers, and may need the core that it would hold. */
    if (nvcc_has_stages(attempt))
        return TO_RUN_HERE;
    if (!attempt_has_workers(attempt) || !attempt->observer->sees_every_path ||
        attempt->step.fixed) {
        stay_here(attempt, attempt->step.fixed ? "it runs at fixed names"
                                               : "remote execution needs the seccomp observer");
        return TO_RUN_HERE;
    }
    struct remote_exec *exec = attempt->remote_exec = remote_exec_of(attempt);
    remote_exec_begin(exec);
    while (exec->state == REMOTE_EXEC_RUNNING &&
           !(exec->has_job_slot && governor_try_admit(&attempt->admission, &attempt->step)))
        remote_exec_advance(exec);
    if (exec->state != REMOTE_EXEC_RUNNING)
        return exec->state == REMOTE_EXEC_DONE ? WORKER_RAN : WORKER_FAILED;
    exec->is_racing = true;
    attempt->race = ARENA_NEW(attempt->step.arena, struct race, 1);
    *attempt->race =
        (struct race){exec->remote->client.socket, hear_worker, cancel_worker, .context = attempt};
    return TO_RUN_HERE;
}

enum attempt_state restore_from_worker(struct attempt *attempt) {
    struct remote_exec *exec = attempt->remote_exec;
    const char *why = attempt->record.why;
    capture_release(&attempt->capture);
    enum attempt_state state = hit_from_result(&attempt->hit, &attempt->step, &exec->result)
                                   ? attempt_restore(attempt, &exec->result, WORKER_FAILED)
                                   : WORKER_FAILED;
    if (state == FINISHED) {
        attempt->record.outcome = OUTCOME_MISS;
        attempt->record.why = why;
        remote_publish(exec->remote, &attempt->step, &exec->result);
    } else {
        exec->why_local = "the worker's outputs could not be put in place";
    }
    if (state != WORKER_FAILED) {
        single_flight_leave(&attempt->flight, state == FINISHED);
        end_remote_exec(attempt);
    }
    return state;
}

enum attempt_state give_up_on_worker(struct attempt *attempt) {
    end_remote_exec(attempt);
    remote_exec_await_core(attempt->remote_exec);
    return TO_RUN_HERE;
}
