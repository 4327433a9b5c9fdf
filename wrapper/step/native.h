#ifndef WRAPPER_STEP_NATIVE_H
#define WRAPPER_STEP_NATIVE_H

#include "wrapper/step/step.h"

/* Whether -march=native or its kin reach a planned step by a variable or by nvcc's options file.
 * The compiler asks the processor itself, so no observer would notice. */
bool native_is_hidden(const struct step *step);

#endif
