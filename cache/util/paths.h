/* Takes paths and other strings apart and joins them, as text. Nothing here reads the file system,
 * so symbolic links are not followed. */
#pragma once

#include "cache/util/strvec.h"

/* What follows `prefix` in `text`, or NULL. */
const char *after_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
/* Whether `text` matches one of the space-separated patterns, each of which may have a `*` at its
 * start, its end or both. */
bool matches_any(const char *text, const char *patterns);
/* `text` with `escape` before each of the characters in `special`. */
char *escape_each(struct arena *arena, const char *text, const char *special, const char *escape);

/* What follows `directory` in `path` ("" or "/..."), or NULL if the path lies elsewhere. */
const char *path_below(const char *path, const char *directory);
const char *path_name(const char *path);
/* The last dot of the name and what follows, or "". */
const char *path_extension(const char *path);
/* Everything before the last name: "." or "/" at the least. */
char *path_parent(struct arena *arena, const char *path);
/* `path` itself if it is absolute. */
char *path_join(struct arena *arena, const char *directory, const char *path);
char *path_with_extension(struct arena *arena, const char *path, const char *extension);
/* An absolute path with ".", ".." and doubled slashes worked out, as if there were no links. */
char *path_tidy(struct arena *arena, const char *directory, const char *path);
/* The highest folder that the ".." names of an absolute path climb to: "/a" for "/a/b/../c". A path
 * with none is just tidied. */
char *path_highest(struct arena *arena, const char *path);

/* Which of the system's folders a caller means. The sets decide keys, so a change costs hits. */
enum system_set {
    SYSTEM_SHARED = 1,     /* The same for every checkout, so never part of a project. */
    SYSTEM_ON_WORKERS = 2, /* A remote worker supplies its own. */
    SYSTEM_PACKAGED = 4,   /* Files there are taken to be the distribution's. */
};

bool path_in_system(const char *path, enum system_set set);
struct strvec path_system_folders(struct arena *arena, enum system_set set);
/* Whether the path is in a SYSTEM_SHARED folder, or is /, /usr, /usr/local or /dev. */
bool is_system_path(const char *path);
