/* Makes the flags that specs files and configuration files add count as if they had been typed.
 *
 * The files are facts like any other, so a hit needs no word of theirs. They are read once, after
 * the run, to work out the result's constraints. */
#pragma once

#include "wrapper/step/infer.h"

/* The step as the compiler saw it: its command has the added flags too. Their arguments have
 * `is_added` set. Adds the constraints that make up for what the key did not know. `more` are
 * flags that the compiler's front end added. */
const struct step *added_flags_apply(const struct step *step, const struct finished_run *run,
                                     struct strvec more, struct constraints *constraints);

/* The value of CONTEXT_STRICT_KEY: the arguments as the key would have them with -g3. */
struct strvec added_flags_strict_key(const struct step *step);
