/* One call, from its arguments to its result:
 *
 *     parse -> plan -> look up -- hit --------------------------------> deliver
 *                         \------ miss -> wait one's turn -> run, observed -> store
 *
 * Whatever goes wrong on the way, the compiler is run as if ccshim were not there. */
#include "wrapper/pipeline.h"

#include "wrapper/driver/inquiry.h"
#include "wrapper/driver/relocate.h"
#include "wrapper/keep.h"
#include "wrapper/lookup.h"
#include "wrapper/message.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>

/* What is left to do after a stage. */
enum next { DONE, GO_ON, RUN_BARE, ASK_COMPILER };

static int exit_status(int code) {
    return code << 8;
}

static enum cache_mode cache_mode(const struct call *call) {
    return (enum cache_mode)call->step.settings->of[SETTING_CACHE].number;
}

static void enter(struct call *call) {
    if (!call->entered)
        compiler_enter(call->step.arena, &call->step.compiler, call->self);
    call->entered = true;
}

static struct launch launch_of(struct call *call, struct strvec arguments) {
    const struct step *step = &call->step;
    enter(call);
    return (struct launch){.path = step->compiler.path,
                           .argv = step_argv(step, arguments),
                           .memo = &step->store->memo,
                           .cwd = step->cwd,
                           .stdin_fd = step->stdin_fd};
}

static int cannot_run(const struct call *call, int error) {
    say(call->step.arena, "cannot run %s: %s", call->step.compiler.path, strerror(error));
    return error == ENOENT ? 127 : 126;
}

int pipeline_pass_through(struct call *call) {
    struct launch launch = launch_of(call, call->arguments);
    return cannot_run(call, run_exec(call->step.arena, &launch));
}

static enum next bypass(struct call *call, struct refusal refusal) {
    refuse(&call->account.refusal, refusal.reason, refusal.subject);
    call->account.outcome = OUTCOME_BYPASS;
    return RUN_BARE;
}

static void run_bare(struct call *call) {
    struct launch launch = launch_of(call, call->arguments);
    struct report report;
    launch.output = step_output(&call->step);
    run_program(call->step.arena, &launch, &report);
    call->account.wait_status = report.wait_status;
    if (report.ending == ENDING_NO_EXEC) {
        call->account.refusal = (struct refusal){REASON_NO_COMPILER, strerror(report.error)};
        call->account.wait_status = exit_status(cannot_run(call, report.error));
    } else if (report.ending != ENDING_RAN) {
        call->account.wait_status = exit_status(pipeline_pass_through(call));
    }
}

static enum next serve(struct call *call, struct hit *hit) {
    struct account *account = &call->account;
    enum delivered delivered = deliver(&hit->delivery);
    if (delivered == STREAM_REFUSED)
        return bypass(call, (struct refusal){REASON_UNDELIVERED, strerror(errno)});
    if (delivered == NOT_DELIVERED) {
        account->why = "the stored result was incomplete, or could not be written";
        return GO_ON;
    }
    account->outcome = OUTCOME_HIT;
    account->why = hit->remark;
    account->entry = hit->id;
    account->compiler_us = hit->duration_us;
    account->wait_status = exit_status(hit->exit_code);
    return DONE;
}

/* Scripts and unknown programs must be traced. One that shows up half-way means starting again. */
static void run_observed(struct call *call, struct launch *launch, struct report *report) {
    const struct step *step = &call->step;
    struct memo *memo = &step->store->memo;
    struct bytes habit =
        bytes_of(arena_format(step->arena, "%s %d", step->compiler.path, (int)step->command.mode));
    bool trace = !program_is_known(program_kind_of(memo, step->compiler.path)) ||
                 step->environment.preloads || step_has(step, TRAIT_SCRIPTED);
    if (!trace)
        memo_get(memo, MEMO_NEEDS_TRACER, habit, &trace, sizeof trace);
    launch->method = trace ? METHOD_TRACE : METHOD_LISTEN;
    run_program(step->arena, launch, report);
    if (report->sightings.rerun == RERUN_TRACED) {
        launch->method = METHOD_TRACE;
        run_program(step->arena, launch, report);
    }
    bool needed = report->sightings.programs & (1U << PROGRAM_UNKNOWN);
    if (needed != trace)
        memo_put(memo, MEMO_NEEDS_TRACER, habit, &needed, sizeof needed);
    if (report->sightings.rerun) {
        struct refusal refusal = report->refusal;
        launch->method = METHOD_NONE;
        run_program(step->arena, launch, report);
        report->refusal = refusal;
    }
}

static enum next conclude(struct call *call, struct report *report, struct capture *capture) {
    struct account *account = &call->account;
    if (report->ending == ENDING_NO_OBSERVER)
        return ASK_COMPILER;
    if (report->ending != ENDING_RAN)
        return bypass(call, (struct refusal){REASON_NO_RESOURCES, NULL});
    capture_forward(capture);
    /* What the compiler makes of a stream that fails is for the compiler to say. */
    if (capture->undelivered && !report->interrupted_by)
        return bypass(call, (struct refusal){REASON_UNDELIVERED, "standard output or error"});
    account->wait_status = report->wait_status;
    account->settled = true;
    account->outcome = OUTCOME_MISS;
    if (report->refusal.reason ||
        !keep_result(&call->step, report, capture, &account->entry, &report->refusal)) {
        account->entry = (struct entry_id){0};
        bypass(call, report->refusal);
    } else {
        lookup_remember(&call->step);
    }
    return DONE;
}

/* `inquiry` is NULL for the seccomp observer. */
static enum next run_and_store(struct call *call, struct inquiry *inquiry, struct flight *flight) {
    struct capture capture = capture_new(call->step.arena, false);
    struct launch launch = launch_of(call, call->arguments);
    struct report report;
    launch.output = step_output(&call->step);
    launch.capture = &capture;
    launch.flight = flight;
    if (inquiry) {
        inquiry_expect_outputs(inquiry);
        run_program(call->step.arena, &launch, &report);
        inquiry_finish(inquiry, &report);
    } else {
        run_observed(call, &launch, &report);
    }
    enum next next = conclude(call, &report, &capture);
    capture_release(&capture);
    flight_leave(flight, next == DONE && !WIFSIGNALED(report.wait_status));
    return next;
}

static uint64_t flight_name(const struct step *step) {
    const char *roots = strvec_join(step->arena, step->roots, ' ');
    return hash_of(&step->key, sizeof step->key, hash_of(roots, strlen(roots), 0));
}

static enum next look_up_or_run(struct call *call, struct inquiry *inquiry) {
    struct step *step = &call->step;
    struct lookup *lookup = lookup_begin(step);
    struct flight flight = {.fd = -1};
    struct refusal refusal = {0};
    struct hit hit;
    enum next next = GO_ON;
    bool reads = cache_mode(call) != CACHE_REFRESH;
    if (reads && (lookup_exact(lookup, &hit) || (enter(call), lookup_near(lookup, &hit))) &&
        (next = serve(call, &hit)) != GO_ON)
        return next;

    if (!call->account.why)
        call->account.why = reads ? lookup_explain(lookup) : "the cache setting is refresh";
    if (cache_mode(call) == CACHE_READ_ONLY) {
        call->account.outcome = OUTCOME_MISS;
        return RUN_BARE;
    }
    if (!store_prepare(step->store, &refusal))
        return bypass(call, refusal);
    if (program_kind_of(&step->store->memo, step->compiler.path) == PROGRAM_OTHER_CACHE)
        return bypass(call, (struct refusal){REASON_OTHER_CACHE, step->compiler.path});
    if (reads && flight_join(&flight, &step->store->folder, flight_name(step)) &&
        lookup_exact(lookup, &hit) && (next = serve(call, &hit)) != GO_ON) {
        flight_leave(&flight, true);
        return next;
    }
    return run_and_store(call, inquiry, &flight);
}

static enum next ask_compiler_observer(struct call *call) {
    struct inquiry inquiry;
    if (call->step.settings->of[SETTING_OBSERVER].number == OBSERVER_SECCOMP)
        return bypass(call, (struct refusal){REASON_NO_OBSERVER, NULL});
    enter(call);
    call->account.why = NULL;
    if (!inquiry_begin(&inquiry, &call->step))
        return bypass(call, inquiry.refusal);
    return look_up_or_run(call, &inquiry);
}

static bool has_standard_streams(void) {
    struct pollfd fds[] = {{0, POLLIN, 0}, {1, POLLOUT, 0}, {2, POLLOUT, 0}};
    return poll(fds, COUNT(fds), 0) < 0 ||
           !((fds[0].revents | fds[1].revents | fds[2].revents) & POLLNVAL);
}

static enum next plan(struct call *call) {
    struct step *step = &call->step;
    struct refusal refusal = {0};
    bool has_streams = has_standard_streams();
    step->command = command_parse(step->arena, call->arguments);
    if (!step->cwd)
        return bypass(call, (struct refusal){REASON_UNREADABLE, "the working directory"});
    if (step->settings->of[SETTING_RELOCATE].number)
        relocate(step);
    call->arguments = step->command.typed;
    if (cache_mode(call) == CACHE_OFF)
        return bypass(call, (struct refusal){REASON_CACHE_OFF, NULL});
    if (!has_streams)
        return bypass(call, (struct refusal){REASON_DESCRIPTOR, "a standard one is closed"});
    if (!step_plan(step, &refusal))
        return bypass(call, refusal);
    return step->settings->of[SETTING_OBSERVER].number == OBSERVER_COMPILER ? ASK_COMPILER : GO_ON;
}

void pipeline_run(struct call *call) {
    enum next next = plan(call);
    if (next == GO_ON)
        next = look_up_or_run(call, NULL);
    if (next == ASK_COMPILER)
        next = ask_compiler_observer(call);
    if (next != DONE)
        run_bare(call);
    call->account.settled = true;
    account_for(&call->step, &call->account);
}
