/* Entries without CONTEXT_CURRENT come from a version that shared results on weaker grounds.
 * They still hit, except in the cases where they could be wrong. */
#ifndef WRAPPER_STEP_OUTDATED_H
#define WRAPPER_STEP_OUTDATED_H

#include "wrapper/step/constraints.h"

bool outdated_needs_facts(const struct step *step, const struct constraints *constraints);
/* Returns why the entry cannot be trusted for this step, or NULL. */
const char *outdated_check(const struct step *step, const struct constraints *constraints,
                           struct recording stored);

#endif
