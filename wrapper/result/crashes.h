/* Remembers that a step crashes the compiler, and which fallback then worked.
 *
 * The record is an entry under a key of its own, so no lookup can mistake it for a result. It holds
 * a version, the fallback's name and the facts that the crashed run read, and applies for as long
 * as those stay true. */
#pragma once

#include "wrapper/step/step.h"

/* `recording` is the crashed run's. It may be empty if the key itself covers its inputs. */
void crash_remember(const struct step *step, const struct recording *recording, uint64_t fallback);
bool crash_recall(const struct step *step, uint64_t *fallback);

/* For portable.h. Fails, and changes nothing, if the content is no such record. */
bool crash_make_portable(struct arena *arena, struct bytes *content);
