#include "wrapper/pipeline/attempt.h"

#include "wrapper/mend/relocate.h"
#include "wrapper/pipeline/run_anywhere.h"
#include "wrapper/pipeline/run_here.h"
#include "wrapper/pipeline/verify.h"
#include "wrapper/print/message.h"
#include "wrapper/result/lookup.h"
#include "wrapper/result/save.h"
#include "wrapper/step/native.h"
#include "wrapper/step/scripted.h"

#include <errno.h>

enum { DIAGNOSTICS_LIMIT = 4 << 20 };

bool attempt_bypass(struct attempt *attempt, struct bypass bypass) {
    attempt->call_record.outcome = OUTCOME_BYPASS;
    attempt->call_record.entry = (struct entry_id){0};
    attempt->observer = USE_NONE;
    return refuse(&attempt->call_record.bypass, bypass.reason, bypass.subject);
}

struct attempt *attempt_new(struct call *call, struct fallback_choice fallback_choice,
                            bool pretend) {
    struct arena *arena = call->step.arena;
    struct attempt *attempt = ARENA_NEW(arena, struct attempt, 1);
    struct step *step = &attempt->step;
    struct strvec arguments = call->arguments;
    attempt->call = call;
    attempt->fallback_choice = fallback_choice;
    attempt->capture = capture_new(arena, false);
    attempt->mending =
        (struct mending){call->rules, call->self,  fallback_choice.rule, fallback_choice.compiler,
                         pretend,     .fired = {0}};
    *step = call->step;
    if (fallback_choice.compiler)
        step->compiler = *fallback_choice.compiler;
    if (fallback_choice.target) {
        arguments = strvec_of(
            arena,
            (const char *[]){arena_concat(arena, "--target=", fallback_choice.target), NULL});
        strvec_extend(arena, &arguments, call->arguments);
    }
    if (fallback_choice.host)
        arguments = step_family(step)->with_host(arena, arguments, fallback_choice.host);
    attempt->typed = step->command = step_parse(step, arguments);
    mend(step, &attempt->mending);
    if (step->cwd && attempt_setting(attempt, SETTING_RELOCATE))
        relocate(step);
    return attempt;
}

void attempt_plan(struct attempt *attempt) {
    struct bypass bypass = {0};
    if (!attempt->call->has_streams)
        refuse(&bypass, REASON_DESCRIPTOR, "a standard one is closed");
    else if (!attempt->step.cwd)
        refuse(&bypass, REASON_UNREADABLE, "the working directory");
    else if (attempt_setting(attempt, SETTING_CACHE) == CACHE_OFF)
        refuse(&bypass,
               step_uses_descriptors(&attempt->step) ? REASON_DESCRIPTOR : REASON_CACHE_OFF, NULL);
    if (bypass.reason || !step_plan(&attempt->step, &bypass))
        attempt_bypass(attempt, bypass);
    else if (attempt_setting(attempt, SETTING_OBSERVER) == OBSERVER_COMPILER)
        attempt->observer = USE_COMPILER;
}

static bool verifies(const struct attempt *attempt) {
    return attempt_setting(attempt, SETTING_CACHE) == CACHE_VERIFY;
}

static bool serve(struct attempt *attempt, struct hit *hit) {
    struct call_record *call_record = &attempt->call_record;
    enum restore_status restore_status =
        restore(&hit->restoration, hit->exit_code ? &attempt->capture : NULL);
    /* Running a script now would repeat what has just been replayed. */
    if (restore_status == STREAM_REFUSED && step_may_run_scripts(&attempt->step)) {
        say(attempt->step.arena, "cannot write what %s printed", attempt->step.compiler.name);
        hit->exit_code = 1;
    } else if (restore_status == STREAM_REFUSED) {
        return attempt_bypass(attempt, (struct bypass){REASON_UNDELIVERED, strerror(errno)});
    }
    if (restore_status == NOT_RESTORED) {
        call_record->why = "the stored result was incomplete, or could not be written";
        return false;
    }
    call_record->outcome = OUTCOME_HIT;
    call_record->why = hit->remark;
    call_record->entry = hit->id;
    call_record->compiler_us = hit->duration_us;
    call_record->wait_status = exit_status(hit->exit_code);
    return true;
}

bool attempt_store(struct attempt *attempt, struct result *result) {
    struct step *step = &attempt->step;
    struct bypass *bypass = &attempt->unstorable;
    if (step->store->folder.read_only || bypass->reason || !store_prepare(step->store, bypass) ||
        !save_result(step, result, &attempt->call_record.entry, bypass))
        return false;
    lookup_remember(step);
    return true;
}

static bool load_hit(const struct step *step, struct result *result, struct hit *hit) {
    *hit =
        (struct hit){.duration_us = result->trace.duration_us, .remark = "from the remote cache"};
    if (restore_prepare(&hit->restoration, step, &result->trace))
        return false;
    restore_use_files(&hit->restoration, result->fds);
    return restore_load(&hit->restoration, &result->constraints);
}

bool attempt_serve(struct attempt *attempt, struct result *result) {
    struct hit hit;
    if (!load_hit(&attempt->step, result, &hit) || !serve(attempt, &hit))
        return false;
    attempt->call_record.is_remote = attempt->call->settled = true;
    attempt_store(attempt, result);
    return true;
}

static bool look_up_remotely(struct attempt *attempt) {
    struct result result;
    struct store *store = attempt->step.store;
    if (!attempt->call->remote)
        return false;
    /* So that what is hashed on the way is remembered. */
    if (!store->folder.read_only)
        store_prepare(store, &attempt->unstorable);
    if (!remote_look_up(attempt->call->remote, &attempt->step, &result))
        return false;
    struct hit hit;
    bool served = !verifies(attempt) && attempt_serve(attempt, &result);
    if (verifies(attempt) && load_hit(&attempt->step, &result, &hit))
        verify_expect(attempt, &hit, true);
    result_close(&result);
    return served;
}

bool attempt_look_up(struct attempt *attempt) {
    struct hit hit;
    if (attempt->observer == USE_COMPILER &&
        !compiler_observer_begin(&attempt->compiler_observer, &attempt->step))
        attempt_bypass(attempt, attempt->compiler_observer.bypass);
    if (attempt->observer == USE_NONE)
        return false;
    if (attempt->observer == USE_COMPILER)
        attempt->observer = USE_INQUIRY;
    attempt->lookup = lookup_begin(&attempt->step);
    attempt->call_record.why = NULL;
    attempt->verification = NULL;
    if (attempt_setting(attempt, SETTING_CACHE) == CACHE_REFRESH) {
        attempt->call_record.why = "the cache setting is refresh";
        return false;
    }
    bool found = lookup_exact(attempt->lookup, &hit) || lookup_near(attempt->lookup, &hit);
    if (found && verifies(attempt)) {
        verify_expect(attempt, &hit, false);
        return false;
    }
    if (found && serve(attempt, &hit))
        return true;
    return attempt->observer != USE_NONE && look_up_remotely(attempt);
}

static uint64_t single_flight_name(const struct step *step) {
    const char *roots = strvec_join(step->arena, step->roots, ' ');
    return hash_of(&step->key, sizeof step->key, hash_of(roots, strlen(roots), 0));
}

static bool run_cached(struct attempt *attempt) {
    struct step *step = &attempt->step;
    struct single_flight single_flight = {.fd = -1};
    struct hit hit;
    step->command.native |= native_is_hidden(step);
    if (attempt->verification)
        return verify_run(attempt);
    if (!attempt->call_record.why)
        attempt->call_record.why = lookup_explain(attempt->lookup);
    attempt->call_record.culprit = lookup_culprit(attempt->lookup);
    bool executes_remotely = attempt->call->remote && attempt_setting(attempt, SETTING_REMOTE_EXEC);
    bool publishes = attempt->call->remote && remote_uploads(step->settings);
    if (attempt_setting(attempt, SETTING_CACHE) == CACHE_READ_ONLY && !executes_remotely) {
        attempt->call_record.outcome = OUTCOME_MISS;
        attempt->observer = USE_NONE;
        return false;
    }
    bool stores =
        !step->store->folder.read_only && store_prepare(step->store, &attempt->unstorable);
    if (!stores && !executes_remotely && !publishes)
        return attempt_bypass(attempt, attempt->unstorable);
    if (step_compiler_has(step, PROGRAM_OTHER_CACHE))
        return attempt_bypass(attempt, (struct bypass){REASON_OTHER_CACHE, step->compiler.path});
    if (stores && attempt_setting(attempt, SETTING_CACHE) != CACHE_REFRESH && !verifies(attempt) &&
        single_flight_join(&single_flight, &step->store->folder, SINGLE_FLIGHT_STEP,
                           single_flight_name(step))) {
        bool served = lookup_exact(attempt->lookup, &hit) && serve(attempt, &hit);
        if (served || attempt->observer == USE_NONE) {
            single_flight_leave(&single_flight, true);
            return served;
        }
    }
    if (executes_remotely && attempt->observer == USE_SECCOMP)
        return run_anywhere(attempt, &single_flight);
    stay_here(attempt, &single_flight, "remote execution needs the seccomp observer");
    return run_and_keep(attempt, &single_flight);
}

bool attempt_run(struct attempt *attempt) {
    if (attempt->observer != USE_NONE && run_cached(attempt))
        return true;
    if (attempt->observer == USE_COMPILER)
        return false;
    stay_here(attempt, &(struct single_flight){.fd = -1},
              "what cannot be cached cannot be run elsewhere");
    run_bare(attempt);
    return true;
}

struct bytes attempt_diagnostics(const struct attempt *attempt) {
    return capture_text(&attempt->capture, STREAM_ERR, DIAGNOSTICS_LIMIT);
}

bool attempt_is_repeatable(const struct attempt *attempt) {
    enum reason reason = attempt->call_record.bypass.reason;
    const struct command *command = &attempt->step.command;
    bool reads_stdin = command->source && !strcmp(command->source->value, "-");
    return !attempt->interrupted && !attempt->took_input && reason != REASON_STDIN &&
           reason != REASON_DESCRIPTOR && reason != REASON_SPECIAL_FILE &&
           reason != REASON_UNDELIVERED && reason != REASON_NO_COMPILER &&
           !attempt->capture.channels[STREAM_OUT].forwarded &&
           (!reads_stdin || attempt->step.stdin_fd >= 0);
}

void attempt_show(struct attempt *attempt) {
    capture_forward(&attempt->capture);
}
