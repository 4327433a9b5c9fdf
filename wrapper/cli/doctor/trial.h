/* Trial compiles of a small file, through a private cache that is then thrown away. Each runs the
 * real pipeline, in a child that can be stopped if it hangs. */
#pragma once

#include "wrapper/cli/common/context.h"

struct trial {
    const struct cli *cli;
    struct compiler compiler;
    struct strvec flags;   /* For every compile. */
    const char *extension; /* It chooses the language, as in ".cc". */
    const char *scratch;
};

/* One compile of a trial. */
struct trial_round {
    const char *checkout; /* The name of a folder in the scratch one. It is made if need be. */
    bool enters;          /* To run in that folder's build folder, and not in the user's. */
    const char *flag;     /* One more, or NULL. */
    const char *variable; /* To give a value that it has never had, or NULL. */
    /* If not empty, all the arguments, with the output last. No setting may then change them. */
    struct strvec as_typed;
};

struct trial_outcome {
    const char *failure;  /* Why it did not compile, or NULL. */
    const char *obstacle; /* Why it could not be tried, or NULL. */
    struct record call;   /* If neither is set. */
    struct bytes object;
};

/* Makes the scratch folder. Returns why that failed, or NULL. */
const char *trial_begin(struct trial *trial);
struct trial_outcome trial_compile(const struct trial *trial, struct trial_round round);
/* After a compile: such as "gcc 12.2.0", or "" if it is unknown. */
const char *trial_identity(const struct trial *trial);
void trial_end(const struct trial *trial);

bool trial_write(const char *path, const char *text);
/* Whether its output is not empty, and has these bytes. */
bool trial_made(const struct trial_outcome *outcome, struct bytes expected);

static inline bool trial_ran(const struct trial_outcome *outcome) {
    return !outcome->failure && !outcome->obstacle;
}
