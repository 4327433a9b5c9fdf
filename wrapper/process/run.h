/* Runs a program, waits for it, and reports how it ended.
 *
 * The wrapper forks a monitor process. The monitor starts the program, passes signals on to all of
 * its descendants, and calls the observer's hooks if there are any. If a descendant outlives the
 * program, the wrapper returns and the monitor stays to answer that process's system calls. If the
 * wrapper is killed, the monitor kills them all. */
#pragma once

#include "cache/store/single_flight.h"
#include "wrapper/process/capture.h"
#include "wrapper/process/handover.h"
#include "wrapper/process/interceptor.h"
#include "wrapper/process/throttle.h"
#include "wrapper/process/tuning.h"

/* Something else that may produce the same result first, such as a remote worker. */
struct race {
    int fd; /* -1 once it has dropped out. */
    void (*on_readable)(struct race *race);
    void (*cancel)(struct race *race);
    void *context;
    bool has_won; /* The program is then killed, and its outputs removed. */
};

/* What to run, and how. Every pointer after `cwd` may be NULL. */
struct launch {
    const char *path;
    struct strvec argv;
    const char *variable; /* NAME=value, to add to its environment. */
    int stdin_fd;         /* To be read from its start; -1 to pass ours on. */
    int interrupted_by;   /* A signal that has come already: nothing is run, and it is reported. */
    enum tuning tuning;
    struct memo *memo;
    const char *cwd;         /* Ours; needed only when observing. */
    const char *output;      /* Its main output, which is removed if left half written. */
    struct capture *capture; /* Without one, it gets our stdout and stderr. */
    bool allows_siblings;    /* In its facts: see fact.h. */
    bool prompts;            /* It is known to read stdin or a terminal, so no text is held back. */
    /* Set if another attempt may follow. Text is then held back for longer, and for longer still
     * if this says that it is the start of a crash report. */
    bool (*is_crash_report)(struct arena *arena, struct bytes text);

    /* Its path and variables get these names; `argv` has them. The interceptor must make them work.
     */
    const struct fixed_names *fixed;

    const struct handover *handover; /* For an observer with `sees_every_path`. */
    struct interceptor *interceptor;
    struct race *race;
    struct single_flight *flight; /* Gets heartbeats while the program runs. */
    struct throttle *throttle;
};

void run_program(struct arena *arena, const struct launch *launch, struct report *report);

/* Replaces this process. Returns the errno if it cannot. */
int run_exec(struct arena *arena, const struct launch *launch);
