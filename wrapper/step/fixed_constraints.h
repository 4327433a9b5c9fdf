/* Works out the constraints on paths for a step that ran at fixed names. It could not see where its
 * folders are, so they may all move, except for one whose real name it came by in another way. */
#pragma once

#include "wrapper/step/infer.h"

void infer_at_fixed_names(const struct step *step, const struct finished_run *run,
                          struct constraints *constraints);
