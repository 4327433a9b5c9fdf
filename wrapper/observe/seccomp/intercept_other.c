#include "wrapper/observe/seccomp/intercept.h"

#ifndef __linux__

/* There is no way here, so the compiler observer serves. */

bool intercept_install(const struct intercept *intercept, int socket) {
    (void)intercept;
    (void)socket;
    return false;
}

bool intercept_attach(struct intercept *intercept, int socket) {
    (void)intercept;
    (void)socket;
    return false;
}

bool intercept_answer(struct intercept *intercept) {
    intercept->broken = true;
    return false;
}

#endif
