/* Runs the stages of a call of nvcc as steps of their own: cudafe++, cicc and ptxas for each
 * architecture, and the host compile. So each is cached, shared, governed and retried by itself.
 *
 * nvcc stays in charge: see wrapper/process/handover.h. A stage that does anything unexpected is
 * declined, and nvcc runs it as part of the whole call. */
#pragma once

#include "wrapper/pipeline/attempt.h"

/* For an attempt that has its observer. */
bool nvcc_has_stages(const struct attempt *attempt);
/* For the launch of such an attempt, once it is admitted. May be NULL. */
const struct handover *nvcc_handover(struct attempt *attempt);
