/* The forked half of run.h. */
#ifndef WRAPPER_RUN_MONITOR_H
#define WRAPPER_RUN_MONITOR_H

#include "wrapper/run/run.h"

/* Runs the program, writes the report to `fd`, and ends the process. */
_Noreturn void monitor_main(const struct launch *launch, int fd);

/* Fails if the monitor died before it had written everything. */
bool monitor_decode(struct arena *arena, struct bytes message, struct report *report);

#endif
