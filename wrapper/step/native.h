/* Detects -march=native where it is not on the command line. */
#pragma once

#include "wrapper/step/step.h"

/* Whether -march=native or the like reaches the step through a variable or a file of options.
 * The compiler asks the processor itself, so no observer would notice. */
bool native_is_hidden(const struct step *step);
