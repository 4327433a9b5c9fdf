/* Makes a folder TOP look like "/" to the compiler, on a remote worker that allows no mount
 * namespace.
 *
 * This module only translates paths. When the compiler uses /x, the observer performs the call on
 * TOP/x, and records /x as the fact. That needs no privilege, but nothing in TOP can be executed.
 *
 * A client's link to /x is created as a link to TOP/x. A link in TOP without that prefix leads to
 * the worker's own system files, and a path through it is not redirected. */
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
