/* A workspace and its .ccshim folder, where bazel-init keeps all that is for one user.
 * A function that fails leaves the cause, with the file's name, in `problem`. */
#ifndef WRAPPER_CLI_BAZEL_SITE_H
#define WRAPPER_CLI_BAZEL_SITE_H

#include "cache/util/strvec.h"

#include <sys/types.h>

/* What bazel-init did to .bazelrc, so that it can be undone to the byte. */
struct import_edit {
    bool added_line, created_file;
    uint64_t added_breaks; /* Bytes of line endings put before the line. */
};

/* The file `record`, which only its owner can read. Its first number is its version, 1. */
struct site_record {
    const char *program;     /* ccshim, as it was invoked. */
    struct strvec variables; /* NAME=value: what finds settings and compilers, and any secret. */
    struct import_edit import;
    const char *survey;            /* A digest of what `toolchain` was made from. */
    const char *toolchain;         /* The name of the wrappers' folder. */
    const char *unwatched, *nonce; /* See toolchain.h. */
};

struct site {
    struct arena *arena;
    const char *workspace, *folder; /* Absolute, with no links. */
    struct site_record record;
    const char *problem;
};

/* Finds the workspace at or above `start`. */
bool site_find(struct arena *arena, const char *start, struct site *site);
const char *site_file(const struct site *site, const char *name);
/* Sets `problem` from errno, and returns false. */
bool site_fail(struct site *site, const char *path);

/* Waits until no other process is updating the folder, and keeps them out until this one ends. */
void site_lock(const struct site *site);

/* Fails with errno ENOENT if there is none. */
bool site_load_record(struct site *site);
bool site_save_record(struct site *site);

/* Replaces a file of the folder in one step, unless it holds that already. */
bool site_write(struct site *site, const char *name, struct bytes content, mode_t mode);
/* The entries whose names match one of `patterns` and none of `except`. */
bool site_list(struct site *site, const char *patterns, const char *except, struct strvec *paths);
/* Removes those, with all that is under them. It follows no link. */
bool site_remove(struct site *site, const char *patterns, const char *except);

/* One word for a POSIX shell. */
const char *shell_word(struct arena *arena, const char *text);

#endif
