/* Chooses the environment variables that a step's result may depend on, and returns them as sorted
 * key fields (key_fields.h). Those that compilers are known to read go into every key. The others
 * count only for a result that came from a script, an unknown program, or a family that lists them.
 */
#pragma once

#include "cache/config/settings.h"
#include "wrapper/compiler/family.h"
#include "wrapper/compiler/hidden_inputs.h"

struct environment {
    struct strvec words; /* Those that compilers, linkers, the loader or the locale read. */
    const char *opaque;  /* One that acts as an unknown flag would, or NULL. */
    bool preloads;       /* Unknown code is loaded into every program. */
};

struct environment environment_for_key(struct arena *arena, const struct settings *settings);

/* The family's own variables, with their values digested. */
struct strvec environment_of_family(struct arena *arena, const struct compiler_family *family);

/* For unknown programs: the variables of one hidden input, with their values digested. Those of
 * HIDDEN_NONE are all the rest. */
struct strvec environment_of_hidden_input(struct arena *arena, const struct settings *settings,
                                          enum hidden_input hidden);
