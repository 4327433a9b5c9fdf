/* The folder of wrappers that Bazel's CC points into, .ccshim/toolchain-DIGEST.
 *
 * The wrapper of /usr/bin/gcc is usr/bin/gcc in it. Beside the wrappers, `inputs` has a link to
 * each file that decides a result: compilers, ccshim, and settings files whether or not they exist
 * yet. Bazel's probes leave a link to that in @local_config_cc//extra_tools, whose files are inputs
 * of every compile and link. So Bazel itself sees a change, in the very next build.
 *
 * A folder never changes, since a build may be using it. When other links are needed, a new one is
 * made, and its name makes Bazel probe again.
 *
 * A settings file that holds a secret is unwatched: it must not become an input. A change to its
 * rules gives a folder whose name was never used before, because the build that stale.h fails may
 * by then have filed the new rules' results under the old name. */
#ifndef WRAPPER_CLI_BAZEL_TOOLCHAIN_H
#define WRAPPER_CLI_BAZEL_TOOLCHAIN_H

#include "wrapper/cli/bazel/in_force.h"

/* Leaves the folder's name in the record. Unless `thorough`, compilers are asked for their parts
 * only if they have changed. `unwatched` are settings files. */
bool toolchain_update(struct site *site, const struct in_force *in_force, struct strvec compilers,
                      struct strvec unwatched, bool thorough);
bool toolchain_write_wrappers(struct site *site, struct strvec compilers);
const char *toolchain_wrapper(const struct site *site, const char *compiler);

/* The settings files that hold a secret, or what looks like one. */
struct strvec toolchain_secret_files(const struct site *site, const struct settings *settings);
/* Takes those that have gained one out of the inputs of an earlier folder. */
bool toolchain_stop_watching(struct site *site, const char *toolchain, struct strvec unwatched);

/* Whether a settings file that the folder does not watch differs from what the record says. */
bool toolchain_missed_an_edit(const struct site *site, const struct settings *settings,
                              const char *toolchain);
/* Whether a link to a clang leads elsewhere by now. Bazel 7 followed it when it probed. */
bool toolchain_missed_a_link(const struct site *site, struct strvec compilers);

#endif
