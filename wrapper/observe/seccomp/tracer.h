/* Stops a process tree at every system call, with ptrace. This is slower than listener.h.
 *
 * Nothing is installed in the processes, so they can be released at any moment, and then behave
 * just as if they had never been observed. */
#pragma once

#ifdef __linux__

#include "wrapper/observe/seccomp/held_calls.h"
#include "wrapper/observe/seccomp/policy.h"

struct tracer {
    struct policy *policy;
    struct held_calls *held;
    pid_t *tracees; /* All that there have been. */
    size_t tracee_count;
    struct table at_entry; /* By pid: not NULL if its last stop at a call was at the entry. */
    pid_t stopped;         /* The one that is being dealt with, or 0. */
    bool has_started;      /* The program has. */
    bool broken;           /* Its calls cannot be seen, and it has not started. */
    bool released;
};

/* The child must be waiting, and must not exec until this returns. */
bool tracer_attach(struct tracer *tracer, pid_t child);
/* Deals with a stop that waitpid reported, and lets the process go on. */
void tracer_resume(struct tracer *tracer, pid_t pid, int status);
/* The same for one whose call was held. */
void tracer_resume_call(struct tracer *tracer, pid_t pid);
/* Lets every process go, each at its next stop. Takes no memory. */
void tracer_release(struct tracer *tracer);

#endif
