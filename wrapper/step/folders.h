/* Finds the folders that `relocate = on` keeps out of results: those whose paths differ from one
 * checkout, user or run to the next, while their content is the same.
 *
 *   checkout              The top of the project
 *   build                 The build folder, unless that is the checkout itself
 *   source                The top of the tree that has the source, if no other folder has it
 *   build-env             The isolated environment that pip, uv or `python -m build` made
 *   build-temp, build-lib The temporary folders of setuptools' editable builds
 *   conda, conda-host,    The active conda environment, and the two of conda-build
 *   conda-build
 *   venv                  The active virtual environment
 *   env-N                 An environment that is not active, but that the command leads into
 *   listed-N              Those of the `relocate_folders` setting
 *
 * The answer comes from the working directory, the build system's own files and the environment
 * where it can, and from the command only where it must. So the steps of one build agree on it. */
#pragma once

#include "wrapper/step/step.h"

struct mapped_folder {
    /* Absolute and tidy, and a folder that exists. It is spelled as the build spells it, so it may
     * have links in it. Never / or one of the system's folders. */
    const char *path;
    const char *name; /* The same in every checkout. Letters, digits and hyphens. */
};

/* No two have the same path or name. They may nest: a folder comes before those that lie in it.
 * The order depends only on the names and on the nesting. */
struct mapped_folders {
    struct mapped_folder *items;
    size_t count;
};

/* Needs only the step's settings, working directory, compiler and command. The list is empty in
 * Bazel's execution root, whose path no command shows. */
struct mapped_folders folders_find(const struct step *step);

/* The innermost folder that the tidy `path` is or lies in, or NULL. */
const struct mapped_folder *folders_around(struct mapped_folders folders, const char *path);

/* Whether a build system has marked the folder as the top of a build folder. */
bool folders_is_build(struct arena *arena, const char *path);

/* The working directory as compilers record it, unless that is a name under /proc. */
const char *folders_cwd(const struct step *step);

/* The top of the tree that has the folder `start`, as docs/caching.md defines it. It may be any
 * folder, even /. */
const char *folders_tree_of(struct arena *arena, const char *start, const char *cwd);
