/* Runs a short-lived helper program and collects its standard output. Safe in any thread.
 *
 * One that takes over ten seconds, or prints over 1 MiB, is killed. Compilers are not run this way,
 * since they must get our signals: see wrapper/process/run.h. */
#pragma once

#include "cache/util/buffer.h"
#include "cache/util/strvec.h"

/* Every field but the first may be zero. */
struct child {
    const char *const *argv; /* A name with no slash is looked for on PATH. */
    struct bytes input;
    struct strvec environment; /* If empty, it gets ours. */
    const char *variable;      /* NAME=value, to add to its environment. */
    const char *cwd;
    bool hides_errors;           /* Otherwise it gets our stderr. */
    bool collects_errors;        /* With its output. */
    bool has_own_group;          /* So that whatever it starts is killed with it. */
    void (*tick)(void *context); /* Called every few milliseconds while it runs. */
    /* Asked as often, in place of both limits. If so, it gets SIGTERM. */
    bool (*is_cancelled)(void *context);
    void *context;
};

/* Returns NULL if it succeeded; otherwise what went wrong, as words to follow its name. */
const char *child_run(const struct child *child, struct buffer *output);
