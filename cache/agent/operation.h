/* Following one execution to its end. A broken stream is resumed with WaitExecution, and an
 * operation that the server has forgotten is started again. One that is given up is cancelled. */
#ifndef CACHE_AGENT_OPERATION_H
#define CACHE_AGENT_OPERATION_H

#include "cache/agent/results.h"

/* If it `races`, the wrapper is given a local seat as soon as one is free, and is told so. */
bool operation_run(struct task *task, struct cas_digest action, bool races, struct result *result);

#endif
