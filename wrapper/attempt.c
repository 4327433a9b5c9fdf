#include "wrapper/attempt.h"

#include "wrapper/command/nvcc.h"
#include "wrapper/driver/native.h"
#include "wrapper/driver/relocate.h"
#include "wrapper/driver/scripted.h"
#include "wrapper/keep.h"
#include "wrapper/lookup.h"
#include "wrapper/message.h"
#include "wrapper/run_anywhere.h"
#include "wrapper/run_here.h"
#include "wrapper/verify.h"

#include <errno.h>

enum { DIAGNOSTICS_LIMIT = 4 << 20 };

bool attempt_bypass(struct attempt *attempt, struct refusal refusal) {
    attempt->account.outcome = OUTCOME_BYPASS;
    attempt->account.entry = (struct entry_id){0};
    attempt->observer = USE_NONE;
    return refuse(&attempt->account.refusal, refusal.reason, refusal.subject);
}

struct attempt *attempt_new(struct call *call, struct rung rung, bool pretend) {
    struct arena *arena = call->step.arena;
    struct attempt *attempt = ARENA_NEW(arena, struct attempt, 1);
    struct step *step = &attempt->step;
    struct strvec arguments = call->arguments;
    attempt->call = call;
    attempt->rung = rung;
    attempt->capture = capture_new(arena, false);
    attempt->mending =
        (struct mending){call->rules, call->self, rung.rule, rung.compiler, pretend, .fired = {0}};
    *step = call->step;
    if (rung.compiler)
        step->compiler = *rung.compiler;
    if (rung.target) {
        arguments =
            strvec_of(arena, (const char *[]){arena_concat(arena, "--target=", rung.target), NULL});
        strvec_extend(arena, &arguments, call->arguments);
    }
    if (rung.host)
        arguments = nvcc_with_host(arena, arguments, rung.host);
    attempt->typed = step->command = command_parse(arena, arguments);
    mend(step, &attempt->mending);
    if (step->cwd && attempt_setting(attempt, SETTING_RELOCATE))
        relocate(step);
    return attempt;
}

void attempt_plan(struct attempt *attempt) {
    struct refusal refusal = {0};
    if (!attempt->call->has_streams)
        refuse(&refusal, REASON_DESCRIPTOR, "a standard one is closed");
    else if (!attempt->step.cwd)
        refuse(&refusal, REASON_UNREADABLE, "the working directory");
    else if (attempt_setting(attempt, SETTING_CACHE) == CACHE_OFF)
        refuse(&refusal,
               step_uses_descriptors(&attempt->step) ? REASON_DESCRIPTOR : REASON_CACHE_OFF, NULL);
    if (refusal.reason || !step_plan(&attempt->step, &refusal))
        attempt_bypass(attempt, refusal);
    else if (attempt_setting(attempt, SETTING_OBSERVER) == OBSERVER_COMPILER)
        attempt->observer = USE_COMPILER;
}

static bool verifies(const struct attempt *attempt) {
    return attempt_setting(attempt, SETTING_CACHE) == CACHE_VERIFY;
}

static bool serve(struct attempt *attempt, struct hit *hit) {
    struct account *account = &attempt->account;
    enum delivered delivered = deliver(&hit->delivery, hit->exit_code ? &attempt->capture : NULL);
    /* Running a script now would repeat what has just been replayed. */
    if (delivered == STREAM_REFUSED && step_may_run_scripts(&attempt->step)) {
        say(attempt->step.arena, "cannot write what %s printed", attempt->step.compiler.name);
        hit->exit_code = 1;
    } else if (delivered == STREAM_REFUSED) {
        return attempt_bypass(attempt, (struct refusal){REASON_UNDELIVERED, strerror(errno)});
    }
    if (delivered == NOT_DELIVERED) {
        account->why = "the stored result was incomplete, or could not be written";
        return false;
    }
    account->outcome = OUTCOME_HIT;
    account->why = hit->remark;
    account->entry = hit->id;
    account->compiler_us = hit->duration_us;
    account->wait_status = exit_status(hit->exit_code);
    return true;
}

bool attempt_store(struct attempt *attempt, struct product *product) {
    struct step *step = &attempt->step;
    struct refusal *refusal = &attempt->unstorable;
    if (step->store->folder.read_only || refusal->reason || !store_prepare(step->store, refusal) ||
        !keep_product(step, product, &attempt->account.entry, refusal))
        return false;
    lookup_remember(step);
    return true;
}

static bool load_hit(const struct step *step, struct product *product, struct hit *hit) {
    *hit =
        (struct hit){.duration_us = product->trace.duration_us, .remark = "from the remote cache"};
    if (delivery_plan(&hit->delivery, step, &product->trace))
        return false;
    delivery_draw_from(&hit->delivery, product->fds);
    return delivery_load(&hit->delivery, &product->terms);
}

bool attempt_serve(struct attempt *attempt, struct product *product) {
    struct hit hit;
    if (!load_hit(&attempt->step, product, &hit) || !serve(attempt, &hit))
        return false;
    attempt->account.is_remote = attempt->call->settled = true;
    attempt_store(attempt, product);
    return true;
}

static bool look_up_remotely(struct attempt *attempt) {
    struct product product;
    struct store *store = attempt->step.store;
    if (!attempt->call->remote)
        return false;
    /* So that what is hashed on the way is remembered. */
    if (!store->folder.read_only)
        store_prepare(store, &attempt->unstorable);
    if (!remote_look_up(attempt->call->remote, &attempt->step, &product))
        return false;
    struct hit hit;
    bool served = !verifies(attempt) && attempt_serve(attempt, &product);
    if (verifies(attempt) && load_hit(&attempt->step, &product, &hit))
        verify_expect(attempt, &hit, true);
    product_close(&product);
    return served;
}

bool attempt_look_up(struct attempt *attempt) {
    struct hit hit;
    if (attempt->observer == USE_COMPILER && !inquiry_begin(&attempt->inquiry, &attempt->step))
        attempt_bypass(attempt, attempt->inquiry.refusal);
    if (attempt->observer == USE_NONE)
        return false;
    if (attempt->observer == USE_COMPILER)
        attempt->observer = USE_INQUIRY;
    attempt->lookup = lookup_begin(&attempt->step);
    attempt->account.why = NULL;
    attempt->verification = NULL;
    if (attempt_setting(attempt, SETTING_CACHE) == CACHE_REFRESH) {
        attempt->account.why = "the cache setting is refresh";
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

static uint64_t flight_name(const struct step *step) {
    const char *roots = strvec_join(step->arena, step->roots, ' ');
    return hash_of(&step->key, sizeof step->key, hash_of(roots, strlen(roots), 0));
}

static bool run_cached(struct attempt *attempt) {
    struct step *step = &attempt->step;
    struct flight flight = {.fd = -1};
    struct hit hit;
    step->command.native |= native_is_hidden(step);
    if (attempt->verification)
        return verify_run(attempt);
    if (!attempt->account.why)
        attempt->account.why = lookup_explain(attempt->lookup);
    attempt->account.culprit = lookup_culprit(attempt->lookup);
    bool offloads = attempt->call->remote && attempt_setting(attempt, SETTING_REMOTE_EXEC);
    bool publishes = attempt->call->remote && remote_uploads(step->settings);
    if (attempt_setting(attempt, SETTING_CACHE) == CACHE_READ_ONLY && !offloads) {
        attempt->account.outcome = OUTCOME_MISS;
        attempt->observer = USE_NONE;
        return false;
    }
    bool stores =
        !step->store->folder.read_only && store_prepare(step->store, &attempt->unstorable);
    if (!stores && !offloads && !publishes)
        return attempt_bypass(attempt, attempt->unstorable);
    if (program_kind_of(&step->store->memo, step->compiler.path) == PROGRAM_OTHER_CACHE)
        return attempt_bypass(attempt, (struct refusal){REASON_OTHER_CACHE, step->compiler.path});
    if (stores && attempt_setting(attempt, SETTING_CACHE) != CACHE_REFRESH && !verifies(attempt) &&
        flight_join(&flight, &step->store->folder, FLIGHT_STEP, flight_name(step))) {
        bool served = lookup_exact(attempt->lookup, &hit) && serve(attempt, &hit);
        if (served || attempt->observer == USE_NONE) {
            flight_leave(&flight, true);
            return served;
        }
    }
    if (offloads && attempt->observer == USE_SECCOMP)
        return run_anywhere(attempt, &flight);
    stay_here(attempt, &flight, "remote execution needs the seccomp observer");
    return run_and_keep(attempt, &flight);
}

bool attempt_run(struct attempt *attempt) {
    if (attempt->observer != USE_NONE && run_cached(attempt))
        return true;
    if (attempt->observer == USE_COMPILER)
        return false;
    stay_here(attempt, &(struct flight){.fd = -1}, "what cannot be cached cannot be run elsewhere");
    run_bare(attempt);
    return true;
}

struct bytes attempt_diagnostics(const struct attempt *attempt) {
    return capture_text(&attempt->capture, STREAM_ERR, DIAGNOSTICS_LIMIT);
}

bool attempt_is_repeatable(const struct attempt *attempt) {
    enum reason reason = attempt->account.refusal.reason;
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
