/* Adds to .bazelrc the one line that imports ccshim's options, and takes it out again. The file is
 * edited in place, so that it keeps its owner, its mode and any link to it. */
#pragma once

#include "wrapper/cli/bazel/workspace.h"

/* Bazel passes it by for a teammate who has no such file. */
#define IMPORT_LINE "try-import %workspace%/.ccshim/bazelrc"

/* Appends it, and notes how in the workspace's record. */
bool import_add(struct workspace *ws);
/* Takes it out, with what the record says came along. */
bool import_remove(struct workspace *ws, bool *removed);
