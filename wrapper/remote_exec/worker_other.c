#include "wrapper/remote_exec/job.h"

#ifndef __linux__

/* Without the seccomp observer no step is sent to a worker, so this is never reached. */
int worker_main(struct arena *arena) {
    (void)arena;
    return 1;
}

#endif
