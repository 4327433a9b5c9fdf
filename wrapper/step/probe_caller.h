/* What the processes above this one are doing, for probe.c. */
#pragma once

#include "cache/util/arena.h"

#include <stdbool.h>

/* Whether a configure script is calling, with no build tool in between. */
bool caller_is_configure(struct arena *arena);
/* Whether any process above this one is configuring a project, even by way of make. */
bool caller_is_below_configure(struct arena *arena);
/* Whether setup.py or one of its kin is calling. They build libraries, so a program is a test. */
bool caller_sets_up_package(struct arena *arena);
/* Whether the calling shell script has the text of a C program in it. */
bool caller_holds_program(struct arena *arena);

enum make_call { NOT_BY_MAKE, MAKE_RECIPE, MAKE_SHELL_FUNCTION };

enum make_call caller_make_call(struct arena *arena);

/* Each asks about this step's stderr alone. What is done with that of the whole build is no sign.
 */
bool caller_discards_errors(void);
bool makefile_diverts_errors(struct arena *arena);
bool script_diverts_errors(struct arena *arena);
