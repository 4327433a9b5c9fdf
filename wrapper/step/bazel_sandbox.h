/* Bazel runs each action in a folder with a new number, ...-sandbox/N/execroot/NAME. A result that
 * is tied to its directory, as nvcc's or one with an unknown flag is, would never serve again.
 *
 * But no one chooses the number, and Bazel's own caches take an action's result to be good in any
 * such folder. So unless the result spells the folder out, it is one valid result for every action
 * with the same facts, as a random seed's is. */
#ifndef WRAPPER_STEP_BAZEL_SANDBOX_H
#define WRAPPER_STEP_BAZEL_SANDBOX_H

#include "wrapper/step/infer.h"

/* Bazel's name for an action's directory. */
#define BAZEL_PWD "/proc/self/cwd"

/* If the step ran in such a folder and its result can do without it, makes the facts relative and
 * returns true. Otherwise it changes nothing. */
bool leave_bazel_sandbox(const struct step *step, const struct finished_run *run);

#endif
