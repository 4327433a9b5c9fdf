/* Reads which mtimes one of clang's precompiled headers or modules holds.
 *
 * Such a file lists its sources, and the precompiled files that it builds on. It has their mtimes
 * too, unless it is a C++20 module or was made with -fno-pch-timestamp. */
#pragma once

#include "cache/util/buffer.h"

struct dated_file {
    uint64_t size, mtime; /* In seconds, and never 0. */
    const char *name;     /* Of a source; NULL for what may be a precompiled file. */
};

struct dated_files {
    struct dated_file *items;
    size_t count;
};

/* Appends to `files`. Fails if the file is not in the expected format. */
bool clang_ast_dates(struct arena *arena, int fd, struct dated_files *files);
