/* Starts the agent. The wrapper that holds the folder's lock makes the socket and hands it over, so
 * only one agent starts however many wrappers race, and none of them waits for it to load. */
#pragma once

#include "cache/ipc/agent_folder.h"

/* Returns a connection to it, or -1 with a clause in `*problem`. `self` may be NULL. */
int spawn_agent(const struct folder *home, const struct settings *settings, const char *self,
                const char **problem);
