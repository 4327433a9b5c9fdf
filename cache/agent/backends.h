/* Chooses the back end for a remote's address, by its scheme. */
#pragma once

#include "cache/agent/backend/backend.h"

/* NULL if there is none. */
const struct backend *backend_for(const char *address);
