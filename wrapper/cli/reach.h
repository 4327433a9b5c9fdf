/* Whether this user can get at the cache. Its modules take a file that they cannot open for an
 * empty one, which suits a compile, but would have a command vouch for what it has not seen. */
#ifndef WRAPPER_CLI_REACH_H
#define WRAPPER_CLI_REACH_H

#include "wrapper/cli/cli.h"

/* Whether that file of the cache's folder can be read or is absent. If not, it says why. */
bool reach_file(const struct cli *cli, const char *name);
/* Why this user's calls leave no record, or NULL if they do. */
const char *reach_why_unrecorded(const struct cli *cli);

#endif
