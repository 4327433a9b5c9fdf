/* One run of setup_update, as its parts see it: choice.c, wrappers.c and hook.c. */
#pragma once

#include "wrapper/cli/bazel/bazelrc.h"
#include "wrapper/cli/bazel/setup.h"

#define UPDATE_HEADING "# Written by `ccshim bazel-init`. Edits are lost.\n"
#define UPDATE_KEEP_LOCAL "--modify_execution_info=.*=+no-remote-exec"
#define CHANGE_OF_COMPILER "the compiler has changed"

struct update {
    struct workspace *ws;
    struct setup *setup;
    struct rc_choices choices;
    const char **compilers; /* For each section: a path, or NULL. */
    struct strvec distinct;
    bool overrides_compiler; /* Left to itself, Bazel might choose another. */
    struct strvec untracked; /* Settings files that must not be inputs. */
};

/* Fills in the three fields on compilers, and the setup's. */
bool choice_make(struct update *update);
/* Adds --repo_env=CC for each section that needs it. It names the wrappers of `ws`, or with NULL
 * the compilers themselves. */
void choice_add_options(const struct update *update, const struct workspace *ws, struct buffer *rc);

/* Each writes the files of one way to get in front of the compiler, and adds that way's lines to
 * the entry file `rc`. `in_use` is as for setup_update. */
bool wrappers_update(struct update *update, const char *in_use, struct buffer *rc);
bool hook_update(struct update *update, const char *in_use, struct buffer *rc);

/* Writes in-force.conf, and notes the folders that actions must write to or see. Call it once the
 * record names the toolchain's folder. */
bool update_settings(struct update *update);
/* Bazel 7 hides /tmp from actions, except for the workspace. */
bool update_is_hidden(const struct workspace *ws, const char *path);
