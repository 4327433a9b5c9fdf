/* One run of a program under the listener or the tracer. This connects those two and the policy to
 * the monitor's hooks (wrapper/process/interceptor.h). */
#pragma once

#include "wrapper/observe/seccomp/policy.h"
#include "wrapper/process/run.h"

/* `policy` has only its options set, less those that `launch` gives. Off Linux, the report says
 * ENDING_NO_OBSERVER. */
void run_intercepted(struct arena *arena, struct launch launch, const struct policy *policy,
                     struct report *report);
