/* What the make that runs this step has passed on in the environment.
 *
 * A jobserver is the pipe through which make shares out its job slots. gcc's LTO links use it, and
 * run a make of their own. */
#pragma once

#include "cache/util/strvec.h"

/* Whether there is one, of either kind. */
bool jobserver_is_offered(void);
/* The path of the jobserver if it is a named pipe, or NULL. */
const char *jobserver_pipe(struct arena *arena);
/* Words for whether there is a jobserver and it can be reached, which are the same for any -j. */
const char *jobserver_state(struct arena *arena);
/* Whether a make that is started from here may do more than its makefile says. */
bool make_has_more_rules(void);
/* Whether it would be told to run no recipe, as by -n. */
bool make_runs_nothing(void);
