/* Running an attempt with remote execution on: on a worker, here, or in a race between the two. */
#ifndef WRAPPER_RUN_ANYWHERE_H
#define WRAPPER_RUN_ANYWHERE_H

#include "wrapper/attempt.h"

/* Returns false if the attempt is still to be made, in another way. */
bool run_anywhere(struct attempt *attempt, struct flight *flight);

/* For an attempt that no worker can be given. With remote execution on, notes why and waits for a
 * core. */
void stay_here(struct attempt *attempt, struct flight *flight, const char *why);

#endif
