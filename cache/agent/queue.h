/* The queue of uploads, which run in the background. Their files wait on disk, and a full queue
 * refuses more. During an outage an upload waits up to two minutes for the server, unless a flush
 * is waiting for it. Failures go to the journal, and to FAILED_FILE for the next flush. */
#pragma once

#include "cache/agent/backend/task.h"

bool queue_start(const struct endpoint *endpoint);
/* Takes over a PUBLISH request's file. */
bool queue_add(struct task *task, struct message *request);
/* Counting those under way. */
size_t queue_length(void);
/* Waits until it is empty, or `deadline_ms` on the steady clock. */
bool queue_flush(struct task *task, uint64_t deadline_ms);
