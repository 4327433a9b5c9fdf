/* Reading the user's rc files for the two options that bazel-init takes over. */
#ifndef WRAPPER_BAZEL_BAZELRC_H
#define WRAPPER_BAZEL_BAZELRC_H

#include "wrapper/bazel/site.h"

/* What the lines for one command and --config say, imports included. */
struct rc_section {
    const char *name; /* Such as "build" or "build:clang". `common` counts as `build`. */
    /* Each is NULL unless given. A CC with no value is the environment's. */
    const char *repo_cc, *action_cc;
    const char *status_command;
};

struct rc_choices {
    struct rc_section *sections; /* The first is "build". */
    size_t count;
    struct strvec notes; /* On lines that keep builds from going through ccshim. */
};

/* Reads the system's file, the workspace's and the one in HOME, and passes over what it cannot. */
struct rc_choices rc_read(const struct site *site);

/* One word of an rc file. */
const char *rc_word(struct arena *arena, const char *text);

#endif
