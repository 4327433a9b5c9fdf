/* The queue of uploads. It holds each one's spool, on disk, and refuses more when it is full.
 * During an outage uploads wait for a while, unless someone is waiting for them. */
#ifndef CACHE_AGENT_QUEUE_H
#define CACHE_AGENT_QUEUE_H

#include "cache/agent/task.h"

bool queue_start(const struct settings *settings);
/* Takes over a PUBLISH request's file. */
bool queue_add(struct task *task, struct message *request);
/* Counting those under way. */
size_t queue_length(void);
/* Waits until it is empty, or `deadline_ms` on the steady clock. */
bool queue_flush(struct task *task, uint64_t deadline_ms);

#endif
