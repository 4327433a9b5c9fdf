/* The circuit breaker: after an outage, requests skip the server until a probe succeeds.
 *
 * It opens when the server cannot be reached, times out or refuses our credentials, or is slow or
 * faulty three times in a row, or both at once. A thread of the agent's does the probing, so no
 * build waits for it. Each outage that costs a build time keeps the breaker open for longer. */
#pragma once

#include "cache/agent/backend/backend.h"

/* How many times longer to wait for uploads, or for a server that is running our compiles. */
enum { BUSY_PATIENCE = 4 };

bool breaker_start(const struct endpoint *endpoint);

/* Fails, with the cause of the outage, while it is open. */
bool breaker_is_closed(struct task *task);
/* The same, but fails only once a probe has confirmed the outage: work under way is worth more. */
bool breaker_spares_operations(struct task *task);
/* For how long it has been open. */
uint64_t breaker_outage_ms(void);
/* Takes note of how a task ended. `timed`: it is a lookup, and should have been quick. */
void breaker_record(const struct task *task, bool timed);
/* Takes note of a lookup that found a broken entry, which is an outage only if it was also slow. */
void breaker_record_flaw(const struct task *task);
/* Tries the server now, and opens or closes the breaker accordingly. */
bool breaker_probe(struct task *task, struct server_status *server);

/* While executions are under way a silent server is probed, and a slow one is no outage. */
void breaker_count_operation(int change);
unsigned breaker_operations(void);
