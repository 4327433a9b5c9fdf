/* Records the files that a step writes, from their names in its command. */
#pragma once

#include "wrapper/observe/compiler/inference.h"

struct outputs {
    struct output {
        const char *path;
        struct stat before; /* Zeroed if nothing was there. */
    } * items;
    size_t count;
};

/* The dependency file that the command asks for with this source, or NULL. */
const char *outputs_dependency_file(const struct step *step, const struct argument *source);

/* Before the run. */
void outputs_expect(struct inference *inference, struct outputs *outputs, const char *path);
/* The same for all that a step writes if it stops before linking. */
bool outputs_expect_of_compile(struct inference *inference, struct outputs *outputs);

/* After inference_finish. A step that succeeded must have written each. One that failed depends on
 * what was at the paths that it left alone. */
bool outputs_settle(struct inference *inference, const struct outputs *outputs, bool succeeded,
                    struct recording *recording);
