/* Reads the Makefile rules that -MD writes, and rewrites them for other targets and folders.
 * A rewritten file is byte for byte what the compiler would have written, line breaks included. */
#pragma once

#include "cache/util/strvec.h"

/* Stored: never renumber. */
enum dependency_style { STYLE_UNKNOWN, STYLE_GCC, STYLE_CLANG };

struct dependencies {
    struct strvec files; /* Unescaped. */
    struct bytes tail;   /* What follows the first rule: the phony ones of -MP. */
};

/* Whether every compiler escapes the name in the same way, which is dependencies_escape's. */
bool dependencies_name_is_plain(const char *name);
const char *dependencies_escape(struct arena *arena, const char *name);

/* Fails on what it does not understand. */
bool dependencies_parse(struct arena *arena, struct bytes text, struct dependencies *parsed);

/* If `path` lies under a folder of `from`: the same path under the folder of `to` at that index. */
const char *path_move(struct arena *arena, const char *path, struct strvec from, struct strvec to);

/* The file for other targets, with paths under `from` moved to the same index of `to`. Targets are
 * written as they are. */
bool dependencies_rewrite(struct arena *arena, struct bytes text, enum dependency_style style,
                          struct strvec targets, struct strvec from, struct strvec to,
                          struct bytes *rewritten);
