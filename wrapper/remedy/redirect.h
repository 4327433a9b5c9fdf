/* Rewrites a command so that it can be tried without touching the outputs of its build. */
#pragma once

#include "wrapper/step/step.h"

/* Gives arguments that put every output in `folder`. Returns NULL, or why that cannot be done. */
const char *redirect_outputs(const struct step *step, const char *folder, struct strvec *arguments);
