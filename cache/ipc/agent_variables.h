/* The environment variables that say how an agent reaches its remote: AWS's, and the proxies.
 * They count as settings do, so a call with other values gets an agent of its own. */
#pragma once

#include "cache/config/settings.h"

bool agent_has_variables(const struct settings *settings);
/* Those that are set, as NAME=VALUE in sorted order. Paths are made absolute, since the agent has
 * another working directory. The values may be secret. */
struct strvec agent_variables(struct arena *arena, const struct settings *settings);
