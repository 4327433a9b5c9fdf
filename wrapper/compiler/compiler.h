/* Finds the real compiler for a name such as "gcc", skipping anything that leads back to ccshim.
 *
 * To stop loops, every program that ccshim runs gets the variable CCSHIM_INSIDE, which lists the
 * programs entered so far. A ccshim that sees it runs the compiler without caching, and skips any
 * script or other cache in that list. */
#pragma once

#include "cache/store/memo.h"
#include "cache/util/strvec.h"
#include "wrapper/process/capture.h"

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

/* The same, to replace `original`: finds the C or C++ driver of `name`, whichever that is. */
int compiler_find_like(struct memo *memo, const char *name, const struct compiler *original,
                       const char *self, struct compiler *compiler, const char **problem);
/* The names of the other gcc and clang installations on PATH. */
struct strvec compiler_list_others(struct arena *arena, const struct compiler *compiler,
                                   const char *self);

/* CCSHIM_INSIDE=..., for the compiler's environment. */
const char *compiler_marker(struct arena *arena, const struct compiler *compiler);

/* Runs it for ccshim's own purposes, such as learning its version. It is not observed, reads no
 * input, and prints only into the capture, which must be released either way. Fails unless it exits
 * with 0. If a signal interrupts it, this process gets the same signal. */
bool compiler_ask(struct memo *memo, const struct compiler *compiler, struct strvec arguments,
                  struct capture *capture);
