/* The stages of remote execution: running a step on a worker, alone or in a race with this machine.
 */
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
    attempt->call_record.why_local = attempt->remote_exec->why_local;
    attempt->race = NULL;
}

static void cancel_worker(struct race *race) {
    end_remote_exec(race->context);
}

static struct remote_exec *remote_exec_of(struct attempt *attempt) {
    struct remote_exec *remote_exec = ARENA_NEW(attempt->step.arena, struct remote_exec, 1);
    *remote_exec = (struct remote_exec){attempt->call->remote, &attempt->step,
                                        .single_flight = &attempt->single_flight};
    return remote_exec;
}

/* For a step that no worker can be given: notes why, and waits for a core. */
static void stay_here(struct attempt *attempt, const char *why) {
    struct call_record *record = &attempt->call_record;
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
    if (!attempt_has_workers(attempt) || !attempt->observer->sees_every_path) {
        stay_here(attempt, "remote execution needs the seccomp observer");
        return TO_RUN_HERE;
    }
    struct remote_exec *remote_exec = attempt->remote_exec = remote_exec_of(attempt);
    remote_exec_begin(remote_exec);
    while (remote_exec->state == REMOTE_EXEC_RUNNING &&
           !(remote_exec->has_job_slot && governor_try_admit(&attempt->admission, &attempt->step)))
        remote_exec_advance(remote_exec);
    if (remote_exec->state != REMOTE_EXEC_RUNNING)
        return remote_exec->state == REMOTE_EXEC_DONE ? WORKER_RAN : WORKER_FAILED;
    remote_exec->is_racing = true;
    attempt->race = ARENA_NEW(attempt->step.arena, struct race, 1);
    *attempt->race = (struct race){remote_exec->remote->client.socket, hear_worker, cancel_worker,
                                   .context = attempt};
    return TO_RUN_HERE;
}

enum attempt_state restore_from_worker(struct attempt *attempt) {
    struct remote_exec *remote_exec = attempt->remote_exec;
    const char *why = attempt->call_record.why;
    capture_release(&attempt->capture);
    enum attempt_state state = hit_from_result(&attempt->hit, &attempt->step, &remote_exec->result)
                                   ? attempt_restore(attempt, &remote_exec->result, WORKER_FAILED)
                                   : WORKER_FAILED;
    if (state == FINISHED) {
        attempt->call_record.outcome = OUTCOME_MISS;
        attempt->call_record.why = why;
        remote_publish(remote_exec->remote, &attempt->step, &remote_exec->result);
    } else {
        remote_exec->why_local = "the worker's outputs could not be put in place";
    }
    if (state != WORKER_FAILED) {
        single_flight_leave(&attempt->single_flight, state == FINISHED);
        end_remote_exec(attempt);
    }
    return state;
}

enum attempt_state give_up_on_worker(struct attempt *attempt) {
    end_remote_exec(attempt);
    remote_exec_await_core(attempt->remote_exec);
    return TO_RUN_HERE;
}
