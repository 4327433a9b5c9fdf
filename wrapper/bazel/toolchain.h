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
 * rules gives a folder whose name was never used before, because one build has by then filed the
 * new rules' results under the old name. */
#ifndef WRAPPER_BAZEL_TOOLCHAIN_H
#define WRAPPER_BAZEL_TOOLCHAIN_H

#include "wrapper/bazel/in_force.h"

/* Leaves the folder's name in the record. Unless `thorough`, compilers are asked for their parts
 * only if they have changed. */
bool toolchain_update(struct site *site, const struct in_force *in_force, struct strvec compilers,
                      bool thorough);
const char *toolchain_wrapper(const struct site *site, const char *compiler);
/* The settings files that exist, and are unwatched. */
struct strvec toolchain_unwatched(const struct site *site);

#endif
