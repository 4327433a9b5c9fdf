/* Uploads the inputs of an execution. A file that many executions need is uploaded only once.
 *
 * The agent remembers for a few minutes which blobs the server has. An execution claims those that
 * are not known, asks the server, and uploads the missing ones; the others that need them wait. */
#pragma once

#include "cache/agent/backend/backend.h"

/* The wrapper is asked for those that have no data, by index. Without `trusts_memory`, the server
 * is asked about all of them. */
bool inputs_upload(struct task *task, const struct cas_blob *blobs, size_t count,
                   bool trusts_memory);
