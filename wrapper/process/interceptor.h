/* The hooks by which an observer sees a program's system calls.
 *
 * They are all called in the monitor process (run.h), on its own copy of this structure, so only
 * what `finish` puts in the report reaches the wrapper. */
#pragma once

#include "wrapper/process/report.h"

#include <sys/types.h>

struct interceptor {
    /* Before the program starts. Everything that the hooks allocate goes in `arena`. */
    void (*begin)(struct interceptor *self, struct arena *arena, struct memo *memo);
    /* The two halves of starting: in the child just before its exec, and in the monitor. They are
     * joined by `socket`. If either fails, the program does not start. */
    bool (*install)(struct interceptor *self, int socket);
    bool (*attach)(struct interceptor *self, pid_t child, int socket);
    /* Waits for one call on `fd` and answers it. False if a signal came, or it is time to stop. */
    bool (*answer)(struct interceptor *self);
    /* waitpid has reported that a process stopped or ended. */
    void (*note_status)(struct interceptor *self, pid_t pid, int wait_status);
    /* Adds what it saw to the report; or, if `was_cut_short`, removes half-written files. */
    void (*finish)(struct interceptor *self, struct report *report, bool was_cut_short);
    /* From now on every call is let through unseen. */
    void (*release)(struct interceptor *self);
    /* The arena ran out. Returns false if the program should be killed, having had no effect. */
    bool (*survive_exhaustion)(struct interceptor *self);
    /* Whether the program could be cut short now, and run again as if for the first time. */
    bool (*can_repeat)(struct interceptor *self);

    /* It stops the program before any side effect, so the program can be killed and run again. */
    bool can_restart;

    /* The hooks keep these up to date. */
    int fd;              /* Readable when a call is waiting; or -1. */
    bool uses_wait;      /* Calls arrive through waitpid instead. */
    bool must_stop;      /* The program is to be killed now. */
    bool reads_input;    /* As in struct observations. */
    bool awaits_orphans; /* What outlives the program is about to end too. */
};
