/* The stages before anything is run: finding a stored result, and restoring it. */
#include "wrapper/pipeline/stages.h"
#include "wrapper/step/context.h"
#include "wrapper/why/miss.h"

enum attempt_state prepare_observer(struct attempt *attempt) {
    struct bypass bypass = {0};
    attempt->observed = (struct observed_run){
        .arena = attempt->step.arena, .step = &attempt->step, .gives_up = attempt->step.stage};
    return attempt->observer->prepare(&attempt->observed, &attempt->step, &bypass)
               ? KEYED
               : attempt_bypass(attempt, bypass);
}

enum attempt_state look_up_here(struct attempt *attempt) {
    struct lookup *lookup = attempt->lookup = lookup_begin(&attempt->step);
    attempt->record.why = NULL;
    attempt->verification = NULL;
    attempt->skips_upload = false;
    if (attempt_setting(attempt, SETTING_CACHE) == CACHE_REFRESH) {
        attempt->record.why = "the cache setting is refresh";
        attempt->record.cause.kind = CAUSE_REFRESH;
        return MISSED;
    }
    return lookup_exact(lookup, &attempt->hit) || lookup_near(lookup, &attempt->hit) ? FOUND_HERE
                                                                                     : MISSED_HERE;
}

enum attempt_state look_up_remotely(struct attempt *attempt) {
    struct store *store = attempt->step.store;
    if (!attempt->call->remote)
        return MISSED;
    /* So that what is hashed on the way is remembered. */
    if (!store->folder.read_only)
        store_prepare(store, &attempt->unstorable);
    if (!remote_look_up(attempt->call->remote, &attempt->step, &attempt->remote_result)) {
        if (!step_family(&attempt->step)->has_stages || attempt->step.stage)
            attempt->admission.remote_peak = attempt->call->remote->peaks.newest;
        return MISSED;
    }
    if (hit_from_result(&attempt->hit, &attempt->step, &attempt->remote_result))
        return FOUND_REMOTELY;
    result_close(&attempt->remote_result);
    return MISSED;
}

enum attempt_state restore_remote(struct attempt *attempt) {
    enum attempt_state state = attempt_restore(attempt, &attempt->remote_result, MISSED);
    result_close(&attempt->remote_result);
    return state;
}

static uint64_t single_flight_name(const struct step *step) {
    const char *roots = strvec_join(step->arena, step->roots, ' ');
    return hash_of(&step->key, sizeof step->key, hash_of(roots, strlen(roots), 0));
}

static void explain_miss(struct attempt *attempt) {
    const struct remote *remote = attempt->call->remote;
    struct miss miss =
        miss_explain(&attempt->step, attempt->lookup, remote ? &remote->near_misses : NULL);
    attempt->record.why = miss.why;
    attempt->record.cause = miss.cause;
    attempt->record.culprit = miss.culprit;
}

enum attempt_state admit(struct attempt *attempt) {
    struct step *step = &attempt->step;
    uint64_t mode = attempt_setting(attempt, SETTING_CACHE);
    step->command.native |= native_is_hidden(step);
    if (attempt->verification)
        return TO_RUN_HERE;
    if (!attempt->record.why && !step->stage)
        explain_miss(attempt);
    bool publishes = attempt->call->remote && remote_uploads(step->settings);
    if (mode == CACHE_READ_ONLY && !attempt_has_workers(attempt)) {
        attempt->record.outcome = OUTCOME_MISS;
        return UNCACHED;
    }
    bool stores =
        !step->store->folder.read_only && store_prepare(step->store, &attempt->unstorable);
    if (!stores && !attempt_has_workers(attempt) && !publishes)
        return attempt_bypass(attempt, attempt->unstorable);
    if (step_compiler_has(step, PROGRAM_OTHER_CACHE))
        return attempt_bypass(attempt, (struct bypass){REASON_OTHER_CACHE, step->compiler.path});
    bool waited = stores && mode != CACHE_REFRESH && mode != CACHE_VERIFY &&
                  single_flight_join(&attempt->flight, &step->store->folder, SINGLE_FLIGHT_STEP,
                                     single_flight_name(step));
    return waited ? WAITED_FOR_TWIN : ADMITTED;
}

enum attempt_state restore_after_wait(struct attempt *attempt) {
    enum attempt_state state = lookup_exact(attempt->lookup, &attempt->hit)
                                   ? attempt_restore(attempt, NULL, ADMITTED)
                                   : ADMITTED;
    if (state != ADMITTED)
        single_flight_leave(&attempt->flight, true);
    return state;
}
