/* What each of ccshim's commands is given. A command is a function of this context and of the
 * arguments after its name. It returns the exit code: 0, 1 for a failure, or 2 for bad usage.
 *
 * The store treats a file that it cannot open as empty. That suits a compile, but a command would
 * report "no calls" or "nothing is damaged" wrongly, so it checks access first. */
#pragma once

#include "wrapper/pipeline/attempt.h"

struct cli {
    struct arena *arena;
    const struct settings *settings;
    struct store *store;
    struct call *call; /* With no compiler yet. */
};

/* Whether that file of the cache's folder can be read or is absent. If not, it prints why. */
bool cli_can_read(const struct cli *cli, const char *name);
/* Why this user's calls cannot be added to the journal, or NULL if they can. */
const char *cli_why_unrecorded(const struct cli *cli);
