/* The gRPC connections to the server, called lanes. Lookups have their own, so that no upload can
 * block them. Executions get several, since they last for minutes and a server allows only so many
 * calls on one connection. */
#pragma once

#include "cache/agent/backend/task.h"

#include <grpc/grpc.h>

enum { LANE_OF_LOOKUPS, LANE_OF_UPLOADS, FIRST_LANE_OF_OPERATIONS, LANE_COUNT = 18 };

/* Connects at first use. NULL if a certificate cannot be read. */
grpc_call *channel_call(struct task *task, unsigned lane, grpc_completion_queue *queue,
                        const char *method, gpr_timespec deadline);
/* Later calls connect anew: after a laptop's sleep the old connections may swallow everything. */
void channel_renew(void);
