/* Chooses the back end for a remote's address, by its scheme. */
#pragma once

#include "cache/agent/backend/backend.h"

const struct backend *backend_for(const char *address);
