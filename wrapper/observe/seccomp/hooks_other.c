#include "wrapper/observe/seccomp/hooks.h"

#ifndef __linux__

void run_intercepted(struct arena *arena, struct launch launch, const struct policy *policy,
                     struct report *report) {
    (void)policy;
    *report = (struct report){.ending = ENDING_NO_OBSERVER};
    /* That starts nothing, and reports the signal. */
    if (launch.interrupted_by)
        run_program(arena, &launch, report);
}

#endif
