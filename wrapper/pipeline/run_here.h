/* Running an attempt's compiler on this machine, once there is memory for it. */
#ifndef WRAPPER_PIPELINE_RUN_HERE_H
#define WRAPPER_PIPELINE_RUN_HERE_H

#include "wrapper/pipeline/attempt.h"

/* Observed, and then stored and published. Returns false if the attempt is still to be made, in
 * another way, or if its rival has won. */
bool run_and_keep(struct attempt *attempt, struct single_flight *single_flight);
/* As if ccshim were not there. */
void run_bare(struct attempt *attempt);

/* Becomes the compiler. If that fails, says why and returns the code to exit with. */
int become_compiler(const struct step *step, struct strvec arguments);

#endif
