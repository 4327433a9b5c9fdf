/* The `relocate` setting: adds -ffile-prefix-map flags, so that debug information and __FILE__ do
 * not hold the checkout's path, and another checkout can use the result. */
#pragma once

#include "wrapper/step/step.h"

/* Adds the maps to the step's command, if it compiles anything and its compiler takes them. */
void relocate(struct step *step);
