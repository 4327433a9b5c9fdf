/* Which environment variables can reach a result. */
#ifndef WRAPPER_DRIVER_ENVIRONMENT_H
#define WRAPPER_DRIVER_ENVIRONMENT_H

#include "cache/util/settings.h"

struct environment {
    struct strvec
        words; /* For those that known compilers, linkers, the loader or the locale read. */
    const char *opaque; /* One that acts as an unknown flag would, or NULL. */
    bool preloads;      /* Unknown code is loaded into every program. */
};

struct environment environment_for_key(struct arena *arena, const struct settings *settings);

/* Those that only nvcc and its passes read. */
struct strvec environment_of_nvcc(struct arena *arena);

/* For unknown programs: every variable but the harmless ones, with its value digested. */
struct strvec environment_in_full(struct arena *arena, const struct settings *settings);

#endif
