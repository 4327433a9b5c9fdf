/* Keeps a background build alive if its shell exits while one of its steps is paused.
 *
 * The kernel sends SIGHUP to a process group that has a stopped member at the moment when it is
 * orphaned: when no member is left with a parent in another group of the same session. So two idle
 * processes are started, a parent in a group of its own and its child in ours. */
#pragma once

#include <sys/types.h>

/* Start with it zeroed. */
struct job_keeper {
    pid_t pid;
    int lifeline[2];
};

/* Call before stopping a process. Does nothing if it has started already, or there is no shell. */
void job_keeper_start(struct job_keeper *keeper);
/* Call after continuing it. */
void job_keeper_dismiss(struct job_keeper *keeper);
