/* Decides, after a run, whether the paths under each root would move along with that root.
 *
 * They would if the compiler reached them only through the command's include folders, sources and
 * forced headers, since a second checkout has its own paths in those arguments. They would not if
 * anything else leads into the root: a variable, a sysroot, a built-in folder or an absolute
 * #include. */
#pragma once

#include "wrapper/step/infer.h"

/* Adds ROOT_PINNED to the flags of each root that something else does lead into, and
 * ROOT_CHECK_INCLUDES to those of each root that something else might. Notes each cause. */
void origins_find(const struct step *step, const struct recording *recording,
                  struct constraints *constraints);
