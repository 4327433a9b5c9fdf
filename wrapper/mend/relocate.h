/* The `relocate` setting: maps the checkout's root out of debug information and __FILE__. */
#ifndef WRAPPER_MEND_RELOCATE_H
#define WRAPPER_MEND_RELOCATE_H

#include "wrapper/step/step.h"

/* Adds the maps to the step's command, if it compiles anything and its compiler takes them. */
void relocate(struct step *step);

#endif
