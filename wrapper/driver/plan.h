/* Turns one call of ccshim into a plan: the list of compiler runs, or passes, that do its job.
 *
 * Most calls are one pass. ccshim-nvcc chooses between nvcc and the host compiler (cuda.c), and
 * ccshim-computecpp needs several passes (sycl.c). Each goes through the pipeline as its own step.
 */
#pragma once

#include "wrapper/step/step.h"

struct pass {
    const char *compiler; /* A name or a path. */
    struct strvec arguments;
    enum side side;
    const struct agreement *agreement; /* To check once it has succeeded, or NULL. */
    bool needs_response_file;          /* As in struct step. */
};

struct plan {
    struct pass *passes;
    size_t count;
    const char *problem; /* Why there are no passes. */

    const char
        *header; /* To remove at the start, or NULL: DPC++ writes over it without truncating. */
    struct strvec intermediates; /* To remove at the end. */
    /* The dependency file to write at the end, if any, from those of the passes. */
    const char *dependency_file;
    struct strvec dependency_parts; /* The first gives the targets. */
    bool phony_targets;
};

/* `base` has its arena, settings, store and cwd. `self` is as for compiler_find. */
struct plan plan_call(const struct step *base, const char *self, struct strvec argv);
/* Call before the first pass. */
void plan_begin(const struct plan *plan);
/* Returns NULL, or what went wrong. */
const char *plan_finish(struct arena *arena, const struct plan *plan, bool succeeded);

/* Whether a program of this name is ccshim as a launcher, rather than a drop-in or a link. */
bool plan_is_launcher(const char *name);

/* For the drivers. */
void plan_add(struct arena *arena, struct plan *plan, const char *compiler, struct strvec arguments,
              enum side side);
/* The `cc` setting for C and assembly, and otherwise `cxx`. */
const char *plan_host_compiler(const struct settings *settings, const struct command *command);
void plan_cuda(const struct step *base, const char *self, struct strvec arguments,
               struct plan *plan);
void plan_sycl(const struct step *base, const char *self, struct strvec arguments,
               struct plan *plan);
