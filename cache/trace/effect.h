/* An effect: what a step left at one path. */
#ifndef CACHE_TRACE_EFFECT_H
#define CACHE_TRACE_EFFECT_H

#include "cache/store/store.h"
#include "cache/util/files.h"

/* Stored: never renumber. */
enum effect_kind { EFFECT_WRITE, EFFECT_REMOVE, EFFECT_MKDIR };

struct effect {
    const char *path;
    unsigned role; /* The owner's label for a path that may differ next time; otherwise 0. */
    enum effect_kind kind;
    /* What must be at the path beforehand. 0 means nothing, or a file for which it makes no
     * difference whether it is rewritten or replaced. Otherwise an effect_signature. */
    uint64_t before;
    bool replace;    /* Rather than rewrite in place. */
    bool exact_mode; /* Otherwise `mode` is subject to the umask. */
    unsigned mode;
    struct blob blob;
    uint64_t stamp; /* Of the file as the step left it. Not stored. */
};

/* `status` is from lstat, and zeroed if nothing is there. */
bool effect_finds_plain(const struct effect *effect, const struct stat *status);
uint64_t effect_signature(const struct stat *status);
/* Whether what is at the path now allows the effect to be replayed. */
bool effect_applies(const struct effect *effect, const struct stat *status);

#endif
