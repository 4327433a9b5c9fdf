/* Running a program, observed or not.
 *
 * The wrapper forks a monitor, which starts the program, answers its system calls, passes signals
 * on to its whole tree, and reports back. If a process outlives the program, the monitor stays to
 * answer it and the wrapper returns. If the wrapper is killed, the monitor kills the tree. */
#ifndef WRAPPER_PROCESS_RUN_H
#define WRAPPER_PROCESS_RUN_H

#include "cache/store/single_flight.h"
#include "wrapper/observe/seccomp/policy.h"
#include "wrapper/process/capture.h"

/* How a program is observed: see intercept.h and tracer.h. */
enum method { METHOD_NONE, METHOD_LISTEN, METHOD_TRACE };

/* Something else that may come up with the same result first. */
struct remote_race {
    int fd;                                           /* -1 once it is out of the race. */
    void (*hear)(struct remote_race *remote_race);    /* Called when that is readable. */
    void (*dismiss)(struct remote_race *remote_race); /* Takes it out of the race. */
    bool has_won; /* The program is then killed, and its outputs removed. */
};

struct launch {
    const char *path;
    struct strvec argv;
    const char *variable; /* NAME=value, to add to its environment. */
    enum method method;
    struct memo *memo;
    const char *cwd;    /* Ours; needed only when observing. */
    const char *output; /* See struct policy. Unobserved, it is removed if left half written. */
    const char *source; /* Of a plain compile, which may take the shortcut; or NULL. */
    const struct redirect *redirect; /* Or NULL. Needs METHOD_LISTEN, gives_up and no source. */
    int stdin_fd;                    /* To be read from its start; -1 to pass ours on. */
    struct capture *capture;         /* NULL to pass our stdout and stderr on. */
    bool gives_up;   /* It is killed once it turns out to be uncacheable, and not run again. */
    bool holds_text; /* For longer: another attempt may follow. */
    bool prompts;    /* It is known to read stdin or a terminal, so no text is held. */
    struct remote_race *remote_race;     /* Or NULL. */
    struct single_flight *single_flight; /* To beat for, or NULL. */
    struct share *share;                 /* To measure for, or NULL: see governor.h. */
};

enum ending {
    ENDING_RAN,
    ENDING_NO_OBSERVER,  /* Nothing was run. */
    ENDING_NO_RESOURCES, /* Nothing was run. */
    ENDING_NO_EXEC,      /* `error` says why. */
};

struct report {
    enum ending ending;
    int error;
    int wait_status;
    int interrupted_by; /* A signal that was passed on, or 0. */
    bool has_survivors;
    int64_t started_ns;
    uint64_t duration_us, peak_memory;
    struct observations observations;
    struct bypass bypass;       /* Why there are no findings. */
    struct recording recording; /* Only when observed. */
};

void run_program(struct arena *arena, const struct launch *launch, struct report *report);

/* Replaces this process. Returns the errno if it cannot. */
int run_exec(struct arena *arena, const struct launch *launch);

static inline bool report_succeeded(const struct report *report) {
    return report->ending == ENDING_RAN && !report->wait_status;
}

#endif
