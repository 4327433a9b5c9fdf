/* Guesses from the command whether a step runs a script or an unknown program. This is for steps
 * that are not observed: ccshim must not run such a step twice, since it may have side effects. */
#pragma once

#include "wrapper/step/step.h"

/* Goes by the compiler, by the flags that name programs, and by the passes and linkers that the
 * compiler would find through -B, COMPILER_PATH and PATH. */
bool step_may_run_scripts(const struct step *step);
/* Stricter: a compile by gcc or clang, with no plugin and nothing preloaded. */
bool step_runs_only_known_code(const struct step *step);
