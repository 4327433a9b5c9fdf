#include "wrapper/run/observe.h"

void observe(struct arena *arena, struct launch *launch, bool unpredictable, unsigned habit,
             struct report *report) {
    struct bytes key = bytes_of(arena_format(arena, "%s %u", launch->path, habit));
    bool trace = unpredictable || !program_is_known(program_kind_of(launch->memo, launch->path));
    if (!trace)
        memo_get(launch->memo, MEMO_NEEDS_TRACER, key, &trace, sizeof trace);
    launch->method = trace ? METHOD_TRACE : METHOD_LISTEN;
    run_program(arena, launch, report);
    if (report->sightings.rerun == RERUN_TRACED) {
        launch->method = METHOD_TRACE;
        run_program(arena, launch, report);
    }
    bool needed = report->sightings.programs & (1U << PROGRAM_UNKNOWN);
    if (needed != trace)
        memo_put(launch->memo, MEMO_NEEDS_TRACER, key, &needed, sizeof needed);
    if (report->sightings.rerun) {
        struct refusal refusal = report->refusal;
        launch->method = METHOD_NONE;
        run_program(arena, launch, report);
        report->refusal = refusal;
    }
}
