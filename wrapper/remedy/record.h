/* Remembers a step's remedy for when the cache does not have its failure.
 *
 * Most failures are cached like any result, so the next build finds the same remedy without running
 * anything. The `compiler` observer cannot tell what a failed run read, and nvcc's failures are not
 * cached. For those, an entry under a key of its own holds the remedy, and the facts of the run
 * that then succeeded. While they stay true, the step would fail as it did.
 *
 * A remedy that shows its own need is kept with no facts, so it outlasts an edit. */
#pragma once

#include "wrapper/remedy/remedy.h"

/* `mended` is the step that succeeded, and has a stored result. */
void remedy_remember(const struct step *failed, struct errors errors, const struct step *mended,
                     struct remedy remedy);
/* Replaces the last such record. With no edits, it forgets that. */
void remedy_remember_for_any_input(const struct step *failed, struct remedy remedy);
/* Has no edits if there is no such record, or it has a kind outside `kinds`. */
struct remedy remedy_recall(const struct step *step, unsigned kinds);
