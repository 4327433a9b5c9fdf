/* The first build of a workspace that was moved or copied.
 *
 * Its rc file still leads to the original's wrappers, or to the spare ones, so it borrows those.
 * When Bazel probes a borrowed wrapper, that leaves the workspace's own inputs in the toolchain,
 * with a file that sends each action to the workspace's own settings. Bazel 7 may run the status
 * command before the probes, and Bazel 4 runs it after them, so either may mend the folder. */
#ifndef WRAPPER_CLI_BAZEL_BORROW_H
#define WRAPPER_CLI_BAZEL_BORROW_H

#include "wrapper/cli/bazel/site.h"

/* In Bazel's toolchain. Its first line is the borrower's .ccshim folder. */
#define BORROWER_FILE "extra_tools/ccshim-folder"

/* The .ccshim folder whose wrappers the workspace's rc file leads to: its own, or another that it
 * can borrow from. NULL if there is neither. */
const char *borrow_folder_in_use(const struct site *site);

/* The workspace that is built in the output base of this repository of Bazel's, or NULL. */
const char *borrow_workspace_of(struct arena *arena, const char *repository);
/* Gives that repository the inputs and the settings of `site`. */
bool borrow_redirect(struct site *site, const char *repository);

/* For the status command: whether the Bazel that runs it has yet to probe the wrappers of `lender`.
 * False where that cannot be told. */
bool borrow_awaits_probe(const struct site *site, const char *lender);

#endif
