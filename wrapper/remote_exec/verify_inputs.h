/* Checks that the files a worker read or looked for are the same on this machine. Its result is
 * used only if every fact that the result depends on holds here. */
#pragma once

#include "wrapper/remote_exec/input_root.h"
#include "wrapper/result/save.h"

struct input_check {
    struct recording disputed; /* The worker's facts that are not so here. */
    const char *stray_program; /* One that only one of the two would find on its search, or NULL. */
    bool same_aliases;         /* Paths that lead to one file here did so there too. */
};

/* Replaces each fact that holds here with our own, stamps and all, and marks the rest. */
struct input_check verify_inputs(const struct step *step, struct worker_report *worker);

/* The path of a fact that the result still depends on, and that does not hold; or NULL. */
const char *input_check_objection(const struct input_check *check, const struct result *result);
/* A program or header in the worker's own folders that is not as it is here; or NULL. */
const char *input_check_foreign_file(const struct input_check *check, struct input_root *root,
                                     bool *is_program);
