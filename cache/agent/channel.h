/* The connections to the server. Lookups have a lane that no upload can block. Operations get
 * several, since a server allows only so many calls on one connection, and these last for minutes.
 */
#ifndef CACHE_AGENT_CHANNEL_H
#define CACHE_AGENT_CHANNEL_H

#include "cache/agent/task.h"

#include <grpc/grpc.h>

enum { LANE_OF_LOOKUPS, LANE_OF_UPLOADS, FIRST_LANE_OF_OPERATIONS, LANE_COUNT = 18 };

/* Connects at first use. NULL if a certificate cannot be read. */
grpc_call *channel_call(struct task *task, unsigned lane, grpc_completion_queue *queue,
                        const char *method, gpr_timespec deadline);
/* Later calls connect anew: after a laptop's sleep the old connections may swallow everything. */
void channel_renew(void);

#endif
