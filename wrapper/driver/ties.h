/* Ties: the parts of a step's surroundings that a result can depend on. */
#ifndef WRAPPER_DRIVER_TIES_H
#define WRAPPER_DRIVER_TIES_H

#include "wrapper/driver/step.h"

/* Something that the key leaves out, but that this result turned out to depend on.
 * Stored: add only at the end. */
enum tie {
    TIE_LOGICAL_CWD,
    TIE_CWD,
    TIE_SPELLING, /* The arguments as typed. */
    TIE_DISPLAY,
    TIE_ENVIRONMENT, /* All of it, and the umask. */
    TIE_PROCESSOR,
    TIE_SEED,
    TIE_EPOCH,   /* SOURCE_DATE_EPOCH and the time zone. */
    TIE_MERGING, /* Whether stdout and stderr are one stream. */
    TIE_NVCC_ENVIRONMENT,
    TIE_COUNT
};

/* The step's present words for a tie. */
struct strvec tie_words(const struct step *step, enum tie tie);

#endif
