/* What a step's command tells the governor about how the step may be treated. */
#pragma once

#include "wrapper/step/step.h"

/* Such as --version, which a build may ask while everything else waits. */
bool step_is_a_question(const struct step *step);
/* The other end may be a step that waits for this one's memory. */
bool step_uses_a_pipe(const struct step *step);
/* For a step that nothing observes: whether known programs turn plain files into other files, so
 * that it can be ended and run again. */
bool step_only_compiles(const struct step *step);
