/* Keeps a user's latest failed step, for `ccshim suggest`.
 *
 * It is the file failed-UID in the cache's folder, which others may share. A command can hold a
 * secret, so only its owner can read the file. It is a command to run, so a file that anyone else
 * could have written is refused. Of the environment, it has only what steers a compiler. */
#pragma once

#include "wrapper/step/step.h"

struct last_failure {
    const char *cwd;
    struct compiler compiler;
    enum side side;
    struct strvec arguments; /* Before any rule, and with response files expanded. */
    bool needs_response_file;
    struct strvec variables; /* Each as NAME=value. */
};

/* `step` has its compiler and command as they were called. Never fails, and prints nothing. */
void last_failure_write(const struct step *step);
void last_failure_forget(const struct folder *folder);
/* Returns NULL, or why there is none. */
const char *last_failure_read(const struct folder *folder, struct last_failure *failure);
/* Gives this process the step's values of the variables that are kept, and unsets the rest of them.
 */
void last_failure_set_variables(const struct step *step, const struct last_failure *failure);
