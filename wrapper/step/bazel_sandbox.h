/* Lets a result be used in another of Bazel's sandboxes.
 *
 * Bazel runs each action in a folder with a new number, ...-sandbox/N/execroot/NAME. A result that
 * holds only in its own directory, such as one with an unknown flag, would never hit again. But
 * Bazel's own caches treat all such folders as the same. So does ccshim, unless the number appears
 * in the command or in the result. */
#pragma once

#include "wrapper/step/infer.h"

/* Bazel's name for an action's directory. */
#define BAZEL_PWD "/proc/self/cwd"

/* If the step ran in such a folder and its result can do without it, makes the facts relative and
 * returns true. Otherwise it changes nothing. */
bool leave_bazel_sandbox(const struct step *step, const struct finished_run *run);
