/* Chooses the back end for a remote's address, by its scheme. */
#ifndef CACHE_AGENT_BACKENDS_H
#define CACHE_AGENT_BACKENDS_H

#include "cache/agent/backend/backend.h"

/* NULL if there is none. */
const struct backend *backend_for(const char *address);

#endif
