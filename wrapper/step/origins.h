/* Where the paths that a step used came from.
 *
 * A path under a root may move with that root only if it lies there because of a word that moves:
 * an include folder, a source or a forced header of the command. So nothing else that gives the
 * compiler a path may lead into the root: no other flag, variable, built-in folder or directive. */
#ifndef WRAPPER_STEP_ORIGINS_H
#define WRAPPER_STEP_ORIGINS_H

#include "wrapper/step/infer.h"

/* Adds ROOT_PINNED to the flags of each root that something else does lead into, and
 * ROOT_CHECK_INCLUDES to those of each root that something else might. */
void origins_find(const struct step *step, const struct recording *recording, unsigned char *flags);

#endif
