/* Running a command on the server's workers: the EXECUTE request of protocol.h. */
#ifndef CACHE_AGENT_EXECUTE_H
#define CACHE_AGENT_EXECUTE_H

#include "cache/agent/task.h"

/* An input's name is its path in the input root. Its number is 1 if it is executable, and its data
 * is its content unless the wrapper is to be asked for that. */
bool execute(struct task *task, const struct message *request, struct message *reply);

#endif
