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
    struct strvec variables; /* NAME=value: those that are not in ccshim.conf. */
    struct import_edit import;
    const char *fingerprint;       /* A digest of what `toolchain` was made from. */
    const char *toolchain;         /* The name of the folder of inputs and wrappers. */
    const char *untracked, *nonce; /* See toolchain.h. */
    /* The first release had no more. */
    bool uses_hook;          /* Otherwise it uses wrappers. */
    bool keeps_keys;         /* bazel-init has been given --keep-keys. */
    struct strvec compilers; /* Those that Bazel's default toolchain may have. */
};

struct workspace {
    struct arena *arena;
    const char *root, *folder; /* Absolute, with no links. */
    struct workspace_record record;
    const char *problem;
    int lock; /* A descriptor, or -1. Only workspace_find sets it up. */
};

/* Finds the workspace at or above `start`. */
bool workspace_find(struct arena *arena, const char *start, struct workspace *ws);
const char *workspace_file(const struct workspace *ws, const char *name);
bool workspace_has(const struct workspace *ws, const char *name);
/* Sets `problem` from errno, and returns false. */
bool workspace_fail(struct workspace *ws, const char *path);

/* Waits until no other process is updating the folder, and keeps them out. */
void workspace_lock(struct workspace *ws);
/* The end of the process and an exec do this too. */
void workspace_unlock(struct workspace *ws);

/* Fails with errno ENOENT if there is none. */
bool workspace_load_record(struct workspace *ws);
bool workspace_save_record(struct workspace *ws);

/* Replaces a file of the folder in one step, unless it holds that already. One that root writes
 * goes to the folder's owner. */
bool workspace_write(struct workspace *ws, const char *name, struct bytes content, mode_t mode);
/* The entries whose names match one of `patterns` and none of `except`. */
bool workspace_list(struct workspace *ws, const char *patterns, const char *except,
                    struct strvec *paths);
/* Removes those, with all that is under them. It follows no link. */
bool workspace_remove(struct workspace *ws, const char *patterns, const char *except);
