/* Lets ccshim run some of the programs that a compiler starts, as steps of their own. These are the
 * compiler's stages.
 *
 * The compiler stays in charge. When one of its processes is about to execute a stage, the observer
 * holds that process, and forks another to call `run`. Afterwards the held process ends as the
 * stage did, and the stage's facts and effects become the compiler's. If `run` declines, the held
 * process executes the stage itself, as if nothing had happened. */
#pragma once

#include "wrapper/process/report.h"

#include <sys/types.h>

struct stage_call {
    pid_t pid;        /* The process that is held. */
    const char *path; /* Real. The words and variables are as that process has them. */
    struct strvec argv, variables;
    unsigned programs;  /* The traits of all that the compiler has run so far. */
    const char *folder; /* Not yet made. For the stage's temporary files. */
    bool is_repeat;     /* The compiler is running a second time, and the stage has been counted. */
};

struct handover {
    /* In the monitor. The call has no variables or folder yet. */
    bool (*wants)(const struct stage_call *call, struct memo *memo);
    /* In the forked process. Returns false to decline. In the report, a temporary file's effect
     * does not suit a plain path, and `observations.rerun` is for the compiler's run. */
    bool (*run)(const struct handover *self, struct arena *arena, const struct stage_call *call,
                struct report *report);
    /* In the monitor, however that process has ended. */
    void (*remove_folder)(struct arena *arena, const char *folder);

    /* Makes the compiler start its stages side by side; or NULL. The observer adds it as long as
     * only known programs run, and runs the compiler again without it if that may change what it
     * prints. */
    const char *parallel_flag;
    const char *own_warning; /* Starts each line that the compiler prints before any stage. */
};
