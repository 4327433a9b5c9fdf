/* The stages that run the compiler on this machine, and save what it made. */
#include "wrapper/compiler/failure.h"
#include "wrapper/observe/observers.h"
#include "wrapper/pipeline/nvcc_stage.h"
#include "wrapper/pipeline/stages.h"
#include "wrapper/print/message.h"
#include "wrapper/step/fixed_words.h"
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
    FOR_ARGUMENTS (argument, command)
        if (path && argument->option->role == ROLE_INPUT && !strcmp(argument->value, path))
            return true;
    return false;
}

static bool is_crash_report(struct arena *arena, struct bytes text) {
    return failure_of(arena, exit_status(1), text) == FAILURE_CRASH;
}

/* With `mend = relaxed`, any error may be hidden by a later attempt, as a crash report may. */
static bool has_any_error(struct arena *arena, struct bytes text) {
    return bytes_contain(text, "error") || is_crash_report(arena, text);
}

/* Only the seccomp observer would notice a script in time to leave its variables alone. */
static void tune(const struct attempt *attempt, struct launch *launch, bool sees_scripts) {
    const struct step *step = &attempt->step;
    if (launch->tuning &&
        governor_has_room_for(&attempt->admission,
                              tuning_extra_bytes(step->command.mode == MODE_LINK)) &&
        tuning_is_unlimited() && (sees_scripts || step_runs_only_known_code(step)))
        launch->tuning = TUNING_MEMORY;
}

/* Words that were mended inside a response file go back into one. */
static struct launch launch_of(struct attempt *attempt) {
    struct step *step = &attempt->step;
    struct strvec arguments = fixed_words(step, step->command.typed);
    if (step->needs_response_file &&
        (step->response_file = write_temporary(step->arena, response_join(step->arena, arguments))))
        arguments = WORDS(step->arena,
                          arena_concat(step->arena, "@", step_fixed(step, step->response_file)));
    struct launch launch = step_launch(step, arguments);
    launch.fixed = step->fixed;
    launch.argv.items[0] = step_fixed(step, launch.argv.items[0]);
    launch.output = is_an_input(&step->command, step_output(step)) ? NULL : step_output(step);
    launch.capture = &attempt->capture;
    governor_attach(&attempt->admission, &launch);
    const char *fallback = step->settings->of[SETTING_FALLBACK].text;
    if (attempt->race ||
        (*fallback ? strcmp(fallback, "off") != 0 : attempt->call->rules.count > 0))
        launch.is_crash_report = is_crash_report;
    if (attempt_setting(attempt, SETTING_MEND) == MEND_RELAXED)
        launch.is_crash_report = has_any_error;
    return launch;
}

static void admit_here(struct attempt *attempt, struct single_flight *flight, bool is_observed) {
    attempt->admission.is_observed = is_observed;
    governor_admit(&attempt->admission, &attempt->step, flight);
}

static bool stdin_can_run_out(void) {
    struct stat status;
    return fstat(STDIN_FILENO, &status) != 0 || !S_ISCHR(status.st_mode);
}

static void take_ending(struct attempt *attempt) {
    const struct report *report = &attempt->report;
    if (attempt->step.response_file)
        unlink(attempt->step.response_file);
    attempt->record.wait_status = report->wait_status;
    governor_leave(&attempt->admission, report);
    attempt->record.peak_memory = attempt->admission.peak;
    attempt->record.restarts = attempt->admission.restarts;
    attempt->record.waited_us = attempt->admission.waited_us;
    attempt->record.stages = report->observations.stages;
    attempt->interrupted = report->interrupted_by;
    if (report->ending != ENDING_RAN)
        return;
    if (report_succeeded(report))
        capture_forward(&attempt->capture);
    bool may_run_again = report->wait_status || attempt->capture.write_failed;
    attempt->had_side_effect |=
        report->observations.had_side_effect ||
        (may_run_again && !report->was_intercepted && step_may_run_scripts(&attempt->step));
    bool was_unseen = !report->was_intercepted || report->observations.was_released;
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
static bool text_was_written(struct attempt *attempt) {
    struct report *report = &attempt->report;
    struct bypass bypass = {REASON_UNDELIVERED, "standard output or error"};
    if (!attempt->capture.write_failed || report->interrupted_by)
        return true;
    attempt->record.bypass.reason = REASON_NONE;
    attempt_bypass(attempt, bypass);
    if (attempt->had_side_effect) {
        say(attempt->step.arena, "cannot write what %s printed to standard output",
            attempt->step.compiler.name);
        report->bypass = bypass;
        report->wait_status = report->wait_status ? report->wait_status : exit_status(1);
        attempt->record.wait_status = report->wait_status;
    }
    return attempt->had_side_effect;
}

/* Gives back what the run held, and starts the attempt again. */
static enum attempt_state leave_fixed_names(struct attempt *attempt) {
    if (attempt->step.response_file)
        unlink(attempt->step.response_file);
    attempt->has_failed = attempt->report.wait_status && !attempt->report.observations.rerun;
    governor_leave(&attempt->admission, NULL);
    single_flight_leave(&attempt->flight, true);
    return attempt->step.stage ? UNCACHED : use_real_names(attempt);
}

enum attempt_state run_bare(struct attempt *attempt) {
    struct step *step = &attempt->step;
    const struct report *report = &attempt->report;
    if (attempt->naming == NAMING_FIXED)
        use_real_names(attempt);
    admit_here(attempt, NULL, false);
    struct launch launch = launch_of(attempt);
    tune(attempt, &launch, false);
    enum reason reason = attempt->record.bypass.reason;
    capture_release(&attempt->capture);
    if (reason == REASON_DESCRIPTOR || reason == REASON_UNDELIVERED ||
        reason == REASON_NO_RESOURCES || reason == REASON_STDIN || capture_would_fail())
        launch.capture = NULL;
    if (!step->fixed) {
        run_program(step->arena, &launch, &attempt->report);
    } else if (!run_at_fixed_names(attempt, &launch)) {
        leave_fixed_names(attempt);
        return run_bare(attempt);
    }
    take_ending(attempt);
    if (report->ending == ENDING_NO_EXEC) {
        attempt->record.bypass = (struct bypass){REASON_NO_COMPILER, strerror(report->error)};
        attempt->record.wait_status = exit_status(cannot_run(step, report->error));
    } else if (report->ending != ENDING_RAN) {
        attempt->record.wait_status = exit_status(become_compiler(step, step->command.typed));
    } else if (launch.capture && !text_was_written(attempt)) {
        return run_bare(attempt);
    }
    return FINISHED;
}

static void cancel_race(struct attempt *attempt) {
    if (attempt->race)
        attempt->race->cancel(attempt->race);
}

enum attempt_state run_observed(struct attempt *attempt) {
    struct step *step = &attempt->step;
    if (capture_would_fail() && step_may_run_scripts(step)) {
        single_flight_leave(&attempt->flight, false);
        cancel_race(attempt);
        return attempt_bypass(attempt, (struct bypass){REASON_UNDELIVERED, "standard output"});
    }
    if (step->stage)
        governor_await_core(step, &attempt->flight);
    admit_here(attempt, &attempt->flight, attempt->observer->sees_every_path);
    struct launch launch = launch_of(attempt);
    tune(attempt, &launch, attempt->observer->sees_every_path);
    launch.handover = nvcc_has_stages(attempt) ? nvcc_handover(attempt) : NULL;
    launch.flight = &attempt->flight;
    /* Otherwise the facts are passed on one by one. */
    launch.allows_siblings = !attempt->call->remote && !step->stage;
    launch.race = attempt->race;
    if (!step->fixed)
        observer_run(attempt->observer, &attempt->observed, &launch, &attempt->report);
    else if (!run_at_fixed_names(attempt, &launch))
        return leave_fixed_names(attempt);
    take_ending(attempt);
    if (attempt->race && attempt->race->has_won && !attempt->interrupted)
        return WORKER_RAN;
    cancel_race(attempt);
    enum ending ending = attempt->report.ending;
    if (step->stage && attempt->report.observations.rerun)
        ending = ENDING_NO_RESOURCES;
    if (ending == ENDING_RAN && text_was_written(attempt))
        return RAN_HERE;
    single_flight_leave(&attempt->flight, false);
    if (ending != ENDING_NO_OBSERVER)
        return attempt_bypass(attempt, (struct bypass){REASON_NO_RESOURCES, NULL});
    attempt->observer = observer_after(attempt->observer, step->settings);
    return attempt->observer ? OBSERVER_CHOSEN
                             : attempt_bypass(attempt, (struct bypass){REASON_NO_OBSERVER, NULL});
}

enum attempt_state save_and_publish(struct attempt *attempt) {
    struct report *report = &attempt->report;
    attempt->call->settled = report_succeeded(report) || attempt->had_side_effect;
    attempt->record.outcome = OUTCOME_MISS;
    if (!report->bypass.reason)
        attempt->recording = memcpy(ARENA_NEW(attempt->step.arena, struct recording, 1),
                                    &report->recording, sizeof report->recording);
    struct result result = {.fds = NULL};
    report->peak_memory = attempt->admission.peak;
    if (report->bypass.reason ||
        !result_gather(&attempt->step, report, &attempt->capture, &result, &report->bypass)) {
        attempt_bypass(attempt, report->bypass);
    } else {
        if (!attempt_save(attempt, &result) && attempt->unstorable.reason)
            attempt_bypass(attempt, attempt->unstorable);
        if (attempt->call->remote && !attempt->skips_upload)
            remote_publish(attempt->call->remote, &attempt->step, &result);
    }
    result_close(&result);
    single_flight_leave(&attempt->flight,
                        !WIFSIGNALED(report->wait_status) && report->bypass.reason != REASON_CRASH);
    return attempt->verification ? TO_VERIFY : FINISHED;
}
