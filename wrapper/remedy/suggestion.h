/* Writes rules for a user to paste, as narrow as their remedy allows. */
#pragma once

#include "wrapper/remedy/remedy.h"

/* The text of a rule for each part of the remedy that has a scope of its own. Their names are not
 * among `taken`. */
const char *suggestion_for_remedy(const struct step *step, struct rules taken,
                                  struct remedy remedy);
/* The texts of rules that may get round a crash, the mildest first. */
struct strvec suggestions_for_crash(const struct step *step, struct rules taken);
