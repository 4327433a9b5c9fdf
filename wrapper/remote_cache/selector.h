/* The keys of a step's results on the remote.
 *
 * A selector lists what a result depends on, and holds none of the values: the paths that were
 * there, the ties, and the programs sought on PATH. Each machine looks the values up for itself,
 * and their SHA-256 is the result's key. So no variable's value leaves the machine, and what
 * differs harmlessly between machines (inodes, times, unpinned roots, the rest of the loader's
 * cache) is left out. Absent paths include the random names of temporary files, so they go with the
 * result instead.
 *
 *   selector = version minds_locale ties root_flags searches questions
 */
#ifndef WRAPPER_REMOTE_CACHE_SELECTOR_H
#define WRAPPER_REMOTE_CACHE_SELECTOR_H

#include "cache/util/sha256.h"
#include "wrapper/result/save.h"

/* A selector with this machine's values. */
struct selection {
    struct constraints constraints; /* Only its ties, roots and searches. */
    bool minds_locale;
    struct bytes questions; /* The facts' paths, encoded. Only from selection_take. */
    struct fact *facts;
    size_t fact_count;
    struct cas_digest key;
};

/* The key that the step's selectors are under. */
struct cas_digest selector_key(const struct step *step);

/* From a result. Returns the selector, or nothing if an input has changed. */
struct bytes selection_make(const struct step *step, const struct result *result,
                            struct selection *selection);
/* From a selector, which may be hostile. Fails if no result under it could hold here. */
bool selection_take(const struct step *step, struct bytes selector, struct selection *selection);

#endif
