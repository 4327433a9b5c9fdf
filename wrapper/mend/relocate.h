/* The `relocate` setting: adds -ffile-prefix-map flags, so that debug information and __FILE__ do
 * not hold the paths of the folders in folders.h, and another checkout can use the result.
 *
 * A step gets maps only for the folders that it uses. Each map is part of its key, so a needless
 * one would keep it from sharing with a build that lacks the folder. */
#pragma once

#include "wrapper/step/step.h"

/* Adds the maps to the step's command, if it compiles anything and its compiler takes them. */
void relocate(struct step *step);
