/* Ties: the parts of a step's surroundings that a result can depend on. */
#ifndef WRAPPER_STEP_CONTEXT_H
#define WRAPPER_STEP_CONTEXT_H

#include "wrapper/step/step.h"

/* Something that the key leaves out, but that this result turned out to depend on.
 * Stored: add only at the end. */
enum context_part {
    CONTEXT_LOGICAL_CWD,
    CONTEXT_CWD,
    CONTEXT_SPELLING, /* The arguments as typed. */
    CONTEXT_DISPLAY,
    CONTEXT_ENVIRONMENT, /* Every variable that belongs to no hidden input, and the umask. */
    CONTEXT_PROCESSOR,
    CONTEXT_SEED,
    CONTEXT_EPOCH,   /* SOURCE_DATE_EPOCH and the time zone. */
    CONTEXT_MERGING, /* Whether stdout and stderr are one stream. */
    CONTEXT_FAMILY_ENVIRONMENT,
    /* These ten are in the order of enum hidden_input. */
    CONTEXT_PATH,
    CONTEXT_MAKE,
    CONTEXT_TMPDIR,
    CONTEXT_SHELL,
    CONTEXT_SESSION,
    CONTEXT_SETTINGS,
    CONTEXT_HOST,
    CONTEXT_USER,
    CONTEXT_LIMITS,
    CONTEXT_CORES,
    CONTEXT_CURRENT, /* Has no words. Every new entry has it: see outdated.h. */
    CONTEXT_COUNT
};

/* The step's present words for a tie. */
struct strvec context_fields(const struct step *step, enum context_part context_part);

/* Whether the command or a variable may make a known compiler append to a file. */
bool step_may_append(const struct step *step);

#endif
