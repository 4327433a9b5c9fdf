/* Seats bound the local work of a build that runs far more jobs than there are cores. They are
 * given in the order asked for. If none of a kind has come free for a long time, its holders may
 * have been stopped, and one more is given. */
#ifndef CACHE_AGENT_JOB_SLOTS_H
#define CACHE_AGENT_JOB_SLOTS_H

#include "cache/agent/task.h"

/* First gives up the seat that the task holds. JOB_SLOT_NONE does only that. */
bool job_slot_take(struct task *task, enum job_slot job_slot);
/* For a race: if the task has no seat and one is free to compile in, takes it and tells the
 * wrapper. */
void job_slot_offer(struct task *task);
/* How many may scan at once, and how many compile. */
unsigned job_slot_cores(void);

#endif
