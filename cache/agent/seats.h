/* Seats bound the local work of a build that runs far more jobs than there are cores. They are
 * given in the order asked for. If none of a kind has come free for a long time, its holders may
 * have been stopped, and one more is given. */
#ifndef CACHE_AGENT_SEATS_H
#define CACHE_AGENT_SEATS_H

#include "cache/agent/task.h"

/* First gives up the seat that the task holds. SEAT_NONE does only that. */
bool seat_take(struct task *task, enum seat seat);
/* For a race: if the task has no seat and one is free to compile in, takes it and tells the
 * wrapper. */
void seat_offer(struct task *task);
/* How many may scan at once, and how many compile. */
unsigned seat_cores(void);

#endif
