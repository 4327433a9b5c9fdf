/* The observer for Linux: it stops the step at each system call that takes a path.
 *
 * Known compilers run under a seccomp listener (listener.h), which is fast. Scripts and unknown
 * programs run under ptrace (tracer.h). If a step under the listener turns out to need the tracer,
 * it is stopped before its first side effect and started again. The tracer also takes every step
 * where no listener can be had. policy.h says what each call means. */
#include "wrapper/observe/interface/observer.h"

#include "wrapper/observe/seccomp/hooks.h"
#include "wrapper/step/context.h"

#include <limits.h>

/* What earlier runs turned out to need. Remembered in the memo: add only at the end. */
struct needs {
    bool tracer, no_preload;
};

/* Runs with the same compiler, mode and system folders are expected to have the same needs. */
static struct bytes needs_key(const struct observed_run *run, const struct launch *launch) {
    struct buffer key = {.arena = run->arena};
    buffer_add_text(&key, launch->path);
    if (!run->step)
        return buffer_bytes(&key);
    buffer_add_char(&key, (char)('0' + run->step->command.mode));
    FOR_ARGUMENTS (argument, &run->step->command)
        if ((argument->option->traits & TRAIT_SYSTEM) || !strcmp(argument->option->name, "-B"))
            buffer_add_text(&key, argument->value);
    return buffer_bytes(&key);
}

static bool runs_unknown_code(const struct step *step) {
    return step->environment.preloads || step_has(step, TRAIT_SCRIPTED) || step_may_append(step) ||
           !program_is_known(program_traits(&step->store->memo, step->compiler.path));
}

/* Losing a race gets the program killed, which is safe only under the listener. */
static void stop_racing(struct launch *launch) {
    if (!launch->race)
        return;
    launch->race->cancel(launch->race);
    launch->race->has_won = false;
    launch->race = NULL;
}

static bool has_parallel_flag(const struct launch *launch) {
    return launch->handover && launch->handover->parallel_flag;
}

/* nvcc prints the text of each stage as that ends. The order cannot show if all that may run side
 * by side print the same. */
static bool text_may_be_out_of_order(const struct launch *launch, const struct report *report) {
    const struct channel *channels = launch->capture->channels;
    const char *start = capture_text(launch->capture, STREAM_ERR, PATH_MAX).data, *rest = start;
    while (after_prefix(rest, launch->handover->own_warning) && strchr(rest, '\n'))
        rest = strchr(rest, '\n') + 1;
    return (report->observations.stages.events & STAGE_TEXTS_DIFFER) ||
           channels[STREAM_OUT].size + channels[STREAM_ERR].size !=
               report->observations.stages.text_size + (size_t)(rest - start);
}

static bool needs_run_in_turn(const struct launch *launch, const struct report *report) {
    unsigned events = report->observations.stages.events;
    if (report->ending != ENDING_RAN || report->interrupted_by || report->observations.rerun ||
        report->observations.had_side_effect)
        return false;
    /* Each stage may report an error, where the first would have been the last. A step that fails
     * at fixed names runs again anyway. */
    if (report->wait_status)
        return !launch->fixed && !(events & STAGE_GAVE_UP);
    return !(events & STAGE_MUST_RUN_AGAIN) && text_may_be_out_of_order(launch, report);
}

/* The text is held, so that the stages can run again in turn, and find what they have stored. */
static void run_in_parallel(struct arena *arena, const struct launch *launch, struct policy policy,
                            struct report *report) {
    bool was_withheld = launch->capture->withheld;
    launch->capture->withheld = policy.is_parallel = true;
    run_intercepted(arena, *launch, &policy, report);
    launch->capture->withheld = was_withheld;
    if (!needs_run_in_turn(launch, report))
        return;
    struct report first = *report;
    policy.is_parallel = false;
    policy.is_repeat = true;
    run_intercepted(arena, *launch, &policy, report);
    report->duration_us += first.duration_us;
    report->observations.stages.hits = first.observations.stages.hits;
    report->observations.stages.count = first.observations.stages.count;
    report->observations.stages.events |= first.observations.stages.events;
}

static void run_once(const struct observed_run *run, struct launch *launch, struct needs needs,
                     struct report *report) {
    struct policy policy = {.is_traced = needs.tracer, .gives_up = run->gives_up};
    if (run->redirect)
        policy.redirect =
            (struct redirect){.top = run->redirect->top, .borrowed = run->redirect->borrowed};
    else if (policy.is_traced)
        stop_racing(launch);
    if (run->redirect || needs.no_preload)
        launch->tuning = TUNING_OFF;
    if (!policy.is_traced && has_parallel_flag(launch))
        run_in_parallel(run->arena, launch, policy, report);
    else
        run_intercepted(run->arena, *launch, &policy, report);
}

static void run_at_fixed_names(const struct observed_run *run, struct launch *launch,
                               struct report *report) {
    struct policy policy = {.is_traced = true, .fixed_only = run->fixed_only};
    if (has_parallel_flag(launch))
        run_in_parallel(run->arena, launch, policy, report);
    if (!has_parallel_flag(launch) || report->observations.rerun == RERUN_TRACED)
        run_intercepted(run->arena, *launch, &policy, report);
}

/* These say only what kind of program runs, and not that it does anything but compile. */
static bool is_repeatable_after(enum reason reason) {
    return reason == REASON_FOREIGN_ABI || reason == REASON_OTHER_CACHE;
}

static void run_unobserved(struct arena *arena, struct launch *launch, struct report *report) {
    struct bypass bypass = report->bypass;
    launch->tuning = TUNING_OFF;
    launch->prompts = report->observations.reads_input;
    stop_racing(launch);
    run_program(arena, launch, report);
    report->bypass = bypass;
    report->observations.had_side_effect |= !is_repeatable_after(bypass.reason);
}

/* The build has a race, which the bare compiler might have won. A second run may print other text,
 * so none may have been shown yet. */
static bool may_have_missed_a_file(const struct launch *launch, const struct report *report) {
    const struct observations *seen = &report->observations;
    const struct capture *capture = launch->capture;
    return seen->was_misled && !seen->rerun && !seen->had_side_effect && !report->interrupted_by &&
           !report->has_survivors && capture && !capture->channels[STREAM_OUT].forwarded &&
           !capture->channels[STREAM_ERR].forwarded;
}

static void run_as_needed(struct observed_run *run, struct launch *launch, struct report *report) {
    const struct observations *seen = &report->observations;
    if (launch->fixed) {
        run_at_fixed_names(run, launch, report);
        return;
    }
    struct bytes key = needs_key(run, launch);
    struct needs expected = {0};
    memo_get(launch->memo, MEMO_OBSERVER_HINT, key, &expected, sizeof expected);
    struct needs needs = expected;
    needs.tracer = !run->gives_up && (needs.tracer || runs_unknown_code(run->step));
    for (bool runs = true; runs;) {
        run_once(run, launch, needs, report);
        bool lacks_listener = report->ending == ENDING_NO_OBSERVER && !needs.tracer;
        bool traces = run->gives_up ? lacks_listener && run->step && run->step->stage
                                    : lacks_listener || seen->rerun == RERUN_TRACED;
        bool looks_again = may_have_missed_a_file(launch, report);
        runs = traces || looks_again || seen->rerun == RERUN_WITHOUT_PRELOAD;
        needs.tracer |= traces;
        needs.no_preload |= seen->rerun == RERUN_WITHOUT_PRELOAD;
        launch->tuning = looks_again ? TUNING_OFF : launch->tuning;
    }

    needs.tracer = seen->programs & (1U << PROGRAM_UNKNOWN | 1U << PROGRAM_LTO_HELPER);
    if (memcmp(&needs, &expected, sizeof needs) != 0)
        memo_put(launch->memo, MEMO_OBSERVER_HINT, key, &needs, sizeof needs);
    if (seen->rerun && !run->gives_up)
        run_unobserved(run->arena, launch, report);
}

static bool prepare(struct observed_run *run, struct step *step, struct bypass *bypass) {
    (void)run;
    (void)step;
    (void)bypass;
    return true;
}

/* Only a run that gives up can still be waiting to be run again. */
static void finish(struct observed_run *run, struct report *report) {
    if (report->observations.rerun && run->redirect)
        refuse(&report->bypass, REASON_SYSTEM_CALL, NULL);
    else if (report->observations.rerun == RERUN_TRACED)
        refuse(&report->bypass, REASON_SYSTEM_CALL,
               "it runs a script or a program that ccshim does not know, or appends to a file");
}

/* The listener serves only programs that it knows, so one of those is needed to try it. */
static const char *known_program(struct memo *memo) {
    FOR_STRINGS (name, STRINGS("as", "ld", "cc", "gcc", "clang")) {
        const char *path = program_on_path(memo->folder->arena, name);
        if (path && program_is_known(program_traits(memo, path)))
            return path;
    }
    return NULL;
}

static bool works(const struct step *like, bool on_any_program) {
    struct arena *arena = like->arena;
    struct store nowhere;
    store_init(&nowhere, folder_at(arena, "", 0));
    const char *known = known_program(&nowhere.memo), *path = known ? known : "/bin/sh";
    struct step step = *like;
    step.store = &nowhere;
    step.compiler = (struct compiler){path, path, NULL};
    step.cwd = step.cwd ? step.cwd : "/";
    struct capture capture = capture_new(arena, true);
    struct launch launch =
        step_launch(&step, known ? WORDS(arena, "--version") : WORDS(arena, "-c", ":"));
    struct report report;
    launch.capture = &capture;
    run_intercepted(arena, launch, &(struct policy){.is_traced = on_any_program || !known},
                    &report);
    capture_release(&capture);
    return report_succeeded(&report) && report.bypass.reason != REASON_UNREADABLE;
}

#ifdef __linux__
enum { HAS_TRACER = true };
#else
enum { HAS_TRACER = false };
#endif

const struct observer seccomp_observer = {
    prepare, run_as_needed, finish, works, .sees_every_path = true, .fixes_names = HAS_TRACER};
