/* Sees each command that Bazel's server starts, by way of the hook (hook.h), and puts ccshim in
 * front of the compilers in it. This runs outside the sandbox, and then becomes that command.
 *
 * An action that is a compiler is changed to run ccshim. One that may lead to a compiler, such as a
 * toolchain's script, gets the hook in LD_PRELOAD. Tests and other actions are left as they are. */
#pragma once

#include "cache/util/arena.h"

#include <stdbool.h>

/* `link` is the path that the hook started this program by, and `command` what follows its flag.
 * Returns only if that cannot be started as its key says, with an exit code. */
int spawn_for_bazel(const char *link, char **command);

/* For every call of ccshim: takes what the first function gave an action out of the environment,
 * and selects the workspace's settings. Returns false, having said why, if the call must fail. */
bool spawn_accept(struct arena *arena, char **argv);
