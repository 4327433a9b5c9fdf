/* Decides whether a result that was made in one checkout may be used in another.
 *
 * Local and remote hits both go through rebase_check. It reads the flags that were stored for each
 * root (enum root_flag), and either refuses, agrees, or asks for a run of the preprocessor. */
#pragma once

#include "wrapper/step/constraints.h"

/* Whether the root's flags keep a result from being used at `root`, unless it was made there. */
bool rebase_is_pinned(const char *root, unsigned flags);

/* Whether rebase_check will look at the facts. */
bool rebase_needs_facts(const struct step *step, const struct constraints *constraints);

/* `stored` are the facts under the roots that the result was made with. Returns why the result
 * cannot be used, or NULL. It may add pending checks for the preprocessor. */
const char *rebase_check(const struct step *step, const struct constraints *constraints,
                         struct recording stored, struct pending_checks *pending);

/* For ROOT_CHECK_INCLUDES: whether the files that the preprocessor lists here are the stored ones,
 * moved. */
bool rebase_confirms(const struct step *step, const struct pending_checks *pending,
                     struct strvec listed);

/* Updates the constraints once the checks have passed, so that the next hit need not ask again. */
void rebase_settle(const struct step *step, struct constraints *constraints);
