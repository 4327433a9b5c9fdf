/* Finds a result in the local cache that applies to a step. Nothing is restored: a hit is only
 * loaded, for restore.h. It also remembers what wrapper/why needs to explain a later miss. */
#pragma once

#include "cache/trace/facts.h"
#include "wrapper/result/restore.h"

/* Quick, and runs nothing. */
struct lookup;
struct lookup *lookup_begin(const struct step *step);
bool lookup_exact(struct lookup *lookup, struct hit *hit);
/* After that has failed: tries results that differ by an unused macro or by where the project lies,
 * and imported ones that differ by the locale. May run the preprocessor, and stores the result
 * again for this step if that confirms it. */
bool lookup_near(struct lookup *lookup, struct hit *hit);
/* After one has succeeded for a stage: the constraints and facts of its hit. */
struct result lookup_basis(const struct lookup *lookup);
/* After both have failed: what went wrong with the cache itself, or NULL. */
const char *lookup_trouble(const struct lookup *lookup);
/* And whether they had any entry to try. */
bool lookup_saw_entries(const struct lookup *lookup);

/* How the facts of the trace that `hit` was prepared from are checked. */
struct check lookup_check_for(const struct hit *hit, const struct constraints *constraints);

/* The latest result for the same source, however stale, unless it was imported: its constraints,
 * facts and effects. */
bool lookup_precedent(const struct step *step, struct constraints *constraints,
                      struct recording *recording);

/* Lets a later miss of the same source be explained. */
void lookup_remember(const struct step *step);
/* Whether the step's key once had a result. */
bool lookup_was_stored(const struct step *step);
/* Whether the step's folder made the entry, or has had a hit on it. */
bool lookup_is_own(const struct step *step, const struct entry_id *id,
                   const struct constraints *constraints);

/* The names by which an earlier step may be related to this one, nearest first. */
enum relation { SAME_OUTPUT, SAME_SOURCE, SAME_TEXT, RELATION_COUNT };

/* The key of the latest such step. */
bool lookup_earlier_key(const struct step *step, enum relation relation, struct store_key *key);
