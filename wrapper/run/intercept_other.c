#include "wrapper/run/intercept.h"

#ifndef __linux__

/* There is no way here, so the compiler observer serves. */

bool intercept_install(const struct intercept *intercept, int socket) {
    (void)intercept;
    (void)socket;
    return false;
}

bool intercept_attach(struct intercept *intercept, pid_t child, int socket) {
    (void)intercept;
    (void)child;
    (void)socket;
    return false;
}

bool intercept_answer(struct intercept *intercept) {
    intercept->broken = true;
    return false;
}

void intercept_resume(struct intercept *intercept, pid_t pid, int status) {
    (void)pid;
    (void)status;
    intercept->broken = true;
}

#endif
