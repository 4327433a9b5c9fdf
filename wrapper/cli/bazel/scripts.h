/* The two shell scripts that Bazel runs. Both do without ccshim if it has been removed. */
#ifndef WRAPPER_CLI_BAZEL_SCRIPTS_H
#define WRAPPER_CLI_BAZEL_SCRIPTS_H

#include "wrapper/cli/bazel/bazelrc.h"

/* With this status, ccshim tells the script that called it to fail. */
#define EXIT_STALE 3

/* A wrapper in the folder `toolchain`. Its own path there says which compiler it stands for.
 * Called by some other path, as through a link, it runs `real`. */
struct bytes script_for_compiler(const struct site *site, const char *toolchain, const char *real);
/* The status command, which refreshes the folder and then runs the next script. */
struct bytes script_for_status(const struct site *site);
/* Fails if the build is stale. Otherwise runs the user's status command for the section whose name
 * is the first argument. */
struct bytes script_for_users_status(struct arena *arena, const struct rc_choices *choices);

#endif
