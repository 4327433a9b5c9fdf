/* Decides whether a root that lies in another may move on its own, as when /a/debug, the build
 * folder of /a, becomes /b/out in /b.
 *
 * A path under the inner root is taken to move with that root. That is wrong if the compiler got
 * there from the outer one, as with -I/a and #include "debug/config.h". */
#pragma once

#include "wrapper/step/infer.h"

/* After a run: adds ROOT_FOLLOWS_OUTER to each root that may have been entered from outside. */
void nesting_find(const struct step *step, const struct recording *recording, unsigned char *flags);

/* Before a hit: returns why the stored result does not fit the way that the roots nest now, or
 * NULL. `stored` are its facts, under its own roots. */
const char *nesting_check(const struct step *step, const struct constraints *constraints,
                          struct recording stored);
