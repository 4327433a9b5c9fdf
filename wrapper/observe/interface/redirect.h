/* Makes a folder look like "/" to the compiler, on a remote worker that allows no mount namespace.
 *
 * This maps the paths. The observer makes each call on an absolute path for the compiler, under
 * that folder, and records the same path, so the facts are what the compiler saw. It needs no
 * privilege, but nothing in the folder can be executed.
 *
 * An absolute link in the folder has the folder's path before its text. One without that prefix
 * stands for a folder of the worker's own system, and a path through it is left as it is. */
#pragma once

#include "cache/util/strvec.h"
#include "cache/util/table.h"

struct redirect {
    struct arena *arena;
    const char *top;        /* With no link in it. NULL to redirect nothing. */
    struct strvec borrowed; /* The folders of the system's. */
    struct table owners;
};

/* Where the path really leads; `path` itself if that is the same. */
const char *redirect_real(struct redirect *redirect, const char *path);
/* The reverse. */
const char *redirect_shown(const struct redirect *redirect, const char *real);
/* Whether a change to the real path would be made outside the folder, where `..` or a link may
 * lead. */
bool redirect_strays(const struct redirect *redirect, const char *real);
