/* Writes .ccshim/toolchain-DIGEST, a folder for the toolchain that Bazel configures by itself.
 * Without the hook, Bazel's CC points into it: the wrapper of /usr/bin/gcc is usr/bin/gcc there.
 *
 * Its `inputs` folder links to each file that decides a result: compilers, ccshim, and settings
 * files whether or not they exist yet. When Bazel probes the compiler, that folder is linked
 * into @local_config_cc//extra_tools, whose files are inputs of every compile and link. So Bazel
 * itself sees a change, in the very next build.
 *
 * A folder never changes, since a build may be using it. When other links are needed a new folder
 * is made, and its new name makes Bazel probe again.
 *
 * A settings file that holds a secret is untracked: it must not become an input, which could be
 * uploaded. A change to its rules gives a folder name that was never used before (the nonce), since
 * the build that stale.h fails may already have cached the new rules' results under the old name.
 */
#pragma once

#include "wrapper/cli/bazel/in_force.h"

/* Leaves the folder's name in the record. Unless `thorough`, compilers are asked for their parts
 * only if they have changed. `untracked` are settings files. */
bool toolchain_update(struct workspace *ws, const struct in_force *in_force,
                      struct strvec compilers, struct strvec untracked, bool thorough);
bool toolchain_write_wrappers(struct workspace *ws, struct strvec compilers);
const char *toolchain_wrapper(const struct workspace *ws, const char *compiler);

/* The settings files that hold a secret, or what looks like one. */
struct strvec toolchain_secret_files(const struct workspace *ws, const struct settings *settings);
/* Takes those that have gained one out of the inputs of an earlier folder. */
bool toolchain_stop_tracking(struct workspace *ws, const char *toolchain, struct strvec untracked);

/* Whether a settings file that the folder does not track differs from what the record says. */
bool toolchain_missed_an_edit(const struct workspace *ws, const struct settings *settings,
                              const char *toolchain);
/* Whether its inputs are those of a workspace at another path. */
bool toolchain_has_moved(const struct workspace *ws, const char *toolchain);
/* Whether a link to a clang leads elsewhere by now. Bazel 7 followed it when it probed. */
bool toolchain_missed_a_link(const struct workspace *ws, struct strvec compilers);
