/* Getting an action's inputs to the server, each once however many actions share it.
 *
 * The agent remembers for a few minutes which blobs the server has. An action claims those that are
 * not known, asks the server, and uploads the missing ones; the others that need them wait. */
#ifndef CACHE_AGENT_INPUTS_H
#define CACHE_AGENT_INPUTS_H

#include "cache/agent/cas.h"

/* The wrapper is asked for those that have no data, by index. Without `trusts_memory`, the server
 * is asked about all of them. */
bool inputs_upload(struct task *task, const struct cas_blob *blobs, size_t count,
                   bool trusts_memory);

#endif
