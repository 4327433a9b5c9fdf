/* Reads the user's Bazel rc files for the options that bazel-init overrides, so that their values
 * can be honoured: CC and PATH in --repo_env and --action_env, and --workspace_status_command. Also
 * for those that say where actions run and where their results go. */
#pragma once

#include "wrapper/cli/bazel/workspace.h"

enum rc_value {
    /* Variables, by --repo_env and --action_env. One with no value is the environment's. */
    RC_REPO_CC,
    RC_ACTION_CC,
    RC_REPO_PATH,
    RC_ACTION_PATH,
    RC_STATUS, /* --workspace_status_command. */
    RC_APPLE,  /* An option that needs the toolchain of Xcode's rules, such as --ios_multi_cpus. */
    RC_EXECUTOR, /* --remote_executor. */
    RC_VALUE_COUNT
};

/* What the lines for one command and --config come to, with imports and each --config in them. */
struct rc_section {
    const char *name; /* Such as "build" or "build:clang". `common` counts as `build`. */
    const char *of[RC_VALUE_COUNT]; /* Each is NULL unless given. */
};

struct rc_choices {
    struct rc_section *sections; /* The first is "build". */
    size_t count;
    const char *importer;  /* The file that imports .ccshim/bazelrc, or NULL. */
    bool may_run_remotely; /* Some line has --remote_executor or --modify_execution_info. */
    bool has_remote_executor, has_remote_cache, has_disk_cache; /* Some line has that option. */
    struct strvec notes; /* On lines that keep builds from going through ccshim. */
};

/* Reads the system's file, the workspace's and the one in HOME, and passes over what it cannot. */
struct rc_choices rc_read(const struct workspace *ws);

/* The path in the last try-import of a file that bazel-init wrote, or NULL. */
const char *rc_last_import(struct arena *arena, const char *path);

/* One word of an rc file. */
const char *rc_word(struct arena *arena, const char *text);
/* Adds a line such as "build --name=VALUE". */
void rc_add_option(struct buffer *rc, const char *section, const char *option, const char *value);
