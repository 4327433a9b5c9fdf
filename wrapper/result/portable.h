/* Turns a stored entry into one that is sound on any machine, and reads such entries at a look-up.
 *
 * A portable entry has the mark of imported.h. It has no stamps or inode numbers, so its files are
 * always judged by their content. Beside the fact of the loader's cache is a digest of only the
 * step's libraries in it. Its effects are checked against each step that would use them: see
 * confinement.h. */
#pragma once

#include "cache/store/bulk.h"
#include "cache/trace/facts.h"
#include "cache/trace/trace.h"
#include "wrapper/step/constraints.h"

/* Rewrites the entry's content, which may be hostile, and lists its blobs anew. Fails unless it is
 * a well-formed result or a record of a crash. `loader_cache` is this machine's for an entry that
 * is leaving, and empty for one that arrives. */
bool portable_make(struct arena *arena, struct bytes loader_cache, struct stored_entry *entry);

/* Decodes any stored result, portable or not, for comparing it with the step. */
bool stored_decode(const struct step *step, struct bytes content, struct trace *trace,
                   struct constraints *constraints);

/* What may differ between this machine and the one that made a result. Nothing, unless the result
 * is portable. */
struct exemptions *exemptions_of(const struct step *step, const struct trace *trace,
                                 const struct constraints *constraints);
/* Its second argument is what that returns. */
fact_test fact_is_exempt;

/* As facts_check, but with those exemptions. */
bool stored_facts_hold(const struct step *step, const struct trace *trace,
                       const struct constraints *constraints, struct check *check);
