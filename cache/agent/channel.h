/* The connections to the server. Lane 0 is for short calls. Operations get the others, since a
 * server allows only so many calls on one connection, and these last for minutes. */
#ifndef CACHE_AGENT_CHANNEL_H
#define CACHE_AGENT_CHANNEL_H

#include "cache/agent/task.h"

#include <grpc/grpc.h>

enum { LANE_COUNT = 17 };

/* Made at first use. NULL if a certificate cannot be read. */
grpc_channel *channel_of(struct task *task, unsigned lane);

#endif
