/* Entries without TIE_CURRENT come from a version that shared results on weaker grounds.
 * They still hit, except in the cases where they could be wrong. */
#ifndef WRAPPER_DRIVER_OUTDATED_H
#define WRAPPER_DRIVER_OUTDATED_H

#include "wrapper/driver/terms.h"

bool outdated_needs_facts(const struct step *step, const struct terms *terms);
/* Returns why the entry cannot be trusted for this step, or NULL. */
const char *outdated_check(const struct step *step, const struct terms *terms,
                           struct findings stored);

#endif
