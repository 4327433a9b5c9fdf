/* Fixed names: paths that stand for the checkout and the other mapped folders while a step runs,
 * and that are the same on every machine. This module only translates text.
 *
 * A step that is given nothing but fixed names cannot depend on where the folders really are, so
 * its result can be shared whatever its flags mean. No such path exists: the observer puts the real
 * one into each system call, and the real names are put back into what the step prints and writes.
 *
 * A fixed name looks like /ccshim-checkout_fixed-fixed-..., followed by six levels. It is longer
 * than the real path, so that the real path fits in its place in a binary file. Each level stands
 * for one folder above the real one, so that a program may work out ".." by itself. */
#pragma once

#include "cache/util/strvec.h"

enum { MOST_FIXED_FOLDERS = 30, FIXED_LEVELS = 6 };

struct fixed_folder {
    const char *name;     /* Such as "checkout". */
    const char *real;     /* As the build spells it. */
    const char *physical; /* With no link in it. */
    const char *fixed;
};

/* A generated source that includes files by their real paths. The step gets a copy in its place. */
struct fixed_source {
    const char *real;  /* Absolute and tidy. */
    struct bytes text; /* With fixed names in those includes. */
    const char *copy;  /* The file that has `text`, while the step runs. */
};

struct fixed_names {
    struct fixed_folder *folders; /* One that lies in another comes before it. */
    size_t count;
    struct fixed_source *sources;
    size_t source_count;
};

/* Adds a folder at the end. Fails if its path is too long or would need escapes in some format. */
bool fixed_names_add(struct arena *arena, struct fixed_names *names, const char *name,
                     const char *real);

/* The folder that a real path lies in, or NULL. `*rest` is what follows it. */
const struct fixed_folder *fixed_folder_of(const struct fixed_names *names, const char *path,
                                           const char **rest);

/* These two return their argument itself if nothing changes, or if `names` is NULL. The first takes
 * a path, a flag or a variable, and changes each path in it. The second takes a path. */
const char *to_fixed(struct arena *arena, const struct fixed_names *names, const char *text);
const char *to_real(struct arena *arena, const struct fixed_names *names, const char *path);
/* to_fixed for NAME=value. */
const char *fixed_variable(struct arena *arena, const struct fixed_names *names,
                           const char *variable);

/* A fixed name, or that of a folder above it, in some bytes. */
struct fixed_match {
    size_t start, size;
    const char *real; /* NULL for a piece of a name, or the name of a folder that is not listed. */
};

/* Finds the next one at or after the end of `match`, which starts as all zeros. */
bool fixed_names_next(struct arena *arena, const struct fixed_names *names, struct bytes bytes,
                      struct fixed_match *match);
/* `text` with real names. In make's rules they are escaped. */
struct bytes fixed_names_remove(struct arena *arena, const struct fixed_names *names,
                                struct bytes text, bool is_for_make);

/* Any fixed name has this in it, and so does any piece of 16 bytes from its long part. */
#define FIXED_MARK "fixed-fixed"
