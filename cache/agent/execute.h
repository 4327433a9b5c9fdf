/* Runs a command on the server's workers: the EXECUTE request of protocol.h. It uploads the inputs,
 * waits for the command, and downloads the outputs. One that is given up is cancelled. */
#pragma once

#include "cache/agent/backend/task.h"

bool execute(struct task *task, const struct execution *request, struct message *reply);
