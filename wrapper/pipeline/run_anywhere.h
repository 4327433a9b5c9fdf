/* Running an attempt with remote execution on: on a worker, here, or in a race between the two. */
#ifndef WRAPPER_PIPELINE_RUN_ANYWHERE_H
#define WRAPPER_PIPELINE_RUN_ANYWHERE_H

#include "wrapper/pipeline/attempt.h"

/* Returns false if the attempt is still to be made, in another way. */
bool run_anywhere(struct attempt *attempt, struct single_flight *single_flight);

/* For an attempt that no worker can be given. With remote execution on, notes why and waits for a
 * core. */
void stay_here(struct attempt *attempt, struct single_flight *single_flight, const char *why);

#endif
