/* The `translate` action: GNU link options whose Darwin form depends on more than themselves. */
#ifndef WRAPPER_MEND_DARWIN_H
#define WRAPPER_MEND_DARWIN_H

#include "wrapper/mend/flags.h"
#include "wrapper/step/step.h"

/* With `pretend`, no file is written. */
void darwin_translate(const struct step *step, const char *what, struct flags *flags, bool pretend);

#endif
