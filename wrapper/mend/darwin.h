/* Carries out a rule's `translate` action for links on macOS: turns GNU linker options such as
 * --whole-archive into Darwin's. These are the ones that a plain `replace` cannot do, because the
 * new form depends on other flags or on a file. */
#pragma once

#include "wrapper/mend/flags.h"
#include "wrapper/step/step.h"

/* With `pretend`, no file is written. */
void darwin_translate(const struct step *step, const char *what, struct flags *flags, bool pretend);
