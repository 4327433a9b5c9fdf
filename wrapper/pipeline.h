#ifndef WRAPPER_PIPELINE_H
#define WRAPPER_PIPELINE_H

#include "wrapper/account.h"

struct call {
    struct step step; /* With its arena, settings, store, cwd and compiler. */
    const char *self; /* This program's path, or NULL. */
    struct strvec arguments;
    struct account account;
    bool entered; /* compiler_enter has been called. */
};

/* Does what the compiler would have, and leaves its wait status in the account. */
void pipeline_run(struct call *call);

/* Becomes the compiler. If that fails, says why and returns the code to exit with. */
int pipeline_pass_through(struct call *call);

#endif
