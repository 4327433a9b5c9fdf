/* gcc's driver hands all its options to each program that it starts in one variable,
 * COLLECT_GCC_OPTIONS, and Linux starts no program with a variable of over 32 pages. Options behind
 * -Xpreprocessor reach the compiler proper all the same, and are left out of that variable. */
#pragma once

#include "wrapper/mend/flags.h"
#include "wrapper/step/step.h"

/* A quick test that any command which gcc fails on passes. */
bool long_command_is_possible(const struct command *command);
/* If gcc would fail, puts as many include folders behind -Xpreprocessor as need be. */
void long_command_shorten(const struct step *step, struct flags *flags);
