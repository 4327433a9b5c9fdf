/* The observer for machines where the compiler cannot be watched. It infers the facts that the
 * seccomp observer would have seen, so its results are stored and found in the same way.
 *
 * toolchain.h asks the driver what it runs, and survey.h where it looks for headers. sources.h
 * follows the directives in each file that was read. outputs.h knows what is written. */
#include "wrapper/observe/interface/observer.h"

#include "cache/util/clock.h"
#include "wrapper/observe/compiler/known_flags.h"
#include "wrapper/observe/compiler/link.h"
#include "wrapper/observe/compiler/messages.h"
#include "wrapper/observe/compiler/outputs.h"
#include "wrapper/observe/compiler/sources.h"

struct state {
    struct bypass bypass;
    struct inference *inference;
    struct sources *sources; /* NULL if the step cannot be cached. */
    struct link *link;       /* NULL unless it links, and can be cached. */
    struct outputs outputs;
    const struct capture *capture;
};

/* This is on the way to every hit, so it asks nothing of the compiler. */
static bool prepare(struct observed_run *run, struct step *step, struct bypass *bypass) {
    const char *unknown = first_unknown_to_inference(step);
    (void)run;
    if (!step_compiler_has(step, PROGRAM_C_DRIVER))
        unknown = arena_concat(step->arena, "an unknown program, ", step->compiler.path);
    else if (!unknown && step->command.mode == MODE_LINK)
        unknown = link_first_unknown(step);
    else if (!unknown && !command_compiles(&step->command))
        unknown = "a command that compiles nothing";
    return !unknown || refuse(bypass, REASON_NOT_PLAIN, unknown);
}

static void run_with_listing(struct observed_run *run, struct launch *launch,
                             struct report *report) {
    struct state *state = run->state = ARENA_NEW(run->arena, struct state, 1);
    struct launch listing = *launch;
    state->inference = inference_new(run->step, &state->bypass);
    state->capture = launch->capture;
    if (run->step->command.mode == MODE_LINK
            ? (state->link = link_begin(state->inference, &state->outputs, &listing.argv)) != NULL
            : outputs_expect_of_compile(state->inference, &state->outputs))
        state->sources = sources_begin(state->inference, &listing.argv);
    state->inference->started_ns = clock_wall_ns();
    run_program(run->arena, &listing, report);
}

static void finish(struct observed_run *run, struct report *report) {
    struct state *state = run->state;
    struct inference *inference = state->inference;
    bool succeeded = report_succeeded(report);
    if (report->bypass.reason || report->ending != ENDING_RAN)
        refuse(&state->bypass, report->bypass.reason ? report->bypass.reason : REASON_NO_COMPILER,
               report->bypass.subject);
    bool has_sources =
        state->sources &&
        sources_finish(state->sources, state->capture,
                       state->link ? link_was_reached(state->capture, succeeded) : succeeded);
    if (state->link)
        link_finish(state->link, state->capture, succeeded);
    if (has_sources && !state->bypass.reason &&
        messages_record(inference, state->capture, succeeded) &&
        inference_finish(inference, succeeded, &report->recording) &&
        outputs_settle(inference, &state->outputs, succeeded, &report->recording) && state->link)
        link_settle(state->link, succeeded, &report->recording);
    report->bypass = state->bypass;
    report->observations.programs = inference->programs;
    report->observations.clock_readers = inference->clock_readers;
    report->observations.is_inferred = true;
}

static bool works(const struct step *step, bool on_any_program) {
    (void)step;
    return !on_any_program;
}

const struct observer compiler_observer = {prepare, run_with_listing, finish, .works = works};
