#include "wrapper/pipeline/run_anywhere.h"

#include "wrapper/pipeline/run_here.h"
#include "wrapper/remote_exec/remote_exec.h"

struct race {
    struct remote_race remote_race;
    struct remote_exec remote_exec;
    const struct capture *capture;
};

/* Once the local compiler's text has gone out, it is too late for another's. */
static void hear_worker(struct remote_race *remote_race) {
    struct race *race = (struct race *)remote_race;
    const struct channel *channels = race->capture->channels;
    remote_exec_advance(&race->remote_exec);
    remote_race->has_won = race->remote_exec.state == REMOTE_EXEC_DONE &&
                           !channels[STREAM_OUT].forwarded && !channels[STREAM_ERR].forwarded;
    remote_race->fd = race->remote_exec.state == REMOTE_EXEC_RUNNING ? remote_race->fd : -1;
}

static void dismiss_worker(struct remote_race *remote_race) {
    remote_exec_end(&((struct race *)remote_race)->remote_exec);
}

static bool serve_worker_result(struct attempt *attempt, struct remote_exec *remote_exec) {
    const char *why = attempt->call_record.why;
    capture_release(&attempt->capture);
    if (!attempt_serve(attempt, &remote_exec->result)) {
        remote_exec->why_local = "the worker's outputs could not be put in place";
        return false;
    }
    attempt->call_record.outcome = OUTCOME_MISS;
    attempt->call_record.why = why;
    remote_publish(remote_exec->remote, &attempt->step, &remote_exec->result);
    single_flight_leave(remote_exec->single_flight, true);
    return true;
}

bool run_anywhere(struct attempt *attempt, struct single_flight *single_flight) {
    struct race race = {{-1, hear_worker, dismiss_worker, false},
                        {attempt->call->remote, &attempt->step, .single_flight = single_flight},
                        &attempt->capture};
    struct remote_exec *remote_exec = &race.remote_exec;
    bool done = false;
    remote_exec_begin(remote_exec);
    while (remote_exec->state == REMOTE_EXEC_RUNNING &&
           !(remote_exec->has_job_slot && governor_try_admit(&attempt->share, &attempt->step)))
        remote_exec_advance(remote_exec);
    if ((remote_exec->is_racing = remote_exec->state == REMOTE_EXEC_RUNNING)) {
        race.remote_race.fd = remote_exec->remote->client.socket;
        attempt->remote_race = &race.remote_race;
        done = run_and_keep(attempt, single_flight);
        attempt->remote_race = NULL;
    }
    bool is_left = !remote_exec->is_racing || (race.remote_race.has_won && !done);
    if (is_left && remote_exec->state == REMOTE_EXEC_DONE)
        done = serve_worker_result(attempt, remote_exec);
    remote_exec_end(remote_exec);
    attempt->call_record.why_local = remote_exec->why_local;
    if (done || !is_left || attempt->observer == USE_NONE)
        return done;
    remote_exec_await_core(remote_exec);
    return run_and_keep(attempt, single_flight);
}

void stay_here(struct attempt *attempt, struct single_flight *single_flight, const char *why) {
    struct call_record *call_record = &attempt->call_record;
    if (!attempt->call->remote || !attempt_setting(attempt, SETTING_REMOTE_EXEC))
        return;
    call_record->why_local = call_record->why_local ? call_record->why_local : why;
    /* One that reads a pipe may be waiting for another that needs the core. */
    if (call_record->bypass.reason != REASON_STDIN &&
        call_record->bypass.reason != REASON_DESCRIPTOR)
        remote_exec_await_core(&(struct remote_exec){attempt->call->remote, &attempt->step,
                                                     .single_flight = single_flight});
}
