/* Showing a compiler a folder as "/", with no privilege at all: for a worker that allows no
 * namespace. The observer makes each call on an absolute path in the compiler's stead, under that
 * folder, and records the same path; so the facts are what the compiler saw. Nothing in the folder
 * can be executed.
 *
 * In the folder, an absolute link has the folder's path before its text. A bare one stands for a
 * folder of the system's, and a path that goes through that is left as it is. */
#ifndef WRAPPER_OBSERVE_INTERFACE_REDIRECT_H
#define WRAPPER_OBSERVE_INTERFACE_REDIRECT_H

#include "cache/util/strvec.h"
#include "cache/util/table.h"

struct redirect {
    struct arena *arena;
    const char *top;        /* With no link in it. NULL for no detour. */
    struct strvec borrowed; /* The folders of the system's. */
    struct table verdicts;
};

/* Where the path really leads; `path` itself if that is the same. */
const char *redirect_real(struct redirect *redirect, const char *path);
/* The reverse. */
const char *redirect_shown(const struct redirect *redirect, const char *real);
/* Whether a change to the real path would be made outside the folder, where `..` or a link may
 * lead. */
bool redirect_strays(const struct redirect *redirect, const char *real);

#endif
