/* Detects that a Bazel build would give out-of-date outputs, and fails it with a message that names
 * the cause and the remedy.
 *
 * That can happen since Bazel reads its options and probes the compiler before ccshim can update
 * either, and since it cannot see an edit to an untracked settings file (see toolchain.h). */
#pragma once

#include "wrapper/cli/bazel/in_force.h"

/* The status script prints this file, removes it and fails. */
#define STALE_FILE "stale"
#define STALE_MOVED "the workspace has been moved or copied"

/* Whether an edit to a file that the wrappers in `toolchain` do not track has changed what a step
 * would give, since in-force.conf was written. */
bool stale_settings(const struct workspace *ws, const struct in_force *in_force,
                    const char *toolchain);

/* For the status command, once it has repaired the folder. `change` is such as "the compiler has
 * changed". */
const char *stale_after_repair(struct arena *arena, const char *change);

/* `wanted` is the value of `variable` in the environment of a build that runs `used`. */
const char *stale_variable(struct arena *arena, const char *variable, const char *wanted,
                           const char *used);

/* For an action that is about to run `compiler`. `cc` is the CC of its environment, or "".
 * NULL if all is well. */
const char *stale_action(const struct workspace *ws, const struct in_force *in_force,
                         const char *toolchain, const char *compiler, const char *cc);

/* Makes the next status script to finish fail with this message. */
bool stale_mark(struct workspace *ws, const char *message);
