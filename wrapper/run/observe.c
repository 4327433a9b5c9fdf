#include "wrapper/run/observe.h"

/* What earlier runs turned out to need. Remembered in the memo: add only at the end. */
struct needs {
    bool tracer, no_shortcut;
};

/* A rival that wins has the program killed, which only the listener makes safe. */
static void run_by(struct arena *arena, struct launch *launch, enum method method,
                   struct report *report) {
    if (launch->rival && method != METHOD_LISTEN) {
        launch->rival->dismiss(launch->rival);
        launch->rival->has_won = false;
        launch->rival = NULL;
    }
    launch->method = method;
    run_program(arena, launch, report);
}

/* These say only what kind of program runs, and not that it does anything but compile. */
static bool is_repeatable_after(enum reason reason) {
    return reason == REASON_FOREIGN_ABI || reason == REASON_OTHER_CACHE;
}

void observe(struct arena *arena, struct launch *launch, bool unpredictable, const char *habit,
             struct report *report) {
    struct bytes key = bytes_of(arena_concat(arena, launch->path, habit));
    struct needs expected = {0};
    memo_get(launch->memo, MEMO_HABIT, key, &expected, sizeof expected);
    struct needs needs = expected;
    needs.tracer |= unpredictable || !program_is_known(program_kind_of(launch->memo, launch->path));
    do {
        launch->source = needs.no_shortcut ? NULL : launch->source;
        run_by(arena, launch, needs.tracer && !launch->gives_up ? METHOD_TRACE : METHOD_LISTEN,
               report);
        if (report->sightings.rerun == RERUN_TRACED && launch->gives_up)
            refuse(&report->refusal, REASON_SYSTEM_CALL,
                   "it runs a script or a program that ccshim does not know, or appends to a file");
        needs.tracer |= report->sightings.rerun == RERUN_TRACED;
        needs.no_shortcut |= report->sightings.rerun == RERUN_IN_FULL;
    } while ((report->sightings.rerun == RERUN_TRACED && !launch->gives_up) ||
             report->sightings.rerun == RERUN_IN_FULL);

    needs.tracer = report->sightings.programs & (1U << PROGRAM_UNKNOWN);
    if (memcmp(&needs, &expected, sizeof needs) != 0)
        memo_put(launch->memo, MEMO_HABIT, key, &needs, sizeof needs);
    if (report->sightings.rerun && !launch->gives_up) {
        struct refusal refusal = report->refusal;
        launch->prompts = report->sightings.reads_input;
        run_by(arena, launch, METHOD_NONE, report);
        report->refusal = refusal;
        report->sightings.had_effect |= !is_repeatable_after(refusal.reason);
    }
}

const char *observe_habit(struct arena *arena, const struct command *command) {
    struct buffer habit = {.arena = arena};
    buffer_add_char(&habit, (char)('0' + command->mode));
    FOR_ARGUMENTS (argument, command) {
        if ((argument->option->traits & TRAIT_SYSTEM) || !strcmp(argument->option->name, "-B"))
            buffer_add_text(&habit, argument->value);
    }
    return buffer_text(&habit);
}
