/* Gives Bazel's actions the settings and rules that are in force in the workspace.
 *
 * An action runs without the user's environment and outside the workspace, so it would not find
 * them. bazel-init therefore records the environment. For each action, the settings are loaded as
 * if from the workspace with that environment, and written to one file, in-force.conf. So an edit
 * to a settings file needs no second bazel-init. */
#pragma once

#include "wrapper/cli/bazel/workspace.h"
#include "wrapper/mend/rule.h"

struct in_force {
    struct settings settings;
    struct rules rules;
};

struct own_backup {
    struct bytes replaced; /* What ccshim.conf held. */
    const char *saved_as;  /* The name of a copy of that, if it had been edited; or NULL. */
};

/* Takes this process's environment into the record and into .ccshim/ccshim.conf. */
bool in_force_capture(struct workspace *ws, const char *cwd, struct own_backup *backup);
/* Puts that file back, since builds read it and it may hold what was refused. */
void in_force_revert(struct workspace *ws, const struct own_backup *backup);
/* Whether ccshim.conf holds anything of the user's. */
bool in_force_is_edited(const struct workspace *ws);

/* Makes this process's environment the recorded one, and loads from there. */
void in_force_load(const struct workspace *ws, struct in_force *in_force);
/* Every path where a settings file does or would count. Call it after in_force_load. */
struct strvec in_force_sources(const struct workspace *ws);
/* A settings file that stands for all of them, secrets too, for any wrappers in `toolchain`. */
struct bytes in_force_render(const struct workspace *ws, const struct in_force *in_force,
                             const char *toolchain);
/* Writes that as in-force.conf, and notes in the file `sources` what it was made from. */
bool in_force_save(struct workspace *ws, const struct in_force *in_force);
/* Whether in-force.conf can be read, and no settings file has changed since it was saved. This
 * needs no record. */
bool in_force_is_current(const struct workspace *ws);
/* A digest of the rules and settings that can change a result, which is the same in every checkout.
 * It is "" if they are the defaults. */
const char *in_force_digest(const struct workspace *ws, const struct in_force *in_force);
/* The real paths of the folders that ccshim writes to, of those that exist. */
struct strvec in_force_writable(struct arena *arena, const struct in_force *in_force);
/* Leaves `path` as the only CCSHIM_ variable's value. */
void in_force_use(struct arena *arena, const char *path);
