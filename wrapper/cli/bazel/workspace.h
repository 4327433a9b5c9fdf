/* Finds a Bazel workspace, and reads and writes the files in its .ccshim folder. That folder has
 * everything that bazel-init generates, and belongs to one user.
 *
 * A function that fails leaves a message, with the file's name, in `problem`. */
#pragma once

#include "cache/util/strvec.h"

#include <sys/types.h>

/* What bazel-init did to .bazelrc, so that it can be undone to the byte. */
struct import_edit {
    bool added_line, created_file;
    uint64_t added_breaks; /* Bytes of line endings put before the line. */
};

/* The file `record`, which only its owner can read. Its first number is its version, 1. */
struct workspace_record {
    const char *program;     /* ccshim, as it was invoked. */
    struct strvec variables; /* NAME=value: what finds settings and compilers, and any secret. */
    struct import_edit import;
    const char *fingerprint;       /* A digest of what `toolchain` was made from. */
    const char *toolchain;         /* The name of the wrappers' folder. */
    const char *untracked, *nonce; /* See toolchain.h. */
};

struct workspace {
    struct arena *arena;
    const char *root, *folder; /* Absolute, with no links. */
    struct workspace_record record;
    const char *problem;
};

/* Finds the workspace at or above `start`. */
bool workspace_find(struct arena *arena, const char *start, struct workspace *ws);
const char *workspace_file(const struct workspace *ws, const char *name);
/* Sets `problem` from errno, and returns false. */
bool workspace_fail(struct workspace *ws, const char *path);

/* Waits until no other process is updating the folder, and keeps them out until this one ends. */
void workspace_lock(const struct workspace *ws);

/* Fails with errno ENOENT if there is none. */
bool workspace_load_record(struct workspace *ws);
bool workspace_save_record(struct workspace *ws);

/* Replaces a file of the folder in one step, unless it holds that already. */
bool workspace_write(struct workspace *ws, const char *name, struct bytes content, mode_t mode);
/* The entries whose names match one of `patterns` and none of `except`. */
bool workspace_list(struct workspace *ws, const char *patterns, const char *except,
                    struct strvec *paths);
/* Removes those, with all that is under them. It follows no link. */
bool workspace_remove(struct workspace *ws, const char *patterns, const char *except);
