/* `zig cc` is clang and lld behind a cache of zig's own, which it writes on every run.
 *
 * What zig does in that cache is left out of the trace. If it takes a file from there that the step
 * did not make, the result depends on that file, and on the variables that lead to it. */
#pragma once

#include "wrapper/mentions/mentions.h"

struct event;

/* Start with `mentions` set and the rest zero. */
struct zig {
    struct mentions *mentions;
    struct strvec caches; /* The folders that may be one. */
    struct strvec made;   /* The entries that the step has added to them. */
};

/* Whether the program at this real path is zig, at work as a C compiler. If so, notes its start. */
bool zig_start(struct zig *zig, const char *path, struct strvec argv);
/* Returns whether the call concerns only the cache. */
bool zig_take_event(struct zig *zig, const struct event *event, const char *path);
