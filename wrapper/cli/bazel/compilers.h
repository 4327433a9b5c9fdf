/* Finds the real compilers that Bazel's wrappers will run, and the programs and libraries that
 * those use. Bazel is given all of them as inputs, so that it rebuilds after an upgrade. */
#pragma once

#include "wrapper/cli/bazel/in_force.h"

/* The absolute path of the real compiler that a value of CC leads to; "" is Bazel's default.
 * NULL if there is none, with the reason in `*problem`. */
const char *compilers_resolve(const struct workspace *ws, const struct settings *settings,
                              const char *cc, const char **problem);
/* Those that rules and the fallback setting can run in its place. */
struct strvec compilers_of_rules(const struct workspace *ws, const struct in_force *in_force);
/* Asks a compiler which programs and libraries do its work. */
struct strvec compilers_parts(struct arena *arena, const char *compiler);
/* The assemblers, linkers and dependency scanners in its folder. */
struct strvec compilers_neighbours(struct arena *arena, const char *compiler);
