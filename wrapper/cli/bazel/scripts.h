/* Generates the shell scripts that Bazel runs: a wrapper for each compiler, and the workspace
 * status command. They still work, without caching, if ccshim has been uninstalled. */
#pragma once

#include "wrapper/cli/bazel/bazelrc.h"

/* With this status, ccshim tells the script that called it to fail. */
#define EXIT_STALE 3

/* A wrapper in the folder `toolchain`. Its own path there says which compiler it stands for.
 * Called by some other path, as through a link, it runs `real`. */
struct bytes script_for_compiler(const struct workspace *ws, const char *toolchain,
                                 const char *real);
/* The status command, which refreshes the folder and then runs the next script. */
struct bytes script_for_status(const struct workspace *ws);
/* Fails if the build is stale. Otherwise runs the user's status command for the section whose name
 * is the first argument. */
struct bytes script_for_users_status(struct arena *arena, const struct rc_choices *choices);
