/* The context of a step: the things around it that are not in its key, such as the working
 * directory, the terminal and the environment.
 *
 * If a result turns out to depend on one part, its constraints hold that part's value. A later step
 * gets the result only if the part has the same value. */
#pragma once

#include "wrapper/step/step.h"

/* Something that the key leaves out, but that this result turned out to depend on.
 * Stored: add only at the end. */
enum context_part {
    CONTEXT_LOGICAL_CWD,
    CONTEXT_CWD,
    CONTEXT_SPELLING, /* The arguments as typed. */
    CONTEXT_DISPLAY,
    CONTEXT_ENVIRONMENT, /* Unknown code ran. Its value is the umask; see CONTEXT_VARIABLES. */
    CONTEXT_PROCESSOR,
    CONTEXT_SEED,
    CONTEXT_EPOCH,   /* SOURCE_DATE_EPOCH and the time zone. */
    CONTEXT_MERGING, /* Whether stdout and stderr are one stream. */
    CONTEXT_FAMILY_ENVIRONMENT,
    CONTEXT_VARIABLES, /* Its value depends on the result: see variables.h. */
    /* These four are in the order of enum hidden_input. */
    CONTEXT_HOST = 16,
    CONTEXT_USER,
    CONTEXT_LIMITS,
    CONTEXT_CORES,
    CONTEXT_CURRENT,         /* Has no value. Every new entry has it: see rebase.c. */
    CONTEXT_LTO_JOBS,        /* What decides how gcc runs the parts of an LTO link. */
    CONTEXT_HARMLESS,        /* What the user has declared harmless: see harmless.h. */
    CONTEXT_STRICT_KEY,      /* What the key would have if it knew the flags of added_flags.h. */
    CONTEXT_ROOTED_SPELLING, /* The arguments as typed, less the paths of their roots. */
    CONTEXT_ROOT_LENGTHS,    /* They decide where long messages are broken. */
    CONTEXT_COUNT
};

/* The value that a part has now. */
struct strvec context_fields(const struct step *step, enum context_part part);

/* Whether the command or a variable may make a known compiler append to a file. */
bool step_may_append(const struct step *step);
/* Whether -march=native or the like reaches the step through a variable or a file of options.
 * The compiler asks the processor itself, so no observer would notice. */
bool native_is_hidden(const struct step *step);
