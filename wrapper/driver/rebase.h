/* Decides whether a result that was made under other roots may be used under a step's. Local and
 * remote hits both go through here. Nothing moves unless the stored flags say that it can. */
#ifndef WRAPPER_DRIVER_REBASE_H
#define WRAPPER_DRIVER_REBASE_H

#include "wrapper/driver/terms.h"

/* Whether the root's flags keep a result from being used at `root`, unless it was made there. */
bool rebase_is_pinned(const char *root, unsigned flags);

/* Whether rebase_check will look at the facts. */
bool rebase_needs_facts(const struct step *step, const struct terms *terms);

/* `stored` are the facts under the roots that the result was made with. Returns why the result
 * cannot be used, or NULL. It may add doubts, which the preprocessor must then settle. */
const char *rebase_check(const struct step *step, const struct terms *terms, struct findings stored,
                         struct doubts *doubts);

/* For ROOT_CHECK_INCLUDES: whether the files that the preprocessor lists here are the stored ones,
 * moved. */
bool rebase_confirms(const struct step *step, const struct doubts *doubts, struct strvec listed);

/* Updates the terms once the doubts are settled, so that the next hit need not ask again. */
void rebase_settle(const struct step *step, struct terms *terms);

/* The clause for a result that holds `path`. */
const char *rebase_path_is_held(const struct step *step, const char *path);

#endif
