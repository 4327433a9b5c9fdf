/* Paths and other strings as text. Nothing here touches the file system. */
#ifndef CACHE_UTIL_PATHS_H
#define CACHE_UTIL_PATHS_H

#include "cache/util/buffer.h"

/* What follows `prefix` in `text`, or NULL. */
const char *after_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
/* Whether `text` matches one of the space-separated patterns, each of which may have a `*` at its
 * start, its end or both. */
bool matches_any(const char *text, const char *patterns);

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

#endif
