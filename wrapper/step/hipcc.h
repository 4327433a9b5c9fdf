/* Lets a step that ran hipcc count as a step of the clang that hipcc started.
 *
 * hipcc is observed as a script is, so the variables that it names and the files that it looks at
 * still count. What is taken on trust, once it has been recognized by its text, is that it does
 * nothing else with the working directory. The flags that it added are those that clang was seen to
 * get. */
#pragma once

#include "wrapper/step/infer.h"

/* Returns whether only hipcc's own parts ran besides known programs. If so, the run is marked as
 * one of known programs, and `*added` has the flags for added_flags_apply. */
bool hipcc_allow(const struct step *step, const struct finished_run *run,
                 struct constraints *constraints, struct strvec *added);
