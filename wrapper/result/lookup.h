/* Finds a result in the local cache that applies to a step, or explains why there is none. Nothing
 * is restored: a hit is only loaded, for restore.h. */
#pragma once

#include "wrapper/result/restore.h"

/* Quick, and runs nothing. */
struct lookup;
struct lookup *lookup_begin(const struct step *step);
bool lookup_exact(struct lookup *lookup, struct hit *hit);
/* After that has failed: tries results that differ by an unused macro or by where the project lies.
 * May run the preprocessor, and stores the result again for this step if that confirms it. */
bool lookup_near(struct lookup *lookup, struct hit *hit);
/* After both have failed: why, as a clause. */
const char *lookup_explain(struct lookup *lookup);
/* The file that the explanation blames, or NULL. */
const char *lookup_culprit(const struct lookup *lookup);

/* The latest result for the same source, however stale: its constraints, facts and effects. */
bool lookup_precedent(const struct step *step, struct constraints *constraints,
                      struct recording *recording);

/* Lets a later miss of the same source be explained. */
void lookup_remember(const struct step *step);
