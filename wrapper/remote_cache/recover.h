/* Recovers a step and its result from a local entry, so that it can be published with no compile.
 *
 * A remote key is made of SHA-256 digests of the inputs, and an entry has only the faster local
 * ones. So the inputs must still be there: each is read again, and must be as the entry says. Where
 * they are sought cannot make that wrong. They are sought in the folder that last used the entry,
 * in the one that made it, and in the working directory. */
#pragma once

#include "cache/store/bulk.h"
#include "wrapper/result/save.h"

enum recovery_status {
    RECOVERED,
    NOT_A_RESULT,
    COMMAND_UNKNOWN, /* It was too long to keep, or has a sealed variable that differs here. */
    INPUTS_DIFFER,
};

/* `step` starts with no compiler, and is completed as far as remote.h needs: it can be published,
 * but not run. This changes the working directory to the step's. The result has no files yet. */
enum recovery_status recover_result(struct step *step, const struct entry_use *use,
                                    struct bytes content, struct result *result);
