/* Describes the host, the user, the resource limits and the processors, as key fields. A script
 * that asked the system about one of them gets that description as a constraint. */
#pragma once

#include "cache/util/strvec.h"

/* All that uname tells. */
struct strvec machine_host(struct arena *arena);
struct strvec machine_user(struct arena *arena);
/* The process's limits and priority, and the size of memory. */
struct strvec machine_limits(struct arena *arena);
struct strvec machine_cores(struct arena *arena);
