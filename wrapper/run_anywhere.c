#include "wrapper/run_anywhere.h"

#include "wrapper/remote/offload.h"
#include "wrapper/run_here.h"

struct race {
    struct rival rival;
    struct offload offload;
    const struct capture *capture;
};

/* Once the local compiler's text has gone out, it is too late for another's. */
static void hear_worker(struct rival *rival) {
    struct race *race = (struct race *)rival;
    const struct channel *channels = race->capture->channels;
    offload_advance(&race->offload);
    rival->has_won = race->offload.state == OFFLOAD_DONE && !channels[STREAM_OUT].forwarded &&
                     !channels[STREAM_ERR].forwarded;
    rival->fd = race->offload.state == OFFLOAD_RUNNING ? rival->fd : -1;
}

static void dismiss_worker(struct rival *rival) {
    offload_end(&((struct race *)rival)->offload);
}

static bool serve_offloaded(struct attempt *attempt, struct offload *offload) {
    const char *why = attempt->account.why;
    capture_release(&attempt->capture);
    if (!attempt_serve(attempt, &offload->product)) {
        offload->why_local = "the worker's outputs could not be put in place";
        return false;
    }
    attempt->account.outcome = OUTCOME_MISS;
    attempt->account.why = why;
    remote_publish(offload->remote, &attempt->step, &offload->product);
    flight_leave(offload->flight, true);
    return true;
}

bool run_anywhere(struct attempt *attempt, struct flight *flight) {
    struct race race = {{-1, hear_worker, dismiss_worker, false},
                        {attempt->call->remote, &attempt->step, .flight = flight},
                        &attempt->capture};
    struct offload *offload = &race.offload;
    bool done = false;
    offload_begin(offload);
    while (offload->state == OFFLOAD_RUNNING &&
           !(offload->is_seated && governor_try_admit(&attempt->share, &attempt->step)))
        offload_advance(offload);
    if ((offload->is_racing = offload->state == OFFLOAD_RUNNING)) {
        race.rival.fd = offload->remote->client.socket;
        attempt->rival = &race.rival;
        done = run_and_keep(attempt, flight);
        attempt->rival = NULL;
    }
    bool is_left = !offload->is_racing || (race.rival.has_won && !done);
    if (is_left && offload->state == OFFLOAD_DONE)
        done = serve_offloaded(attempt, offload);
    offload_end(offload);
    attempt->account.why_local = offload->why_local;
    if (done || !is_left || attempt->observer == USE_NONE)
        return done;
    offload_await_core(offload);
    return run_and_keep(attempt, flight);
}

void stay_here(struct attempt *attempt, struct flight *flight, const char *why) {
    struct account *account = &attempt->account;
    if (!attempt->call->remote || !attempt_setting(attempt, SETTING_REMOTE_EXEC))
        return;
    account->why_local = account->why_local ? account->why_local : why;
    /* One that reads a pipe may be waiting for another that needs the core. */
    if (account->refusal.reason != REASON_STDIN && account->refusal.reason != REASON_DESCRIPTOR)
        offload_await_core(
            &(struct offload){attempt->call->remote, &attempt->step, .flight = flight});
}
