/* Shares the results of a compiler that is part of a Bazel build between checkouts.
 *
 * Such a compiler lies in the output base or the workspace, and is reached through the links of a
 * numbered sandbox. These three folders are the step's places. All three differ in another
 * checkout, and they move together. So they are the step's only roots (roots.h), and wherever the
 * key or a constraint would have the path of one, it has its name. infer_places.c decides whether a
 * result may move. */
#pragma once

#include "wrapper/step/step.h"

/* For a path in one of Bazel's execution roots, its end from "/execroot/" on. Otherwise NULL. */
const char *places_from_execroot(const char *path);
/* NULL unless `cwd` is an execution root in an output base. `*sandbox` is the numbered folder above
 * it, or NULL; that may lie elsewhere. */
const char *places_output_base(struct arena *arena, const char *cwd, const char **sandbox);

/* Innermost first. Empty unless the step runs in an execution root, and its compiler lies in one of
 * the places or will follow links into them. */
struct strvec places_find(const struct step *step);
/* Whether that root is the sandbox, which Bazel never uses twice. */
bool places_is_sandbox(const struct step *step, size_t root);

/* The text with a name such as "<output base>" for the path of each place. It is unchanged in a
 * step that has none. */
const char *places_hide(const struct step *step, const char *text);
struct strvec places_hide_all(const struct step *step, struct strvec words);

/* Whether a response file is one that a toolchain's script has made for this call alone. The key
 * has its words, and its name is left out of the step's spelling. */
bool places_is_temporary(const struct step *step, const char *path);

/* For the `searches` of struct constraints: what a name leads to now, or "".
 *
 * A name with no slash is a program on PATH. A place followed by a slash gives the length of its
 * path. Any other is a link, and gives its text if that is absolute, or else its real path. */
const char *step_search(const struct step *step, const char *name);
