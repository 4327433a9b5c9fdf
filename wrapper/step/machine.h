/* Words for what a program can ask the system about the machine and about its own process. */
#ifndef WRAPPER_STEP_MACHINE_H
#define WRAPPER_STEP_MACHINE_H

#include "cache/util/strvec.h"

/* All that uname tells. */
struct strvec machine_host(struct arena *arena);
struct strvec machine_user(struct arena *arena);
/* The process's limits and priority, and the size of memory. */
struct strvec machine_limits(struct arena *arena);
struct strvec machine_cores(struct arena *arena);

#endif
