/* Computes the keys under which a step's results lie in the remote cache.
 *
 * A selector lists what a result depends on, without the values: the paths that existed, the parts
 * of the context, and the programs sought on PATH. A machine downloads it and looks the values up
 * for itself, and their SHA-256 is the result's key. So no variable's value leaves the machine.
 *
 * The key leaves out what differs harmlessly between machines: inodes, times, the paths of roots
 * that may move, and unused entries of the loader's cache. Absent paths include the random names of
 * temporary files, so they are stored with the result instead.
 *
 *   selector = version minds_locale context root_flags searches questions [variables] */
#pragma once

#include "cache/util/sha256.h"
#include "wrapper/result/save.h"

/* A selector with this machine's values. */
struct selection {
    struct constraints constraints; /* Only its context, roots and searches. */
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

/* Drops the facts of host_local.h, so that more machines hit. The result's constraints must have
 * been inferred. */
void drop_host_local_facts(const struct step *step, struct result *result);
