/* Finding the real compiler, without ever coming back to ccshim.
 *
 * Every program that ccshim runs has CCSHIM_INSIDE in its environment. A ccshim that finds it there
 * runs the compiler straight through, and reads from it which programs have already been entered:
 * a script or another cache that calls us back is passed over the second time. */
#ifndef WRAPPER_COMPILER_COMPILER_H
#define WRAPPER_COMPILER_COMPILER_H

#include "cache/store/memo.h"
#include "cache/util/strvec.h"

struct compiler {
    const char *name;     /* Its argv[0]. */
    const char *path;     /* Always has a slash. */
    const char *found_by; /* The path of the ccshim that found it, or NULL. */
};

bool compiler_is_nested(void);

/* `self` is the path of this program, or NULL. On failure `*problem` says what to do, and the
 * result is the exit code that a shell would give; otherwise it is 0. */
int compiler_find(struct memo *memo, const char *name, const char *self, struct compiler *compiler,
                  const char **problem);

/* The same for a stand-in for `original`: the C++ driver of `name` if that is one, and so for C. */
int compiler_find_like(struct memo *memo, const char *name, const struct compiler *original,
                       const char *self, struct compiler *compiler, const char **problem);
/* The names of the other gcc and clang installations on PATH. */
struct strvec compiler_list_others(struct arena *arena, const struct compiler *compiler,
                                   const char *self);

/* CCSHIM_INSIDE=..., for the compiler's environment. */
const char *compiler_marker(struct arena *arena, const struct compiler *compiler);

#endif
