/* The `translate` actions for nvcc. */
#ifndef WRAPPER_COMPILER_GPUS_H
#define WRAPPER_COMPILER_GPUS_H

#include "wrapper/step/step.h"

/* The virtual architectures that the step's nvcc has, such as "compute_75". It is asked once. */
struct strvec gpus_supported(const struct step *step);

/* Returns the new words. Sets `*warning` if the user should hear of the change. */
struct strvec gpus_translate(const struct step *step, const char *what, struct strvec words,
                             const char **warning);

#endif
