/* Regenerates the .ccshim folder from the record, the settings and the user's rc files. bazel-init
 * does this, and so does the workspace status command at the start of each build. */
#pragma once

#include "wrapper/cli/bazel/in_force.h"

struct setup {
    struct in_force in_force;
    const char *compiler;   /* Of Bazel's own toolchain in a plain build, or NULL. */
    bool lacks_compiler;    /* The update failed, and builds cannot have the one that is wanted. */
    const char *importer;   /* The rc file that has the import line, or NULL. */
    bool keeps_status;      /* The user has a status command. */
    bool shows_tmp;         /* Actions get the real /tmp, where something that they need lies. */
    bool tracks_settings;   /* Those files that hold no secret are inputs. */
    bool shares_disk_cache; /* An rc file names one, and the hook is in use. */
    const char *change;     /* What a build that began before this has missed, or NULL. */
    struct strvec writable, notes;
};

/* Changes this process's environment, as in_force_load does. `in_use` is the .ccshim folder that
 * a running build uses; with NULL, compilers are asked for their parts anew. */
bool setup_update(struct workspace *ws, const char *in_use, struct setup *setup);
/* After that: whether builds would have the same compilers had bazel-init been given this CC. */
bool setup_agrees_with(struct workspace *ws, const struct setup *setup, const char *cc);
/* If a remote is set. It changes this process's environment. */
void setup_start_agent(const struct workspace *ws, const struct setup *setup);
/* For bazel-init: removes what builds have left, and the files of the way that is not in use. */
bool setup_tidy(struct workspace *ws);
/* Removes what bazel-init wrote. `*emptied` is false if files of the user's keep the folder. */
bool setup_remove(struct workspace *ws, bool *emptied);
