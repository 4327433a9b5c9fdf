/* Makes the first build work in a workspace that was moved or copied after bazel-init.
 *
 * The copy's rc file still points to the original's compiler wrappers, or to spare ones in the
 * user's cache folder, so that build borrows them. When Bazel probes a borrowed wrapper, the
 * wrapper puts two things in Bazel's toolchain repository: this workspace's inputs, and a file that
 * directs each action to this workspace's settings.
 *
 * Bazel 7 may run the status command before the probes, and Bazel 4 runs it after them, so either
 * may be the one that repairs the .ccshim folder. */
#pragma once

#include "wrapper/cli/bazel/workspace.h"

/* In Bazel's toolchain. Its first line is the borrower's .ccshim folder. */
#define BORROWER_FILE "extra_tools/ccshim-folder"

/* The .ccshim folder whose wrappers the workspace's rc file leads to: its own, or another that it
 * can borrow from. NULL if there is neither. */
const char *borrow_folder_in_use(const struct workspace *ws);

/* The workspace that is built in the output base of this repository of Bazel's, or NULL. */
const char *borrow_workspace_of(struct arena *arena, const char *repository);
/* Gives that repository the inputs and the settings of `ws`. */
bool borrow_redirect(struct workspace *ws, const char *repository);

/* For the status command: whether the Bazel that runs it has yet to probe the wrappers of `lender`.
 * False where that cannot be told. */
bool borrow_awaits_probe(const struct workspace *ws, const char *lender);
