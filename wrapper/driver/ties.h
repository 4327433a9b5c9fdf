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
    TIE_ENVIRONMENT, /* Every variable that belongs to no influence, and the umask. */
    TIE_PROCESSOR,
    TIE_SEED,
    TIE_EPOCH,   /* SOURCE_DATE_EPOCH and the time zone. */
    TIE_MERGING, /* Whether stdout and stderr are one stream. */
    TIE_NVCC_ENVIRONMENT,
    /* These ten are in the order of enum influence. */
    TIE_PATH,
    TIE_MAKE,
    TIE_TMPDIR,
    TIE_SHELL,
    TIE_SESSION,
    TIE_SETTINGS,
    TIE_HOST,
    TIE_USER,
    TIE_LIMITS,
    TIE_CORES,
    TIE_CURRENT, /* Has no words. Every new entry has it: see outdated.h. */
    TIE_COUNT
};

/* The step's present words for a tie. */
struct strvec tie_words(const struct step *step, enum tie tie);

/* Whether the command or a variable may make a known compiler append to a file. */
bool step_may_append(const struct step *step);

#endif
