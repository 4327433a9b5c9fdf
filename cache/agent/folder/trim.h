/* Keeps a shared folder within its size, by removing the files that were used longest ago.
 *
 * Listing every file takes long on NFS. So an agent that writes only adds up the shards' sizes from
 * time to time, and lists the files when the sum is too large. It removes no file but ccshim's. */
#pragma once

#include "cache/agent/folder/layout.h"
#include "cache/agent/folder/workers.h"

/* Call after each upload. Failures are left for the next trim. */
void trim_if_due(struct worker *worker, struct shared_folder *folder);
