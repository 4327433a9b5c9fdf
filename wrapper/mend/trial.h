/* Tries flags on the real compiler, so that a rule can leave alone what already works. A trial's
 * output goes into a temporary folder, and its answer is remembered for an hour. */
#pragma once

#include "wrapper/mend/flags.h"
#include "wrapper/step/step.h"

/* Whether an empty program builds with those of the flags that match the patterns, and those that
 * choose the toolchain. */
bool trial_of_flags(const struct step *step, const struct flags *flags,
                    const struct flags *patterns);

/* With modifiers, a trial also has the flags that can make another acceptable or override it, such
 * as -march. It then fails if one of those is rejected. */
enum company { ALONE, WITH_MODIFIERS };

/* The same, with those of the `suspects` that match `chosen` and with no other. It goes only as far
 * as the step does, and links only if a suspect is for the linker. */
bool trial_of_suspects(const struct step *step, const struct flags *flags,
                       const struct flags *suspects, const struct flags *chosen,
                       enum company company);
/* Whether each variable that starts so, and that the driver would set, is within the limit. */
bool trial_of_variable(const struct step *step, const struct flags *flags, const char *start,
                       size_t limit);
/* Whether the link itself works. The answer is kept for as long as `files` stay the same. */
bool trial_of_link(const struct step *step, const struct flags *flags, struct strvec files);
/* Whether the compiler accepts the words in a dry run. */
bool trial_of_dry_run(const struct step *step, const struct compiler_family *family,
                      struct strvec words);
