/* Keeps the agent's AWS configuration, with the keys from a credential_process filled in.
 *
 * It is read again when one of AWS's files changes, and when the keys expire or are refused. The
 * variables cannot change: a call with other values gets another agent. */
#pragma once

#include "cache/agent/backend/task.h"
#include "cache/config/aws.h"

/* `*config` is a copy in the task's memory. It is read again if it is still the edition `refused`.
 */
bool aws_session_get(struct task *task, uint64_t refused, struct aws_config *config,
                     uint64_t *edition);
/* From now on, this is the region, whatever the configuration says. */
void aws_session_move(const char *region);
