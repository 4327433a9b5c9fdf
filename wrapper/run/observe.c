#include "wrapper/run/observe.h"

/* What earlier runs turned out to need. Remembered in the memo: add only at the end. */
struct needs {
    bool tracer, no_shortcut;
};

void observe(struct arena *arena, struct launch *launch, bool unpredictable, const char *habit,
             struct report *report) {
    struct bytes key = bytes_of(arena_concat(arena, launch->path, habit));
    struct needs expected = {0};
    memo_get(launch->memo, MEMO_HABIT, key, &expected, sizeof expected);
    struct needs needs = expected;
    needs.tracer |= unpredictable || !program_is_known(program_kind_of(launch->memo, launch->path));
    do {
        launch->method = needs.tracer ? METHOD_TRACE : METHOD_LISTEN;
        launch->source = needs.no_shortcut ? NULL : launch->source;
        run_program(arena, launch, report);
        needs.tracer |= report->sightings.rerun == RERUN_TRACED;
        needs.no_shortcut |= report->sightings.rerun == RERUN_IN_FULL;
    } while (report->sightings.rerun == RERUN_TRACED || report->sightings.rerun == RERUN_IN_FULL);

    needs.tracer = report->sightings.programs & (1U << PROGRAM_UNKNOWN);
    if (memcmp(&needs, &expected, sizeof needs) != 0)
        memo_put(launch->memo, MEMO_HABIT, key, &needs, sizeof needs);
    if (report->sightings.rerun && !launch->gives_up) {
        struct refusal refusal = report->refusal;
        launch->method = METHOD_NONE;
        run_program(arena, launch, report);
        report->refusal = refusal;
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
