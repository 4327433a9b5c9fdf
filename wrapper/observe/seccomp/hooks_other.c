#include "wrapper/observe/seccomp/hooks.h"

#ifndef __linux__

#include "wrapper/observe/seccomp/obstacle.h"

void run_intercepted(struct arena *arena, struct launch launch, const struct policy *policy,
                     struct report *report) {
    (void)policy;
    *report = (struct report){.ending = ENDING_NO_OBSERVER};
    /* That starts nothing, and reports the signal. */
    if (launch.interrupted_by)
        run_program(arena, &launch, report);
}

enum listener_obstacle find_listener_obstacle(void) {
    return LISTENER_REFUSED;
}

#endif
