/* Bringing the .ccshim folder up to date with the record, the settings and the user's rc files.
 * bazel-init does it, and then the status command of each build.
 *
 * Bazel fails on an option that names a missing path. Each such option is therefore in a file that
 * is imported by way of that path, and goes when the path does. */
#ifndef WRAPPER_BAZEL_SETUP_H
#define WRAPPER_BAZEL_SETUP_H

#include "wrapper/bazel/in_force.h"

struct setup {
    struct in_force in_force;
    const char *compiler; /* Of a plain build. */
    const char *importer; /* The rc file that has the import line, or NULL. */
    bool follows_cc;      /* Neither a setting nor an rc file chose it. */
    bool keeps_status;    /* The user has a status command. */
    bool shows_tmp;       /* Actions get the real /tmp, where something that they need lies. */
    bool needs_rebuild;   /* A build that began before this may have used another toolchain. */
    struct strvec writable, notes;
};

/* Changes this process's environment, as in_force_load does. */
bool setup_update(struct site *site, bool thorough, struct setup *setup);
/* Removes what bazel-init wrote. `*emptied` is false if files of the user's keep the folder. */
bool setup_remove(struct site *site, bool *emptied);

#endif
