/* Gives the temporary files of a stage of nvcc names that do not depend on the call, so that the
 * stage is a step like any other.
 *
 * nvcc names them after its pid, also inside them. The stage gets copies, called ccshim_tmpxft_0.ii
 * and so on, in a private folder. It reaches that through the link /tmp/ccshim-stage-DIGEST, whose
 * digest is of its words and inputs. So its paths are the same on every machine, whatever TMPDIR
 * is, and no other stage has them. What it writes and prints gets nvcc's names back. */
#pragma once

#include "cache/util/digest.h"
#include "wrapper/process/fixed_names.h"

struct stage_files {
    struct arena *arena;
    const struct fixed_names *fixed; /* Or NULL. */
    const char *folder;              /* The private one. */

    const char *link;     /* The path by which the stage reaches that. */
    struct strvec inputs; /* Their paths there. */
    bool is_unshared;     /* The link was taken, so no later stage will have these paths. */

    /* The rest is this module's own. */
    struct digest inputs_digest;
    const char *prefix;      /* Of the names of this call's temporary files. */
    const char *temporaries; /* Their folder, as nvcc spells it. */
    struct stage_file {
        const char *name, *new_name;
        bool is_input;
    } * files;
    size_t count;
};

/* Makes the folder and the link, and puts the new names into `argv`. `salt` goes into the link's
 * name. Fails if a name occurs where it cannot be changed. */
bool stage_files_begin(struct stage_files *files, struct strvec *argv, const char *salt);

/* Whether the path is the link or the folder, or in one of them. */
bool stage_files_own(const struct stage_files *files, const char *path);
/* Moves such a file to where nvcc expects it. Returns that path, or NULL. */
const char *stage_files_deliver(const struct stage_files *files, const char *path);
/* Removes a file that a stage has left elsewhere, if it is named after one of its inputs. nvcc
 * would have done that by the name. Returns whether it is such a file. */
bool stage_files_remove_stray(const char *path);
/* `text` with nvcc's names. */
struct bytes stage_files_translate(const struct stage_files *files, struct bytes text);

/* Removes the private folder and its link. Harmless if there is none. */
void stage_files_remove(struct arena *arena, const char *folder);

/* Replaces the content of a file, or makes one. */
bool stage_files_write(const char *path, struct bytes content);
