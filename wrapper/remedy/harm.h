/* Remedies that would get a step through, but leave a program that is broken. Each function returns
 * the reason not to use one, or NULL. */
#pragma once

#include "wrapper/remedy/remedy.h"

/* By what the compiler said, as errors without the remedy or as warnings with it. */
const char *harm_in_messages(const struct step *step, struct remedy remedy, struct errors errors);
/* If this file alone were compiled as C17. `step` compiles it as C23. Runs the preprocessor. */
const char *harm_in_mixed_standards(const struct step *step);
