/* An effect is one file that a step wrote or removed, or a folder that it made. This decides
 * whether a stored effect can be repeated over whatever is at its path now, and how: a compiler may
 * treat an existing file differently, if it is read-only or has a second hard link, say. */
#pragma once

#include "cache/store/store.h"
#include "cache/util/files.h"

/* Stored: never renumber. */
enum effect_kind { EFFECT_WRITE, EFFECT_REMOVE, EFFECT_MKDIR };

struct effect {
    const char *path;
    unsigned role; /* The owner's label for a path that may differ next time; otherwise 0. */
    enum effect_kind kind;
    /* A plain path is one with nothing at it, or a file for which it makes no difference whether
     * it is rewritten or replaced. Most effects can be replayed on any plain path. */
    bool suits_plain;
    bool suits_any_file; /* That is writable and not empty: it is replaced, whatever its mode. */
    uint64_t before;     /* The effect_signature of what else it can be replayed on, or 0. */
    bool replace;        /* That, rather than rewrite it in place. */
    bool exact_mode;     /* Even on a plain path. Otherwise the umask decides there. */
    unsigned mode;
    struct blob blob;
    uint64_t stamp; /* Of the file as the step left it. Not stored. */
};

/* `status` is from lstat, and zeroed if nothing is there. */
bool effect_finds_plain(const struct effect *effect, const struct stat *status);
uint64_t effect_signature(const struct stat *status);
/* Settles `replace`, `mode` and `exact_mode` for what is at the path now. Fails if the effect
 * cannot be replayed there. */
bool effect_adapt(struct effect *effect, const struct stat *status);
