#include "wrapper/pipeline/run_here.h"

#include "wrapper/observe/seccomp/seccomp_observer.h"
#include "wrapper/print/message.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/scripted.h"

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
    attempt->call_record.wait_status = report->wait_status;
    governor_leave(&attempt->share, report);
    attempt->call_record.peak_memory = attempt->share.peak;
    attempt->call_record.waited_us = attempt->share.waited_us;
    attempt->interrupted = report->interrupted_by;
    if (report->ending != ENDING_RAN)
        return;
    if (report_succeeded(report))
        capture_forward(&attempt->capture);
    bool may_run_again = report->wait_status || attempt->capture.undelivered;
    attempt->had_side_effect |=
        report->observations.had_side_effect ||
        (may_run_again && launch->method == METHOD_NONE && step_may_run_scripts(&attempt->step));
    bool was_unseen = launch->method == METHOD_NONE || report->observations.was_released;
    attempt->took_input |= report->observations.reads_input ||
                           (attempt->had_side_effect && was_unseen && stdin_can_run_out());
    /* This is the call's result, even if ccshim itself runs out of memory from here on. */
    if (attempt->had_side_effect && report->wait_status) {
        attempt->call->settled = true;
        attempt->call->wait_status = report->wait_status;
    }
}

/* What the compiler makes of a stream that fails is for the compiler to say, so it is run again
 * with the real one. One that has had an effect cannot be, and fails instead. */
static bool was_delivered(struct attempt *attempt, struct report *report) {
    struct bypass bypass = {REASON_UNDELIVERED, "standard output or error"};
    if (!attempt->capture.undelivered || report->interrupted_by)
        return true;
    attempt->call_record.bypass.reason = REASON_NONE;
    attempt_bypass(attempt, bypass);
    if (attempt->had_side_effect) {
        say(attempt->step.arena, "cannot write what %s printed to standard output",
            attempt->step.compiler.name);
        report->bypass = bypass;
        report->wait_status = report->wait_status ? report->wait_status : exit_status(1);
        attempt->call_record.wait_status = report->wait_status;
    }
    return attempt->had_side_effect;
}

void run_bare(struct attempt *attempt) {
    struct step *step = &attempt->step;
    governor_admit(&attempt->share, step, NULL);
    struct launch launch = launch_of(attempt);
    struct report report;
    enum reason reason = attempt->call_record.bypass.reason;
    capture_release(&attempt->capture);
    if (reason == REASON_DESCRIPTOR || reason == REASON_UNDELIVERED ||
        reason == REASON_NO_RESOURCES || reason == REASON_STDIN || capture_would_fail())
        launch.capture = NULL;
    run_program(step->arena, &launch, &report);
    take_ending(attempt, &launch, &report);
    if (report.ending == ENDING_NO_EXEC) {
        attempt->call_record.bypass = (struct bypass){REASON_NO_COMPILER, strerror(report.error)};
        attempt->call_record.wait_status = exit_status(cannot_run(step, report.error));
    } else if (report.ending != ENDING_RAN) {
        attempt->call_record.wait_status = exit_status(become_compiler(step, step->command.typed));
    } else if (launch.capture && !was_delivered(attempt, &report)) {
        run_bare(attempt);
    }
}

static void keep(struct attempt *attempt, struct report *report) {
    struct call_record *call_record = &attempt->call_record;
    attempt->call->settled = report_succeeded(report) || attempt->had_side_effect;
    call_record->outcome = OUTCOME_MISS;
    if (!report->bypass.reason || attempt->observer == USE_INQUIRY)
        attempt->recording = memcpy(ARENA_NEW(attempt->step.arena, struct recording, 1),
                                    &report->recording, sizeof report->recording);
    struct result result = {.fds = NULL};
    if (report->bypass.reason ||
        !result_gather(&attempt->step, report, &attempt->capture, &result, &report->bypass)) {
        attempt_bypass(attempt, report->bypass);
    } else {
        if (!attempt_store(attempt, &result) && attempt->unstorable.reason)
            attempt_bypass(attempt, attempt->unstorable);
        if (attempt->call->remote)
            remote_publish(attempt->call->remote, &attempt->step, &result);
    }
    result_close(&result);
}

bool run_and_keep(struct attempt *attempt, struct single_flight *single_flight) {
    struct step *step = &attempt->step;
    if (capture_would_fail() && step_may_run_scripts(step)) {
        single_flight_leave(single_flight, false);
        return attempt_bypass(attempt, (struct bypass){REASON_UNDELIVERED, "standard output"});
    }
    governor_admit(&attempt->share, step, single_flight);
    struct launch launch = launch_of(attempt);
    struct report report;
    launch.single_flight = single_flight;
    launch.remote_race = attempt->remote_race;
    launch.holds_text |= attempt->remote_race != NULL;
    if (attempt->observer == USE_INQUIRY) {
        compiler_observer_expect_outputs(&attempt->compiler_observer);
        run_program(step->arena, &launch, &report);
        compiler_observer_finish(&attempt->compiler_observer, &report);
    } else {
        launch.source = step_realpath_skip_source(step);
        observe(step->arena, &launch,
                step->environment.preloads || step_has(step, TRAIT_SCRIPTED) ||
                    step_may_append(step),
                observe_hint_key(step->arena, &step->command), &report);
    }
    take_ending(attempt, &launch, &report);
    if (attempt->remote_race && attempt->remote_race->has_won && !attempt->interrupted)
        return false;
    if (attempt->remote_race)
        attempt->remote_race->dismiss(attempt->remote_race);
    bool done = report.ending == ENDING_RAN && was_delivered(attempt, &report);
    if (done)
        keep(attempt, &report);
    else if (report.ending == ENDING_NO_OBSERVER &&
             attempt_setting(attempt, SETTING_OBSERVER) == OBSERVER_AUTO)
        attempt->observer = USE_COMPILER;
    else
        attempt_bypass(attempt,
                       (struct bypass){report.ending == ENDING_NO_OBSERVER ? REASON_NO_OBSERVER
                                                                           : REASON_NO_RESOURCES,
                                       NULL});
    single_flight_leave(single_flight, done && !WIFSIGNALED(report.wait_status) &&
                                           report.bypass.reason != REASON_CRASH);
    return done;
}
