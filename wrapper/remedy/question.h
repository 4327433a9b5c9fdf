/* Tells whether a failed step may be a build system's question, whose answer is the failure.
 *
 * A remedy is just what would turn that answer round, and the step has failed already, so this
 * suspects more, and looks further, than wrapper/step/probe.h does for every call. */
#pragma once

#include "wrapper/step/step.h"

/* Whether any process above this one is configuring a project, even by way of make. */
bool build_is_configuring(struct arena *arena);
/* Why the step looks like a hand-written probe, as in "it is small, and ..."; or NULL. */
const char *question_sign(const struct step *step);
