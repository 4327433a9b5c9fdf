/* Chooses the environment variables that known compilers read, and returns them as sorted key
 * fields (key_fields.h). Most go into every key. A family's own count only for its results. For
 * scripts and unknown programs, see step/variables.h.
 *
 * Each of `variables` has the form NAME=value. */
#pragma once

#include "cache/config/settings.h"
#include "wrapper/compiler/family.h"

struct environment {
    struct strvec words; /* Those that compilers, linkers, the loader or the locale read. */
    const char *opaque;  /* One that acts as an unknown flag would, or NULL. */
    bool preloads;       /* Unknown code is loaded into every program. */
};

struct environment environment_for_key(struct arena *arena, struct strvec variables,
                                       const struct settings *settings, struct memo *memo,
                                       const char *compiler);

/* The family's own variables, with their values digested. */
struct strvec environment_of_family(struct arena *arena, struct strvec variables,
                                    const struct compiler_family *family);

/* The field for one variable. Its value is digested, since it may be a secret. */
const char *environment_field(struct arena *arena, const char *variable);
