/* Private to nvcc_stage.c, which runs a stage, and nvcc_stage_report.c, which passes on its result.
 */
#pragma once

#include "wrapper/pipeline/attempt.h"
#include "wrapper/pipeline/nvcc_stage_files.h"

struct nvcc_handover {
    struct handover base; /* First, so that a pointer to it is a pointer to this. */
    const struct attempt *whole;
    const char *source;
    volatile bool *has_begun; /* In memory that is shared with the wrapper. */
    int core_lock;
};

/* One stage, in the process that runs it. */
struct stage_run {
    const struct nvcc_handover *handover;
    const struct stage_call *held;
    struct arena *arena;
    struct report *report;
    bool is_for_device;
    int streams[STREAM_COUNT]; /* The held process's. */
    struct stage_files files;
    struct step_stage stage;
    struct store store;
    struct call call;
};

/* Puts the attempt's files and text where nvcc expects them, and its facts and effects into the
 * run's report. Fails if the stage must be declined. */
bool nvcc_stage_report(struct stage_run *run, const struct attempt *attempt);
