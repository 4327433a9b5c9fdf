/* Runs a Bazel credential helper. `HELPER get` reads {"uri": ...} and writes
 * {"headers": {NAME: [VALUE]}}, perhaps with "expires". Nothing that it prints is ever shown. */
#pragma once

#include "cache/agent/backend/task.h"

/* `*lines` are NAME=VALUE. The answer is reused until it expires or is the edition `refused`. */
bool helper_headers(struct task *task, uint64_t refused, const char **lines, uint64_t *edition);
