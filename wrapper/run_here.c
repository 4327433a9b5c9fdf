#include "wrapper/run_here.h"

#include "wrapper/driver/proof.h"
#include "wrapper/driver/scripted.h"
#include "wrapper/message.h"
#include "wrapper/run/observe.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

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
    const char *fallback = step->settings->of[SETTING_FALLBACK].text;
    launch.holds_text = *fallback ? strcmp(fallback, "off") != 0 : attempt->call->rules.count > 0;
    return launch;
}

static bool stdin_can_run_out(void) {
    struct stat status;
    return fstat(STDIN_FILENO, &status) != 0 || !S_ISCHR(status.st_mode);
}

static void take_ending(struct attempt *attempt, const struct launch *launch,
                        const struct report *report) {
    if (attempt->step.response_file)
        unlink(attempt->step.response_file);
    attempt->account.wait_status = report->wait_status;
    governor_leave(&attempt->share, report);
    attempt->account.peak_memory = attempt->share.peak;
    attempt->account.waited_us = attempt->share.waited_us;
    attempt->interrupted = report->interrupted_by;
    if (report->ending != ENDING_RAN)
        return;
    if (report_succeeded(report))
        capture_forward(&attempt->capture);
    bool may_run_again = report->wait_status || attempt->capture.undelivered;
    attempt->had_effect |=
        report->sightings.had_effect ||
        (may_run_again && launch->method == METHOD_NONE && step_may_run_scripts(&attempt->step));
    bool was_unseen = launch->method == METHOD_NONE || report->sightings.was_released;
    attempt->took_input |=
        report->sightings.reads_input || (attempt->had_effect && was_unseen && stdin_can_run_out());
    /* This is the call's result, even if ccshim itself runs out of memory from here on. */
    if (attempt->had_effect && report->wait_status) {
        attempt->call->settled = true;
        attempt->call->wait_status = report->wait_status;
    }
}

/* What the compiler makes of a stream that fails is for the compiler to say, so it is run again
 * with the real one. One that has had an effect cannot be, and fails instead. */
static bool was_delivered(struct attempt *attempt, struct report *report) {
    struct refusal refusal = {REASON_UNDELIVERED, "standard output or error"};
    if (!attempt->capture.undelivered || report->interrupted_by)
        return true;
    attempt->account.refusal.reason = REASON_NONE;
    attempt_bypass(attempt, refusal);
    if (attempt->had_effect) {
        say(attempt->step.arena, "cannot write what %s printed to standard output",
            attempt->step.compiler.name);
        report->refusal = refusal;
        report->wait_status = report->wait_status ? report->wait_status : exit_status(1);
        attempt->account.wait_status = report->wait_status;
    }
    return attempt->had_effect;
}

void run_bare(struct attempt *attempt) {
    struct step *step = &attempt->step;
    governor_admit(&attempt->share, step, NULL);
    struct launch launch = launch_of(attempt);
    struct report report;
    enum reason reason = attempt->account.refusal.reason;
    capture_release(&attempt->capture);
    if (reason == REASON_DESCRIPTOR || reason == REASON_UNDELIVERED ||
        reason == REASON_NO_RESOURCES || reason == REASON_STDIN || capture_would_fail())
        launch.capture = NULL;
    run_program(step->arena, &launch, &report);
    take_ending(attempt, &launch, &report);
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
    attempt->call->settled = report_succeeded(report) || attempt->had_effect;
    account->outcome = OUTCOME_MISS;
    if (!report->refusal.reason || attempt->observer == USE_INQUIRY)
        attempt->findings = memcpy(ARENA_NEW(attempt->step.arena, struct findings, 1),
                                   &report->findings, sizeof report->findings);
    struct product product = {.fds = NULL};
    if (report->refusal.reason ||
        !product_gather(&attempt->step, report, &attempt->capture, &product, &report->refusal)) {
        attempt_bypass(attempt, report->refusal);
    } else {
        if (!attempt_store(attempt, &product) && attempt->unstorable.reason)
            attempt_bypass(attempt, attempt->unstorable);
        if (attempt->call->remote)
            remote_publish(attempt->call->remote, &attempt->step, &product);
    }
    product_close(&product);
}

bool run_and_keep(struct attempt *attempt, struct flight *flight) {
    struct step *step = &attempt->step;
    if (capture_would_fail() && step_may_run_scripts(step)) {
        flight_leave(flight, false);
        return attempt_bypass(attempt, (struct refusal){REASON_UNDELIVERED, "standard output"});
    }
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
        launch.source = step_shortcut_source(step);
        observe(step->arena, &launch,
                step->environment.preloads || step_has(step, TRAIT_SCRIPTED) ||
                    step_may_append(step),
                observe_habit(step->arena, &step->command), &report);
    }
    take_ending(attempt, &launch, &report);
    if (attempt->rival && attempt->rival->has_won && !attempt->interrupted)
        return false;
    if (attempt->rival)
        attempt->rival->dismiss(attempt->rival);
    bool done = report.ending == ENDING_RAN && was_delivered(attempt, &report);
    if (done)
        keep(attempt, &report);
    else if (report.ending == ENDING_NO_OBSERVER &&
             attempt_setting(attempt, SETTING_OBSERVER) == OBSERVER_AUTO)
        attempt->observer = USE_COMPILER;
    else
        attempt_bypass(attempt,
                       (struct refusal){report.ending == ENDING_NO_OBSERVER ? REASON_NO_OBSERVER
                                                                            : REASON_NO_RESOURCES,
                                        NULL});
    flight_leave(flight,
                 done && !WIFSIGNALED(report.wait_status) && report.refusal.reason != REASON_CRASH);
    return done;
}
