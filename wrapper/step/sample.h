/* Classifies a source by how much code it has. A probe compiles a program that does nothing useful,
 * so this is one of the signs that probe.h goes by. */
#pragma once

#include "wrapper/step/step.h"

enum substance {
    SUBSTANCE_NONE,  /* It is empty, or has one variable, or one function that only returns. */
    SUBSTANCE_MAIN,  /* It is short, and main is its only function. */
    SUBSTANCE_SMALL, /* It is short. */
    SUBSTANCE_LARGE, /* Or unreadable, or one of several. */
};

bool sample_is_stdin(const char *path);
/* Takes nothing away from stdin. */
enum substance sample_substance(const struct step *step);
