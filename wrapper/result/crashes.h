/* Remembering that a step crashes, and which rung then worked.
 *
 * The record is an entry under a key of its own, so no lookup can take it for a result. It holds
 * for as long as the crashed run's inputs stay the same: a version, the rung's name, and those
 * facts. */
#ifndef WRAPPER_RESULT_CRASHES_H
#define WRAPPER_RESULT_CRASHES_H

#include "wrapper/step/step.h"

/* `recording` are the crashed run's. They may be empty if the key itself covers its inputs. */
void crash_remember(const struct step *step, const struct recording *recording,
                    uint64_t fallback_choice);
bool crash_recall(const struct step *step, uint64_t *fallback_choice);

#endif
