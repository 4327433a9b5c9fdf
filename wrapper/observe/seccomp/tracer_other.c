#include "wrapper/observe/seccomp/tracer.h"

#ifndef __linux__

/* There is no way here, so scripts run unobserved. */

bool tracer_attach(struct tracer *tracer, pid_t child) {
    (void)tracer;
    (void)child;
    return false;
}

void tracer_resume(struct tracer *tracer, pid_t pid, int status) {
    (void)pid;
    (void)status;
    tracer->broken = true;
}

void tracer_release(struct tracer *tracer) {
    tracer->released = true;
}

#endif
