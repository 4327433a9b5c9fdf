/* Decides whether an entry that the first release stored can be trusted.
 *
 * That release stored fewer constraints. Its entries are those without CONTEXT_CURRENT.
 * They still hit, except in the cases where they could be wrong. */
#pragma once

#include "wrapper/step/constraints.h"

bool outdated_needs_facts(const struct step *step, const struct constraints *constraints);
/* Returns why the entry cannot be trusted for this step, or NULL. */
const char *outdated_check(const struct step *step, const struct constraints *constraints,
                           struct recording stored);
