/* The breaker, by which an outage is paid for once.
 *
 * It opens when the server cannot be reached, times out or refuses our credentials, or is slow or
 * faulty three times running. Requests then fail at once. No build pays for finding out that the
 * server is back: a thread of the agent's probes it, and waits longer each time that was costly. */
#ifndef CACHE_AGENT_BREAKER_H
#define CACHE_AGENT_BREAKER_H

#include "cache/agent/task.h"

/* How many times more patient to be with uploads, or with a server that is running our compiles. */
enum { BUSY_PATIENCE = 4 };

bool breaker_start(const struct settings *settings);

/* Fails, with the cause of the outage, while it is open. */
bool breaker_is_closed(struct task *task);
/* The same, but only once a probe has confirmed the outage: work under way is worth more. */
bool breaker_spares_operations(struct task *task);
/* For how long it has been open. */
uint64_t breaker_outage_ms(void);
/* Judges by how a task ended. `timed`: it is a lookup, and should have been quick. */
void breaker_hear(const struct task *task, bool timed);
/* Tries the server now, and opens or closes the breaker accordingly. */
bool breaker_probe(struct task *task);

/* While operations are under way a silent server is probed, and a slow one is no outage. */
void breaker_count_operation(int change);
unsigned breaker_operations(void);

enum fault fault_of(grpc_status_code code);

#endif
