/* Adds the flags that a step needs once naming.h has given it fixed names: mostly prefix maps,
 * which keep those names out of what it writes. */
#pragma once

#include "wrapper/step/step.h"

/* `precompiles`: it writes a precompiled header or a module. */
void fixed_command_adapt(struct step *step, bool precompiles);
