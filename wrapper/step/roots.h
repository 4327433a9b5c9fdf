/* Roots are the folders that a command names by absolute path, such as the top of a checkout.
 *
 * They are the outermost of its include folders, its sources' folders, its prefix maps and its
 * working directory. The system's folders do not count. The key has "<root A>" in place of each
 * root's path, so the same command in a second checkout has the same key. rebase.h then decides
 * whether the result may be used there.
 *
 * A folder that `relocate` maps is a root even if it lies in another, as a build folder may. It
 * then comes before that one in the list of roots, and the paths under it belong to it. */
#pragma once

#include "wrapper/step/step.h"

struct roots;

struct roots *roots_find(const struct step *step);
/* The argument's value with its root as a number, or NULL if it has none. */
const char *roots_respell(struct roots *roots, const struct argument *argument);
/* Returns the roots that were used, by number, and adds what else the key must say of them. */
struct strvec roots_finish(struct roots *roots, struct strvec *key_fields);

/* Whether it is an include folder, a source or a forced header. */
bool roots_may_come_from(const struct argument *argument);

/* The index of the root that `path` is or lies under, or -1. */
int roots_index(struct strvec roots, const char *path);

/* Whether one of the command's prefix maps with this trait replaces all of `path`'s root. */
bool roots_are_mapped(const struct step *step, const char *path, enum trait trait);

/* Sets found[i] for each of `paths` that occurs in the file. One that cannot be read has them all.
 */
void roots_search(int fd, struct strvec paths, bool *found);
