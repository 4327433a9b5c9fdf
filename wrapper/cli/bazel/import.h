/* The one line that bazel-init adds to .bazelrc. The file is edited in place, so that it keeps its
 * owner, its mode and any link to it. */
#ifndef WRAPPER_CLI_BAZEL_IMPORT_H
#define WRAPPER_CLI_BAZEL_IMPORT_H

#include "wrapper/cli/bazel/site.h"

/* Bazel passes it by for a teammate who has no such file. */
#define IMPORT_LINE "try-import %workspace%/.ccshim/bazelrc"

/* Appends it, and notes how in the site's record. */
bool import_add(struct site *site);
/* Takes it out, with what the record says came along. */
bool import_remove(struct site *site, bool *removed);

#endif
