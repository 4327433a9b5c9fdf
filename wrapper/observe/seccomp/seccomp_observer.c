#include "wrapper/observe/seccomp/seccomp_observer.h"

/* What earlier runs turned out to need. Remembered in the memo: add only at the end. */
struct needs {
    bool tracer, no_realpath_skip;
};

/* A rival that wins has the program killed, which only the listener makes safe. */
static void run_by(struct arena *arena, struct launch *launch, enum method method,
                   struct report *report) {
    if (launch->remote_race && method != METHOD_LISTEN) {
        launch->remote_race->dismiss(launch->remote_race);
        launch->remote_race->has_won = false;
        launch->remote_race = NULL;
    }
    launch->method = method;
    run_program(arena, launch, report);
}

/* These say only what kind of program runs, and not that it does anything but compile. */
static bool is_repeatable_after(enum reason reason) {
    return reason == REASON_FOREIGN_ABI || reason == REASON_OTHER_CACHE;
}

void observe(struct arena *arena, struct launch *launch, bool unpredictable, const char *hint,
             struct report *report) {
    struct bytes key = bytes_of(arena_concat(arena, launch->path, hint));
    struct needs expected = {0};
    memo_get(launch->memo, MEMO_OBSERVER_HINT, key, &expected, sizeof expected);
    struct needs needs = expected;
    needs.tracer |= unpredictable || !program_is_known(program_traits(launch->memo, launch->path));
    do {
        launch->source = needs.no_realpath_skip ? NULL : launch->source;
        run_by(arena, launch, needs.tracer && !launch->gives_up ? METHOD_TRACE : METHOD_LISTEN,
               report);
        if (report->observations.rerun == RERUN_TRACED && launch->gives_up)
            refuse(&report->bypass, REASON_SYSTEM_CALL,
                   "it runs a script or a program that ccshim does not know, or appends to a file");
        needs.tracer |= report->observations.rerun == RERUN_TRACED;
        needs.no_realpath_skip |= report->observations.rerun == RERUN_IN_FULL;
    } while ((report->observations.rerun == RERUN_TRACED && !launch->gives_up) ||
             report->observations.rerun == RERUN_IN_FULL);

    needs.tracer = report->observations.programs & (1U << PROGRAM_UNKNOWN);
    if (memcmp(&needs, &expected, sizeof needs) != 0)
        memo_put(launch->memo, MEMO_OBSERVER_HINT, key, &needs, sizeof needs);
    if (report->observations.rerun && !launch->gives_up) {
        struct bypass bypass = report->bypass;
        launch->prompts = report->observations.reads_input;
        run_by(arena, launch, METHOD_NONE, report);
        report->bypass = bypass;
        report->observations.had_side_effect |= !is_repeatable_after(bypass.reason);
    }
}

const char *observe_hint_key(struct arena *arena, const struct command *command) {
    struct buffer hint = {.arena = arena};
    buffer_add_char(&hint, (char)('0' + command->mode));
    FOR_ARGUMENTS (argument, command) {
        if ((argument->option->traits & TRAIT_SYSTEM) || !strcmp(argument->option->name, "-B"))
            buffer_add_text(&hint, argument->value);
    }
    return buffer_text(&hint);
}
