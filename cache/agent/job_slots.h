/* Job slots limit the local work of a build that runs far more jobs than there are cores. Each kind
 * of work has its own slots, first come, first served. If none is freed for 30 seconds, its holders
 * may have been stopped, so an extra one is granted. */
#pragma once

#include "cache/agent/backend/task.h"

/* Frees the task's slot, and waits for one of this kind. JOB_SLOT_NONE only frees. */
bool job_slot_take(struct task *task, enum job_slot job_slot);
/* For a race: takes a compile slot and tells the wrapper, if one is free and the task has none. */
void job_slot_offer(struct task *task);
/* How many may scan at once, and how many compile. */
unsigned job_slot_cores(void);
