/* One call, from its arguments to its result:
 *
 *   parse -> mend -> key -> look up, here and on the remote -- hit --> restore
 *     ^                        |
 *     |                      miss -> admit -> run, here or on a worker -> save, publish -> verify
 *     |                                        |
 *     +------- fall back, or remedy <------ failed
 *
 * A step that cannot be cached may leave at any stage, and is then run bare. While nvcc runs, each
 * program that it starts for a large part of its work goes through this loop too: see nvcc_stage.h.
 */
#include "wrapper/pipeline/pipeline.h"

#include "wrapper/mend/notice.h"
#include "wrapper/pipeline/fallback.h"
#include "wrapper/pipeline/remedies.h"
#include "wrapper/pipeline/stages.h"
#include "wrapper/print/message.h"
#include "wrapper/remedy/last_failure.h"

/* Runs the stage that follows `state`. */
static enum attempt_state advance(struct attempt *attempt, enum attempt_state state) {
    switch (state) {
    case MENDED:
        return attempt_make_key(attempt);
    case OBSERVER_CHOSEN:
        return prepare_observer(attempt);

    case KEYED:
        return look_up_here(attempt);
    case FOUND_HERE:
        return attempt_verifies(attempt) ? verify_expect(attempt, false)
                                         : attempt_restore(attempt, NULL, MISSED_HERE);
    case MISSED_HERE:
        return look_up_remotely(attempt);
    case FOUND_REMOTELY:
        return attempt_verifies(attempt) ? verify_expect(attempt, true) : restore_remote(attempt);

    case MISSED:
        if (attempt->verification)
            return admit(attempt);
        if (attempt->at_fixed_names)
            return return_to_fixed_names(attempt);
        return attempt->naming == NAMING_FIXED && !attempt->has_tried_real_names
                   ? look_up_at_real_names(attempt)
                   : admit(attempt);
    case WAITED_FOR_TWIN:
        return restore_after_wait(attempt);
    case ADMITTED:
        return run_on_worker(attempt);
    case WORKER_RAN:
        return restore_from_worker(attempt);
    case WORKER_FAILED:
        return give_up_on_worker(attempt);
    case TO_RUN_HERE:
        return run_observed(attempt);
    case RAN_HERE:
        return save_and_publish(attempt);

    case TO_VERIFY:
        return verify_compare(attempt);
    case TO_RUN_AGAIN:
        return run_observed(attempt) == RAN_HERE ? RAN_HERE : verify_give_up(attempt);

    case UNCACHED:
        /* nvcc runs it then. */
        if (attempt->step.stage)
            break;
        await_core_for_bare_run(attempt);
        return run_bare(attempt);
    case FINISHED:
        break;
    }
    return FINISHED;
}

void pipeline_attempt(struct attempt *attempt) {
    for (enum attempt_state state = MENDED; state != FINISHED;)
        state = advance(attempt, state);
}

/* The same, except that a step that is known to crash or fail goes straight to the fallback or the
 * remedy that worked last time. Returns the attempt that has the result. */
static struct attempt *attempt_first(struct attempt *first) {
    for (enum attempt_state state = MENDED; state != FINISHED; state = advance(first, state)) {
        struct attempt *recalled;
        if (state == MISSED && (recalled = fallback_recall(first))) {
            pipeline_attempt(recalled);
            if (fallback_accept_recalled(first, recalled))
                return recalled;
        }
        if (state == MISSED && (recalled = remedies_recall(first))) {
            pipeline_attempt(recalled);
            if (remedies_accept_recalled(first, recalled))
                return recalled;
        }
    }
    return first;
}

static struct attempt *attempt_with_fallbacks(struct attempt *attempt, struct recovery *recovery) {
    attempt = attempt_first(attempt);
    struct attempt *unmapped = attempt->record.wait_status ? fallback_unmapped(attempt) : NULL;
    if (unmapped)
        attempt = attempt_first(unmapped);
    *recovery = (struct recovery){.first = attempt};
    if (!attempt->record.wait_status)
        return attempt;
    while (fallback_next(recovery))
        pipeline_attempt(recovery->latest);
    return recovery->latest;
}

/* When no fallback has worked: tries remedies, and failing those shows the error. */
static struct attempt *recover(const struct recovery *recovery) {
    struct attempt *failed = recovery->first;
    struct rounds rounds = {.first = failed, .latest = failed};
    for (struct attempt *next; (next = remedies_next(&rounds));)
        rounds.latest = attempt_with_fallbacks(next, &(struct recovery){0});
    if (remedies_end(&rounds) != failed)
        return rounds.latest;
    capture_forward(&failed->capture);
    fallback_report(recovery, remedies_note(&rounds));
    if (!failed->interrupted && !attempt_is_probe(failed)) {
        struct step called = failed->call->step;
        called.command = failed->typed;
        last_failure_write(&called);
    }
    return failed;
}

static void conclude(struct call *call, struct attempt *attempt) {
    struct call_record *record = &attempt->record;
    call->wait_status = record->wait_status;
    call->settled = true;
    /* A fallback or a remedy has said what was done already. */
    if (!call->wait_status && !attempt->choice.compiler && !attempt->choice.rule &&
        !call->remedy.count)
        notice_drops(&attempt->step, &attempt->mending);
    for (size_t i = 0; i < attempt->mending.fired.count; i++)
        if (!attempt->mending.fired.items[i].unreported)
            strvec_push(call->step.arena, &record->rules, attempt->mending.fired.items[i].name);
    if (call->remote) {
        record->trouble = call->remote->trouble;
        record->trouble_kind = call->remote->trouble_kind;
        client_close(&call->remote->client);
    }
    record->hit = &attempt->hit;
    record->recording = attempt->recording;
    call_record_write(&attempt->step, record, call->started_ns);
}

void pipeline_run(struct call *call) {
    call->remedy = (struct remedy){0};
    call->remote = remote_new(&call->step, call->self);
    struct attempt *attempt =
        attempt_new(call, (struct fallback_choice){0}, false); /* Parse, mend. */
    if (attempt->mending.problem)
        say(call->step.arena, "%s", attempt->mending.problem);
    if (attempt->mending.warning)
        notice_warning(&attempt->step, attempt->mending.warning);
    struct recovery recovery;
    attempt = attempt_with_fallbacks(attempt, &recovery);
    if (attempt->record.wait_status && attempt == recovery.first)
        attempt = recover(&recovery);
    conclude(call, attempt);
}
