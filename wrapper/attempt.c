#include "wrapper/attempt.h"

#include "wrapper/command/nvcc.h"
#include "wrapper/driver/proof.h"
#include "wrapper/driver/relocate.h"
#include "wrapper/keep.h"
#include "wrapper/lookup.h"
#include "wrapper/message.h"
#include "wrapper/remote/offload.h"
#include "wrapper/run/observe.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DIAGNOSTICS_LIMIT = 4 << 20 };

struct race {
    struct rival rival;
    struct offload offload;
    const struct capture *capture;
};

static int exit_status(int code) {
    return code << 8;
}

static uint64_t setting(const struct attempt *attempt, enum setting_id id) {
    return attempt->step.settings->of[id].number;
}

/* Always returns false. */
static bool bypass(struct attempt *attempt, struct refusal refusal) {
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
    if (step->cwd && setting(attempt, SETTING_RELOCATE))
        relocate(step);
    return attempt;
}

void attempt_plan(struct attempt *attempt) {
    struct refusal refusal = {0};
    if (!attempt->call->has_streams)
        refuse(&refusal, REASON_DESCRIPTOR, "a standard one is closed");
    else if (!attempt->step.cwd)
        refuse(&refusal, REASON_UNREADABLE, "the working directory");
    else if (setting(attempt, SETTING_CACHE) == CACHE_OFF)
        refuse(&refusal,
               step_uses_descriptors(&attempt->step) ? REASON_DESCRIPTOR : REASON_CACHE_OFF, NULL);
    if (refusal.reason || !step_plan(&attempt->step, &refusal))
        bypass(attempt, refusal);
    else if (setting(attempt, SETTING_OBSERVER) == OBSERVER_COMPILER)
        attempt->observer = USE_COMPILER;
}

static bool serve(struct attempt *attempt, struct hit *hit) {
    struct account *account = &attempt->account;
    enum delivered delivered = deliver(&hit->delivery, hit->exit_code ? &attempt->capture : NULL);
    if (delivered == STREAM_REFUSED)
        return bypass(attempt, (struct refusal){REASON_UNDELIVERED, strerror(errno)});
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

/* Returns whether the local cache took it. */
static bool store_product(struct attempt *attempt, struct product *product) {
    struct step *step = &attempt->step;
    struct refusal *refusal = &attempt->unstorable;
    if (step->store->folder.read_only || refusal->reason || !store_prepare(step->store, refusal) ||
        !keep_product(step, product, &attempt->account.entry, refusal))
        return false;
    lookup_remember(step);
    return true;
}

/* For a result from another machine, whose terms and facts hold here. */
static bool serve_product(struct attempt *attempt, struct product *product) {
    struct hit hit = {.duration_us = product->trace.duration_us, .remark = "from the remote cache"};
    if (delivery_plan(&hit.delivery, &attempt->step, &product->trace))
        return false;
    delivery_draw_from(&hit.delivery, product->fds);
    if (!delivery_load(&hit.delivery, &product->terms) || !serve(attempt, &hit))
        return false;
    attempt->account.is_remote = attempt->call->settled = true;
    store_product(attempt, product);
    return true;
}

static bool look_up_remotely(struct attempt *attempt) {
    struct product product;
    if (!attempt->call->remote || !remote_look_up(attempt->call->remote, &attempt->step, &product))
        return false;
    bool served = serve_product(attempt, &product);
    product_close(&product);
    return served;
}

bool attempt_look_up(struct attempt *attempt) {
    struct hit hit;
    if (attempt->observer == USE_COMPILER && !inquiry_begin(&attempt->inquiry, &attempt->step))
        bypass(attempt, attempt->inquiry.refusal);
    if (attempt->observer == USE_NONE)
        return false;
    if (attempt->observer == USE_COMPILER)
        attempt->observer = USE_INQUIRY;
    attempt->lookup = lookup_begin(&attempt->step);
    attempt->account.why = NULL;
    if (setting(attempt, SETTING_CACHE) == CACHE_REFRESH) {
        attempt->account.why = "the cache setting is refresh";
        return false;
    }
    if ((lookup_exact(attempt->lookup, &hit) || lookup_near(attempt->lookup, &hit)) &&
        serve(attempt, &hit))
        return true;
    return attempt->observer != USE_NONE && look_up_remotely(attempt);
}

static int cannot_run(const struct step *step, int error) {
    say(step->arena, "cannot run %s: %s", step->compiler.path, strerror(error));
    return error == ENOENT ? 127 : 126;
}

int become_compiler(const struct step *step, struct strvec arguments) {
    struct launch launch = step_launch(step, arguments);
    return cannot_run(step, run_exec(step->arena, &launch));
}

static bool is_an_input(const struct command *command, const char *path) {
    FOR_ARGUMENTS (argument, command) {
        if (path && argument->option->role == ROLE_INPUT && !strcmp(argument->value, path))
            return true;
    }
    return false;
}

/* Words that were mended inside a response file go back into one. */
static struct launch launch_of(struct attempt *attempt) {
    struct step *step = &attempt->step;
    struct strvec arguments = step->command.typed;
    if (step->needs_response_file &&
        (step->response_file = write_temporary(step->arena, response_join(step->arena, arguments))))
        arguments =
            strvec_of(step->arena,
                      (const char *[]){arena_concat(step->arena, "@", step->response_file), NULL});
    struct launch launch = step_launch(step, arguments);
    launch.output = is_an_input(&step->command, step_output(step)) ? NULL : step_output(step);
    launch.capture = &attempt->capture;
    launch.share = &attempt->share;
    launch.holds_text = strcmp(step->settings->of[SETTING_FALLBACK].text, "off") != 0;
    return launch;
}

static void take_ending(struct attempt *attempt, const struct report *report) {
    if (attempt->step.response_file)
        unlink(attempt->step.response_file);
    attempt->account.wait_status = report->wait_status;
    governor_leave(&attempt->share, report);
    attempt->account.peak_memory = attempt->share.peak;
    attempt->account.waited_us = attempt->share.waited_us;
    attempt->interrupted = report->interrupted_by;
}

/* What the compiler makes of a stream that fails is for the compiler to say. */
static bool was_delivered(struct attempt *attempt, const struct report *report) {
    if (report_succeeded(report))
        capture_forward(&attempt->capture);
    if (!attempt->capture.undelivered || report->interrupted_by)
        return true;
    attempt->account.refusal.reason = REASON_NONE;
    return bypass(attempt, (struct refusal){REASON_UNDELIVERED, "standard output or error"});
}

static void run_bare(struct attempt *attempt) {
    struct step *step = &attempt->step;
    governor_admit(&attempt->share, step, NULL);
    struct launch launch = launch_of(attempt);
    struct report report;
    enum reason reason = attempt->account.refusal.reason;
    capture_release(&attempt->capture);
    if (reason == REASON_DESCRIPTOR || reason == REASON_UNDELIVERED ||
        reason == REASON_NO_RESOURCES || reason == REASON_STDIN)
        launch.capture = NULL;
    run_program(step->arena, &launch, &report);
    take_ending(attempt, &report);
    if (report.ending == ENDING_NO_EXEC) {
        attempt->account.refusal = (struct refusal){REASON_NO_COMPILER, strerror(report.error)};
        attempt->account.wait_status = exit_status(cannot_run(step, report.error));
    } else if (report.ending != ENDING_RAN) {
        attempt->account.wait_status = exit_status(become_compiler(step, step->command.typed));
    } else if (launch.capture && !was_delivered(attempt, &report)) {
        run_bare(attempt);
    }
}

static void keep(struct attempt *attempt, struct report *report) {
    struct account *account = &attempt->account;
    attempt->call->settled = report_succeeded(report);
    account->outcome = OUTCOME_MISS;
    if (!report->refusal.reason || attempt->observer == USE_INQUIRY)
        attempt->findings = memcpy(ARENA_NEW(attempt->step.arena, struct findings, 1),
                                   &report->findings, sizeof report->findings);
    struct product product = {.fds = NULL};
    if (report->refusal.reason ||
        !product_gather(&attempt->step, report, &attempt->capture, &product, &report->refusal)) {
        bypass(attempt, report->refusal);
    } else {
        if (!store_product(attempt, &product) && attempt->unstorable.reason)
            bypass(attempt, attempt->unstorable);
        if (attempt->call->remote)
            remote_publish(attempt->call->remote, &attempt->step, &product);
    }
    product_close(&product);
}

/* Returns false if the attempt is still to be made, in another way. */
static bool run_and_keep(struct attempt *attempt, struct flight *flight) {
    struct step *step = &attempt->step;
    governor_admit(&attempt->share, step, flight);
    struct launch launch = launch_of(attempt);
    struct report report;
    launch.flight = flight;
    launch.rival = attempt->rival;
    launch.holds_text |= attempt->rival != NULL;
    if (attempt->observer == USE_INQUIRY) {
        inquiry_expect_outputs(&attempt->inquiry);
        run_program(step->arena, &launch, &report);
        inquiry_finish(&attempt->inquiry, &report);
    } else {
        launch.source = step_is_plain_compile(step) ? step->command.source->value : NULL;
        observe(step->arena, &launch, step->environment.preloads || step_has(step, TRAIT_SCRIPTED),
                observe_habit(step->arena, &step->command), &report);
    }
    take_ending(attempt, &report);
    if (attempt->rival && attempt->rival->has_won && !attempt->interrupted)
        return false;
    if (attempt->rival)
        offload_end(&((struct race *)attempt->rival)->offload);
    bool done = report.ending == ENDING_RAN && was_delivered(attempt, &report);
    if (done)
        keep(attempt, &report);
    else if (report.ending == ENDING_NO_OBSERVER &&
             setting(attempt, SETTING_OBSERVER) == OBSERVER_AUTO)
        attempt->observer = USE_COMPILER;
    else
        bypass(attempt, (struct refusal){report.ending == ENDING_NO_OBSERVER ? REASON_NO_OBSERVER
                                                                             : REASON_NO_RESOURCES,
                                         NULL});
    flight_leave(flight,
                 done && !WIFSIGNALED(report.wait_status) && report.refusal.reason != REASON_CRASH);
    return done;
}

/* Once the local compiler's text has gone out, it is too late for another's. */
static void hear_worker(struct rival *rival) {
    struct race *race = (struct race *)rival;
    const struct channel *channels = race->capture->channels;
    offload_advance(&race->offload);
    rival->has_won = race->offload.state == OFFLOAD_DONE && !channels[STREAM_OUT].forwarded &&
                     !channels[STREAM_ERR].forwarded;
    rival->fd = race->offload.state == OFFLOAD_RUNNING ? rival->fd : -1;
}

static bool serve_offloaded(struct attempt *attempt, struct offload *offload) {
    const char *why = attempt->account.why;
    capture_release(&attempt->capture);
    if (!serve_product(attempt, &offload->product)) {
        offload->why_local = "the worker's outputs could not be put in place";
        return false;
    }
    attempt->account.outcome = OUTCOME_MISS;
    attempt->account.why = why;
    remote_publish(offload->remote, &attempt->step, &offload->product);
    flight_leave(offload->flight, true);
    return true;
}

/* As run_and_keep, but on a worker if that can be done. */
static bool run_anywhere(struct attempt *attempt, struct flight *flight) {
    struct race race = {{-1, hear_worker, false},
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

static uint64_t flight_name(const struct step *step) {
    const char *roots = strvec_join(step->arena, step->roots, ' ');
    return hash_of(&step->key, sizeof step->key, hash_of(roots, strlen(roots), 0));
}

static bool run_cached(struct attempt *attempt) {
    struct step *step = &attempt->step;
    struct flight flight = {.fd = -1};
    struct hit hit;
    if (!attempt->account.why)
        attempt->account.why = lookup_explain(attempt->lookup);
    attempt->account.culprit = lookup_culprit(attempt->lookup);
    bool offloads = attempt->call->remote && setting(attempt, SETTING_REMOTE_EXEC);
    bool publishes = attempt->call->remote && remote_uploads(step->settings);
    if (setting(attempt, SETTING_CACHE) == CACHE_READ_ONLY && !offloads) {
        attempt->account.outcome = OUTCOME_MISS;
        attempt->observer = USE_NONE;
        return false;
    }
    bool stores =
        !step->store->folder.read_only && store_prepare(step->store, &attempt->unstorable);
    if (!stores && !offloads && !publishes)
        return bypass(attempt, attempt->unstorable);
    if (program_kind_of(&step->store->memo, step->compiler.path) == PROGRAM_OTHER_CACHE)
        return bypass(attempt, (struct refusal){REASON_OTHER_CACHE, step->compiler.path});
    if (stores && setting(attempt, SETTING_CACHE) != CACHE_REFRESH &&
        flight_join(&flight, &step->store->folder, flight_name(step))) {
        bool served = lookup_exact(attempt->lookup, &hit) && serve(attempt, &hit);
        if (served || attempt->observer == USE_NONE) {
            flight_leave(&flight, true);
            return served;
        }
    }
    if (offloads && attempt->observer == USE_SECCOMP)
        return run_anywhere(attempt, &flight);
    attempt->account.why_local = offloads ? "remote execution needs the seccomp observer" : NULL;
    return run_and_keep(attempt, &flight);
}

bool attempt_run(struct attempt *attempt) {
    if (attempt->observer != USE_NONE && run_cached(attempt))
        return true;
    if (attempt->observer == USE_COMPILER)
        return false;
    if (attempt->call->remote && setting(attempt, SETTING_REMOTE_EXEC) &&
        !attempt->account.why_local)
        attempt->account.why_local = "what cannot be cached cannot be run elsewhere";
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
    return !attempt->interrupted && reason != REASON_STDIN && reason != REASON_DESCRIPTOR &&
           reason != REASON_SPECIAL_FILE && reason != REASON_UNDELIVERED &&
           reason != REASON_NO_COMPILER && !attempt->capture.channels[STREAM_OUT].forwarded &&
           (!reads_stdin || attempt->step.stdin_fd >= 0);
}

void attempt_show(struct attempt *attempt) {
    capture_forward(&attempt->capture);
}
