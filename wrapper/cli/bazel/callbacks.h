/* The calls that the generated scripts make back to `ccshim bazel-init`. Each returns an exit code.
 * Only the last is made where the hook is in use. */
#pragma once

#include "cache/util/arena.h"

/* Prints the name of a temporary settings file, if in-force.conf is out of date. `compiler` is NULL
 * for a wrapper from before they could be told to fail. */
int callback_for_action(struct arena *arena, const char *folder, const char *toolchain,
                        const char *compiler);

/* Runs before any action, when Bazel probes a wrapper of `folder`. */
int callback_for_probe(struct arena *arena, const char *folder, const char *repository);

/* Runs outside the sandbox, beside the build's first actions. */
int callback_for_build(struct arena *arena, const char *workspace);
